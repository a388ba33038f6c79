import subprocess
import sys
from collections import Counter, defaultdict
from fractions import Fraction
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gnnx.datasets import describe, load_dataset
from gnnx.datasets.separability import separability


@st.composite
def small_graphs(draw):
    n = draw(st.integers(1, 5))
    node = st.integers(0, n - 1)
    return n, draw(st.lists(st.tuples(node, node), max_size=7))


def plainly(graphs):
    """The definitions, node by node."""
    labels = graphs.node_labels[:, 0].tolist()
    around = [graphs.neighbours[a:b].tolist() for a, b in pairwise(graphs.edge_offsets)]
    multisets = [Counter(labels[j] for j in {i, *own}) for i, own in enumerate(around)]
    keys = [
        (label, frozenset((x, Fraction(n, m.total())) for x, n in m.items()))
        for label, m in zip(labels, multisets, strict=True)
    ]
    sizes = defaultdict(set)
    for key, multiset in zip(keys, multisets, strict=True):
        sizes[key].add(multiset.total())
    linked = [i for i, multiset in enumerate(multisets) if multiset.total() > 1]

    colours, accuracies = labels, []
    for _ in range(12):
        groups = defaultdict(Counter)
        for target, (a, b) in zip(graphs.targets, pairwise(graphs.node_offsets), strict=True):
            groups[tuple(sorted(colours[a:b]))][target] += 1
        accuracies.append(sum(max(group.values()) for group in groups.values()) / len(graphs))
        signs = [(colours[i], *sorted(colours[j] for j in own)) for i, own in enumerate(around)]
        colours = [signs.index(sign) for sign in signs]
    return {
        "analysed_features": "labels",
        "p": np.mean([len(multisets[i]) == 1 for i in linked]) if linked else None,
        "confusable_share": np.mean([len(sizes[keys[i]]) > 1 for i in linked] or [0]),
        "wl_accuracy": accuracies[-1],
        "wl_accuracy_by_layers": accuracies[: accuracies.index(accuracies[-1]) + 1],
    }


@given(st.lists(small_graphs(), min_size=1, max_size=12), st.integers(1, 3), st.integers(0, 99))
def test_the_figures_are_those_of_the_definitions(pack_graphs, shapes, values, seed):
    rng, shapes = np.random.default_rng(seed), [(0, []), *shapes, shapes[0]]
    labels = rng.integers(values, size=(sum(n for n, _ in shapes), 1))
    graphs = pack_graphs(shapes, rng.integers(3, size=len(shapes)), node_labels=labels)
    assert separability(graphs) == plainly(graphs)


def test_no_1_wl_model_tells_a_hexagon_from_two_triangles(pack_graphs):
    hexagon = 6, [(i, (i + 1) % 6) for i in range(6)]
    triangles = 6, [(i, i // 3 * 3 + (i + 1) % 3) for i in range(6)]
    path = 6, [(i, i + 1) for i in range(5)]
    figures = separability(pack_graphs([hexagon, triangles, path], [0, 1, 2]))
    assert (figures["p"], figures["wl_accuracy_by_layers"]) == (1, [1 / 3, 2 / 3])


def test_refinement_goes_on_past_rounds_that_separate_no_graphs(pack_graphs):
    def paths(a, b):
        return a + b, [(i, i + 1) for i in range(a + b - 1) if i != a - 1]

    figures = separability(pack_graphs([paths(20, 20), paths(19, 21)]))
    assert figures["wl_accuracy_by_layers"] == [0.5] * 10 + [1]


@pytest.mark.parametrize(
    ("name", "quoted"), [("MUTAG", 56.9), ("PROTEINS", 29.3), ("ENZYMES", 29.4), ("NCI1", 43.3)]
)
def test_p_is_the_papers(shared_data, name, quoted):
    figures = describe(load_dataset(shared_data / "tu" / f"{name}.zip"))
    assert round(100 * figures["p"], 1) == quoted


def test_describing_imports_no_torch_or_numba():
    script = (
        "import sys; from gnnx.datasets import describe, load_dataset\n"
        "describe(load_dataset('cardinality')); print(*{'torch', 'numba'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", script]).strip() == b""
