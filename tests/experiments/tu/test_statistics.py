from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from gnnx.experiments.tu.classical import ROUNDS, Baselines
from gnnx.experiments.tu.significance import holm, paired_p

GAINS = np.array([0.02, 0.05, -0.01, 0.03, 0.04, 0.0, 0.02, 0.06, 0.01, 0.03])


def test_the_paired_test_is_scipys():
    assert paired_p(GAINS) == pytest.approx(stats.ttest_1samp(GAINS, 0).pvalue)


def test_overlap_shrinks_t_as_nadeau_and_bengio_say():
    t = stats.ttest_1samp(GAINS, 0).statistic / np.sqrt(1 + 10 / 9)
    assert paired_p(GAINS, 1 / 9) == pytest.approx(2 * stats.t.sf(t, 9))


@pytest.mark.parametrize(
    ("gains", "p"), [([0.1], None), ([0.3 - 0.2, 0.1, 0.4 - 0.3], None), ([0.0, 0.0], 1)]
)
def test_folds_that_agree_exactly_prove_nothing(gains, p):
    assert paired_p(np.array(gains)) == p


def test_holm_steps_down_and_never_reorders():
    assert holm([0.04, None, 0.01, 0.03, 0.6]) == pytest.approx([0.09, None, 0.04, 0.09, 0.6])


@pytest.fixture
def graphs(trees):
    some = trees.data.select(np.array([5, 0, 3, 8, 2, 7]))
    labels = np.random.default_rng(0).integers(2, size=(some.node_offsets[-1], 1))
    return replace(some, node_labels=labels)


def test_the_wl_kernel_counts_shared_subtrees(graphs):
    around = np.split(graphs.neighbours, graphs.edge_offsets[1:-1])
    colours, total, expected = list(graphs.node_labels[:, 0]), 0, []
    for depth in range(max(ROUNDS) + 1):
        bags = [Counter(part) for part in np.split(colours, graphs.node_offsets[1:-1])]
        total += np.array([[sum(a[c] * b[c] for c in a) for b in bags] for a in bags])
        if depth in ROUNDS:
            expected.append(total / np.sqrt(np.outer(total.diagonal(), total.diagonal())))
        trees = [(c, *sorted(colours[j] for j in around[i])) for i, c in enumerate(colours)]
        colours = [trees.index(tree) for tree in trees]
    np.testing.assert_allclose(Baselines(graphs, "labels").kernels, expected, rtol=1e-6)


def test_the_structure_blind_model_sees_only_the_counts_of_labels(graphs):
    parts = np.split(graphs.node_labels[:, 0], graphs.node_offsets[1:-1])
    expected = np.arcsinh([np.bincount(part, minlength=2) for part in parts])
    np.testing.assert_allclose(Baselines(graphs, "labels").totals, expected, rtol=1e-6)


def test_selected_graphs_keep_their_edges(trees):
    whole, some = trees.data, trees.data.select(np.array([4, 1]))
    for new, old in enumerate([4, 1]):
        edges = [
            g.neighbours[slice(*g.edge_offsets[g.node_offsets[i : i + 2]])] - g.node_offsets[i]
            for g, i in ((some, new), (whole, old))
        ]
        np.testing.assert_array_equal(*edges)
        assert some.targets[new] == whole.targets[old]
