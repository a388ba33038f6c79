import numpy as np
import pytest
import torch

from gnnx.aggregators.attentions import Bilinear
from gnnx.core import registry
from gnnx.core.agnn import inference
from gnnx.core.agnn.colours import compressed
from gnnx.core.agnn.edges import edges_of
from gnnx.core.agnn.fused import FusedLayers
from gnnx.core.agnn.inference import infer
from gnnx.core.errors import InputError
from gnnx.core.plugins import Aggregator


@pytest.fixture
def tiny_blocks(monkeypatch):
    monkeypatch.setattr(inference, "BATCH", 10)
    monkeypatch.setattr(inference, "BLOCK", 16)


@pytest.mark.usefixtures("tiny_blocks")
@pytest.mark.parametrize("attention", registry.names("attention"))
@pytest.mark.parametrize("aggregator", registry.names("aggregator"))
def test_batches_and_blocks_equal_the_formula(network, random_frameworks, aggregator, attention):
    frameworks = random_frameworks(6, largest=60, density=0.06)
    model = network(aggregator, attention=attention)
    found = infer(model, frameworks, 3, every_step=True)
    expected = model.double()(edges_of(frameworks), 3).detach()
    np.testing.assert_allclose(found, expected, atol=1e-5)


@pytest.mark.usefixtures("tiny_blocks")
def test_the_plain_layers_run_in_blocks_too(network, random_frameworks):
    frameworks, model = random_frameworks(3, largest=60, density=0.06), network("conv").double()
    expected = model(edges_of(frameworks), 3)[-1].detach()
    np.testing.assert_allclose(infer(model, frameworks, 3), expected, atol=1e-6)


@pytest.mark.usefixtures("tiny_blocks")
def test_threads_change_no_bit(network, random_frameworks):
    frameworks, model = random_frameworks(20, largest=40), network("attention")
    assert np.array_equal(infer(model, frameworks, 4), infer(model, frameworks, 4, threads=3))


@pytest.mark.parametrize("aggregator", ["sum", "max", "attention", "conv"])
def test_the_order_of_arguments_does_not_reach_the_model(network, packed, aggregator):
    rng = np.random.default_rng(0)
    attacks, renamed = np.argwhere(rng.random((20, 20)) < 0.15), rng.permutation(20)
    both = packed([(20, attacks), (20, rng.permutation(renamed[attacks]))])
    logits = infer(network(aggregator), both, 8)
    np.testing.assert_allclose(logits[:20], logits[20:][renamed], atol=1e-5)


@pytest.mark.parametrize("steps", [1, 2, 9])
@pytest.mark.parametrize("aggregator", ["sum", "max", "attention", "conv", "scaled"])
def test_colours_change_no_logit(network, packed, aggregator, steps):
    chain = [(i, i + 1) for i in range(99)]
    star = [(0, 0), (0, 1), (0, 2), *((leaf, 0) for leaf in range(2, 9))]
    ring = [(i, (i + 1) % 7) for i in range(7)]
    frameworks, model = packed([(100, chain), (11, star), (7, ring)]), network(aggregator)
    edges = edges_of(frameworks)
    assert compressed(edges, steps)[0].nodes == 2 * (steps + 1) + 1 + 5
    found = infer(model, frameworks, steps, every_step=True)
    np.testing.assert_allclose(found, model.double()(edges, steps).detach(), atol=1e-6)


def test_an_impure_aggregator_sees_every_argument(network, packed):
    model, seen = network("sum"), []
    model.aggregate.pure = False
    model.aggregate.forward = lambda hood: seen.append(len(hood.size)) or hood.sum()
    infer(model, packed([(30, [])]), 2)
    assert seen == [30, 30]


def test_empty_frameworks_have_no_logits(network, packed):
    model, empty = network("max"), packed([(0, [])])
    assert infer(model, empty, 2).shape == (0,)
    assert infer(model, empty.select(np.arange(0)), 2, every_step=True).shape == (2, 0)
    assert infer(model, packed([(0, []), (2, []), (0, [])]), 2).shape == (2,)


@pytest.mark.parametrize("attack", [(0, 2), (-1, 0)])
def test_an_attack_out_of_range_is_refused(network, packed, attack):
    with pytest.raises(InputError, match="does not have"):
        infer(network("sum"), packed([(2, []), (2, [attack]), (2, [])]), 1)


def test_inference_leaves_torch_and_the_network_as_they_were(network, random_frameworks):
    model = network("sum")
    torch.set_num_threads(2)
    infer(model, random_frameworks(2), 1)
    assert model.training
    assert torch.get_num_threads() == 2


@pytest.mark.usefixtures("tiny_blocks")
def test_an_aggregator_that_builds_messages_is_given_few_at_a_time(network, packed):
    attacks = np.argwhere(np.random.default_rng(0).random((60, 60)) < 0.5)
    model, sizes = network("pyg:mean"), []
    model.layers.message.register_forward_hook(lambda _, given, out: sizes.append(len(out)))
    infer(model, packed([(60, attacks.tolist())]), 2)
    assert max(sizes) < 16 * 8 + 60


@pytest.mark.usefixtures("tiny_blocks")
@pytest.mark.parametrize("attention", registry.names("attention"))
@pytest.mark.parametrize("aggregator", registry.names("aggregator"))
def test_a_dense_framework_projects_each_source_once(
    network, packed, monkeypatch, aggregator, attention
):
    attacks = np.argwhere(np.random.default_rng(0).random((60, 60)) < 0.2)
    frameworks, model = packed([(60, attacks.tolist())]), network(aggregator, attention=attention)
    project, rows = FusedLayers.project, []
    monkeypatch.setattr(FusedLayers, "project", lambda s, x: rows.append(len(x)) or project(s, x))
    found = infer(model, frameworks, 3, threads=2)
    reads_states = any(isinstance(part, Bilinear) for part in model.modules())
    assert (sum(rows) < 4 * 60) == (not reads_states and not aggregator.startswith("pyg:"))
    expected = model.double()(edges_of(frameworks), 3)[-1].detach()
    np.testing.assert_allclose(found, expected, atol=1e-5)


class ReadsTargets(Aggregator):
    pure = True

    def forward(self, hood):
        targets = hood.of_kind(1)
        assert targets.neighbours.isfinite().all()
        return targets.sum(targets.softmax(targets.pair_dot(hood.centres, targets.neighbours)))


@pytest.mark.usefixtures("tiny_blocks")
def test_an_aggregator_that_reads_states_is_given_only_those_of_its_block(network, packed, install):
    install("aggregator", "theirs", ReadsTargets)
    model, rows = network("theirs"), []
    model.aggregate.register_forward_pre_hook(
        lambda _, given: rows.append(len(given[0].neighbours))
    )
    attacks = np.argwhere(np.random.default_rng(0).random((300, 300)) < 0.012)
    infer(model, packed([(300, attacks.tolist())]), 2)
    assert max(rows) < 200
