from copy import deepcopy

import pytest
import torch

from gnnx.aggregators.classic import MultiHeadAttention
from gnnx.core import registry
from gnnx.core.agnn.edges import ATTACKED, ATTACKER, KINDS, MUTUAL, SELF, edges_of
from gnnx.core.agnn.folding import terms_of
from gnnx.core.agnn.layers import Layers
from gnnx.core.errors import TrainingError
from gnnx.core.kernels import bfloat16
from gnnx.core.plugins import Aggregator, Context

CLASSIC = ["sum", "mean", "max", "attention", "conv"]


def values_and_gradients(model, edges, steps=4, **options):
    logits = model(edges, steps, **options)
    (logits * torch.linspace(-1, 2, edges.nodes)).sum().backward()
    return {"logits": logits.detach(), **{k: p.grad for k, p in model.named_parameters()}}


def assert_equals_the_formula(model, edges, tolerance=2e-4, **options):
    plain = deepcopy(model).double()
    assert isinstance(plain.fastest_layers(), Layers)
    assert not isinstance(model.fastest_layers(), Layers)
    found = values_and_gradients(model, edges, **options)
    for name, expected in values_and_gradients(plain, edges).items():
        assert (found[name] - expected).norm() <= tolerance * expected.norm() + 1e-6, name


def test_each_attack_gives_an_edge_in_both_directions_with_its_kind(packed):
    edges = edges_of(packed([(2, []), (0, []), (3, [(1, 2), (0, 1), (2, 1), (2, 2)])]))
    assert edges.nodes == 5
    assert torch.stack([edges.index, edges.source, edges.kinds], 1).tolist() == [
        [2, 3, ATTACKED],
        [3, 2, ATTACKER],
        [3, 4, MUTUAL],
        [4, 3, MUTUAL],
        [4, 4, SELF],
    ]


@pytest.mark.parametrize("attention", registry.names("attention"))
@pytest.mark.parametrize("aggregator", registry.names("aggregator"))
def test_every_aggregator_equals_the_per_edge_formula(
    network, random_frameworks, aggregator, attention
):
    model = network(aggregator, attention=attention)
    assert_equals_the_formula(model, edges_of(random_frameworks(8)))


@pytest.mark.parametrize("width", [1, 7, 72, 128])
@pytest.mark.parametrize("aggregator", CLASSIC)
def test_any_width_equals_the_formula(network, random_frameworks, aggregator, width):
    edges = edges_of(random_frameworks(12, largest=25, seed=1))
    assert_equals_the_formula(network(aggregator, width), edges, tolerance=2e-3)


def test_max_has_the_formulas_gradients_where_messages_tie(network, packed):
    star = [(leaf, 0) for leaf in range(1, 1200)]  # longer than one cached run of edges
    cycle = [(i, (i + 1) % 6) for i in range(6)]
    assert_equals_the_formula(network("max", 64), edges_of(packed([(1200, star), (6, cycle)])))


@pytest.mark.parametrize("aggregator", CLASSIC)
def test_frameworks_without_attacks_equal_the_formula(network, packed, aggregator):
    assert_equals_the_formula(network(aggregator), edges_of(packed([(3, []), (0, [])])))


@pytest.mark.skipif(not bfloat16.SUPPORTED, reason="needs AVX-512 BF16")
@pytest.mark.parametrize("width", [23, 128])
@pytest.mark.parametrize("aggregator", CLASSIC)
def test_bf16_is_near_the_formula(network, random_frameworks, aggregator, width):
    model, edges = network(aggregator, width), edges_of(random_frameworks(25, seed=2))
    assert not torch.equal(model(edges, 2), model(edges, 2, bf16=True))
    assert_equals_the_formula(model, edges, tolerance=0.15, bf16=True)


def test_attention_tells_an_attacker_from_a_target(network, packed):
    model, edges = network("original"), edges_of(packed([(3, [(1, 0), (0, 2)])]))
    hood = model.fastest_layers().neighbourhoods(edges, model.start.repeat(3, 1))
    attacker, target = model.aggregate.attention(hood)[:2]
    assert attacker != target


def test_a_plugins_wrong_shapes_are_errors(network, random_frameworks):
    model, edges = network("sum"), edges_of(random_frameworks(3))
    layers, states = model.fastest_layers(), model.start.repeat(edges.nodes, 1)
    with pytest.raises(RuntimeError, match="size"):
        layers.neighbourhoods(edges, states).sum(torch.ones(2))
    model.aggregate.forward = lambda hood: hood.sum()[:, :5]
    with pytest.raises(TrainingError, match="out_width"):
        model(edges, 1)


@pytest.mark.parametrize(
    ("forward", "folds"),
    [
        (lambda hood: hood.of_kind(MUTUAL).mean(), True),
        (lambda hood: hood.sum(hood.neighbour_size - hood.kinds), True),
        (lambda hood: hood.sum().relu(), False),
        (lambda hood: 2 * hood.sum(), False),
        (lambda hood: hood.mean().tanh(), False),
        (lambda hood: hood.of_kind(ATTACKER).mean() + hood.max(), False),
        (lambda hood: hood.sum(hood.centres[hood.index, 0]), False),
        (lambda hood: hood.sum(hood.sum()[hood.index, 0]), False),
        (lambda hood: hood.sum(torch.stack([hood.neighbour_size, hood.kinds], 1)), False),
        (lambda hood: hood.of_kind(ATTACKER).max() - hood.of_kind(SELF).max(), False),
        (lambda hood: hood.sum(hood.messages().tanh()), False),
    ],
)
def test_only_fixed_sums_are_folded_and_all_equal_the_formula(
    network, random_frameworks, forward, folds
):
    model, edges = network("sum"), edges_of(random_frameworks(8))
    model.aggregate.forward = forward
    assert bool(terms_of(model.aggregate, edges, 24)) == folds
    assert_equals_the_formula(model, edges)


@pytest.mark.parametrize(("aggregator", "count"), [("sum", 1), ("mean", 1), ("conv", 5)])
def test_the_built_in_sums_are_folded(network, random_frameworks, aggregator, count):
    assert len(terms_of(network(aggregator).aggregate, edges_of(random_frameworks(3)), 24)) == count


def reuses_its_weights(hood):
    weights = torch.ones(len(hood.index), dtype=hood.size.dtype)
    first = hood.sum(weights)
    weights /= hood.neighbour_size
    return torch.cat([first, hood.sum(weights)], 1)


def weighs_each_channel(hood):
    return torch.cat([hood.sum(hood.softmax(hood.messages())), hood.sum()], 1)


def changes_the_kinds(hood):
    slot = hood.kinds
    slot += 4 * hood.index
    return torch.cat([hood.sum((slot % 4).to(hood.size.dtype)), hood.max()], 1)


@pytest.mark.parametrize("formula", [reuses_its_weights, weighs_each_channel, changes_the_kinds])
def test_unusual_plugins_equal_the_formula(network, random_frameworks, install, formula):
    class Theirs(Aggregator):
        pure = True

        def __init__(self, width, context):
            super().__init__(width, context)
            self.out_width = 2 * width

        def forward(self, hood):
            return formula(hood)

    install("aggregator", "theirs", Theirs)
    model, edges = network("theirs", 24), edges_of(random_frameworks(8))
    with torch.no_grad():
        torch.testing.assert_close(model(edges, 3), deepcopy(model).double()(edges, 3).float())


@pytest.mark.parametrize("heads", [2, 3, 6, 8, 12])
def test_any_number_of_heads_equals_the_formula(network, random_frameworks, heads):
    model = network("attention", 72)
    model.aggregate = MultiHeadAttention(72, Context(KINDS, (1,), "gat"), heads=heads)
    assert_equals_the_formula(model, edges_of(random_frameworks(8)))
