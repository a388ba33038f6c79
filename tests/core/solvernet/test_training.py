from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch

from gnnx.argumentation import TASKS, UNDECIDED, Framework, acceptance, grounded_labelling
from gnnx.core.data import Dataset
from gnnx.core.errors import InputError
from gnnx.core.jobs import plan
from gnnx.core.plugins import Context
from gnnx.core.solvernet.fused import stepper
from gnnx.core.solvernet.inference import probabilities
from gnnx.core.solvernet.losses import probe_loss, targets_of
from gnnx.core.solvernet.model import Logits, Network, given_of
from gnnx.core.solvernet.remainders import graph_of, undecided_part
from gnnx.core.solvernet.run import OUTPUTS
from gnnx.datasets.frameworks.labelled import Instance, pack, unpack
from gnnx.solver import solve

CPU = torch.device("cpu")
TINY = {"network": "solver", "hidden": 16, "messages": 8, "steps": 6, "train_steps": 4, "lr": 0.02}


def labelled(frameworks):
    return pack([Instance("", "", each, acceptance(each)) for each in frameworks], TASKS)


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    pairs = ((n, rng.integers(n, size=(n + 2, 2))) for n in rng.integers(1, 9, 300))
    return labelled(Framework.of(n, [*some, *some[::2, ::-1]]) for n, some in pairs)


@pytest.mark.parametrize("aggregator", ["max", "attention", "conv"])
def test_the_fused_step_has_the_values_and_gradients_of_the_plain_one(data, aggregator):
    torch.manual_seed(0)
    network = Network(aggregator, 40, 12, Context())
    graph = graph_of(data.select(np.arange(20)), 2, CPU)
    given, start = given_of(graph), torch.randn(len(graph.facts), 40)

    def results(step, states):
        states = step(step(step(states)))
        weights = [*network.matrices(), network.message.bias, *network.aggregate.parameters()]
        return [
            each.float() for each in (states, *torch.autograd.grad(states.square().sum(), weights))
        ]

    fused = results(stepper(network, graph, given, bf16=False), start)
    plain = results(partial(network.double().step, graph, given.double()), start.double())
    torch.testing.assert_close(fused, plain, rtol=1e-3, atol=1e-3)


def test_the_undecided_part_is_what_the_grounded_labelling_leaves(data):
    rest, kept = undecided_part(data)
    wholes = [unpack(data, i).framework for i in range(len(data))]
    masks = [grounded_labelling(whole) == UNDECIDED for whole in wholes]
    expected = [w.restricted_to(m) for w, m in zip(wholes, masks, strict=True) if m.any()]
    assert kept.tolist() == np.concatenate(masks).tolist()
    assert 0 < len(rest) == len(expected) < len(data)
    for position, framework in enumerate(expected):
        assert unpack(rest, position).framework.attacks.tolist() == framework.attacks.tolist()


@pytest.mark.parametrize("task", OUTPUTS)
def test_a_network_that_meets_its_targets_answers_every_argument_rightly(data, task):
    rest, kept = undecided_part(data)
    labels, weights = targets_of(rest, CPU)
    # Where the loss asks nothing, the network says the opposite of the label.
    logits = Logits(
        *(50 * (2 * y - 1) * (2 * w.sign() - 1) for y, w in zip(labels, weights, strict=True))
    )
    assert 0 < labels.exists.mean() < 1
    assert probabilities(data, kept, logits, task).round().tolist() == data.accepted[task].tolist()


def test_the_labelling_loss_is_lowest_at_the_preferred_extensions():
    floating = labelled([Framework.of(4, [(0, 1), (1, 0), (0, 2), (1, 2), (2, 3)])])
    graph, targets, losses = graph_of(floating, 1, CPU), targets_of(floating, CPU), {}
    for picks in np.ndindex(2, 2, 2, 2):
        probes = torch.zeros(4, 5, 1)
        probes[:, -1, 0] = 40 * torch.tensor(picks) - 20
        losses[picks] = probe_loss(graph, probes, targets, 1.0).item()
    best = {picks for picks, loss in losses.items() if loss < min(losses.values()) + 1}
    assert best == {(1, 0, 0, 1), (0, 1, 0, 1)}


def test_it_learns_resumes_to_the_bit_and_saves_what_the_solver_runs(data, tmp_path):
    job = plan({**TINY, "task": "DC-PR", "epochs": 3}, Dataset("toy", data))
    rows = job.train(job.folds, models=tmp_path / "whole")
    assert rows[-1].test_score > job.baseline(job.folds[0])[1] + 0.2

    def interrupt(row):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        job.train(job.folds, interrupt, tmp_path / "cut")
    assert job.train(job.folds, models=tmp_path / "cut") == rows
    pair = Framework.of(2, [(0, 1), (1, 0)])
    answers = solve(pair, "DC-PR", mode="neural", model=tmp_path / "cut")
    assert set(answers.values()) == {(True, False)}


def test_a_set_may_lack_other_tasks_and_anything_undecided():
    chains = labelled(Framework.of(n, [(a, a + 1) for a in range(n - 1)]) for n in range(2, 9))
    chains = replace(chains, accepted={task: chains.accepted[task] for task in ("DS-PR", "DS-GR")})
    job = plan({**TINY, "epochs": 1}, Dataset("chains", chains))
    assert job.train(job.folds)[0].test_score == 1
    chains = replace(chains, accepted={"DS-PR": chains.accepted["DS-PR"]})
    with pytest.raises(InputError, match="no labels for DS-GR"):
        plan(TINY, Dataset("chains", chains))


@pytest.mark.parametrize("setting", [{"network": "solvr"}, {"task": "DS-GR"}, {"budget": "paper"}])
def test_a_bad_setting_lists_the_choices(data, setting):
    with pytest.raises(InputError, match="Choices"):
        plan(TINY | setting, Dataset("toy", data))
