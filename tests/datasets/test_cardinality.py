import numpy as np
import pytest

from gnnx.core.jobs import merit, plan
from gnnx.datasets import load_dataset


def test_the_set_is_the_same_everywhere():
    assert load_dataset("cardinality").data.digest[:16] == "96813323b1b789d8"


def test_the_classes_differ_in_degrees_but_not_in_sizes():
    graphs = load_dataset("cardinality").data
    nodes, entries = np.diff(graphs.node_offsets), np.diff(graphs.edge_offsets[graphs.node_offsets])
    hubs = np.maximum.reduceat(np.diff(graphs.edge_offsets), graphs.node_offsets[:-1])
    uniform, preferential = graphs.targets == 0, graphs.targets == 1
    assert sorted(nodes[uniform]) == sorted(nodes[preferential])
    assert np.array_equal(entries, 2 * (nodes - 1))
    assert hubs[uniform].mean() + 3 < hubs[preferential].mean()
    assert hubs[uniform].max() > hubs[preferential].min()


@pytest.mark.parametrize("attention", ["gat", "bilinear"])
def test_plain_attention_is_exactly_at_chance(attention):
    settings = {"aggregator": "original", "attention": attention, "epochs": 5, "threads": 1}
    job = plan(settings, load_dataset("cardinality"))
    rows = job.train(job.folds)
    assert {row.test_score for row in rows} == {row.validation_score for row in rows} == {0.5}


@pytest.mark.parametrize("aggregator", ["additive", "scaled", "f-additive", "f-scaled"])
def test_variants_that_count_do_well_without_being_perfect(aggregator):
    job = plan({"aggregator": aggregator, "threads": 1}, load_dataset("cardinality"))
    assert 0.85 < max(job.train(job.folds[:1]), key=merit).test_score < 1
