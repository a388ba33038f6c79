import json
import shutil
from itertools import count
from math import inf

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from gnnx.argumentation import (
    Framework,
    FrameworkError,
    acceptance,
    clock,
    grounded_labelling,
    inquiry,
)
from gnnx.argumentation.findings import Findings
from gnnx.argumentation.semantics import investigate
from gnnx.core.metrics import confusion, mcc
from gnnx.core.solvernet.job import build_network
from gnnx.core.solvernet.remainders import graph_of
from gnnx.core.solvernet.run import OUTPUTS, SolverRun
from gnnx.datasets.frameworks.labelled import Instance, pack
from gnnx.solver import prediction, solve
from gnnx.solver.network import ensemble, forward, layout, weights

FLOATING = Framework.of("abcd", [(0, 1), (1, 0), (0, 2), (1, 2), (2, 3)])
FIRST = weights.SHIPPED / "seed-0"


def cycle(size, first=0):
    return [(first + a, first + (a + 1) % size) for a in range(size)]


def neural(framework, task, **options):
    return solve(framework, task, mode="neural", **options)


@pytest.mark.parametrize(("together", "rows", "gathered"), [(4, 768, 4096), (1, 7, 5), (2, 1, 2)])
def test_numpy_computes_what_the_torch_model_does(drawn, monkeypatch, together, rows, gathered):
    monkeypatch.setattr(layout, "ROWS", rows)
    monkeypatch.setattr(layout, "GATHERED", gathered)
    hub = Framework.of(30, [(a, 0) for a in range(30)] + [(0, a) for a in range(9)])
    data = pack(
        [Instance("", "", f) for f in (drawn(0, 12), Framework.of(1), hub, drawn(1, 25))], ()
    )
    card = json.loads((FIRST / "model.json").read_text())
    network = build_network(SolverRun(**card["run"]), ())
    network.load_state_dict(load_file(FIRST / "model.safetensors"))
    size, graph = data.argument_offsets[-1], graph_of(data, 4, torch.device("cpu"))
    noise = np.random.default_rng(0).standard_normal((4, size, weights.NOISE), np.float32)
    given = torch.cat([graph.facts, torch.from_numpy(noise).flatten(0, 1)], 1)
    states = torch.zeros(len(given), network.width)
    with torch.no_grad():
        for _ in range(5):
            states = network.step(graph, given, states)
        accepted, exists = (each.numpy() for each in network.readout(graph, states))

    starts = np.repeat(data.argument_offsets[:-1], np.diff(data.attack_offsets))
    whole = Framework.of(size, data.attacks + starts[:, None])
    component = np.repeat(np.arange(4), np.diff(data.argument_offsets))
    (member,), laid = weights.load_members(FIRST), layout.layout_of(whole, component, together, inf)
    groups = np.split(noise.swapaxes(0, 1), 4 // together, axis=1)
    runs = (forward.settled(member, laid, group, 5, inf) for group in groups)
    logits = forward.read_out(member, laid, runs, inf)
    assert weights.OUTPUTS == OUTPUTS
    np.testing.assert_allclose(logits.accepted * member.temperatures[:-1], accepted, atol=2e-3)
    np.testing.assert_allclose(logits.exists * member.temperatures[-1], exists, atol=2e-3)


def test_the_shipped_networks_are_small_and_trained_on_generated_frameworks():
    assert sum(path.stat().st_size for path in weights.SHIPPED.glob("*/*")) < 2_000_000
    runs = [
        json.loads(card.read_text())["run"] for card in sorted(weights.SHIPPED.glob("*/*.json"))
    ]
    assert [(run["dataset"], run["seed"]) for run in runs] == [("af-mix", s) for s in range(3)]


@pytest.mark.parametrize("task", OUTPUTS)
def test_the_shipped_network_is_accurate_without_any_search(drawn, monkeypatch, task):
    frameworks = [drawn(seed, 14) for seed in range(20)]
    truth = np.concatenate([acceptance(each, [task])[task] for each in frameworks])
    monkeypatch.delattr(inquiry, "inquire")
    results = [neural(each, task) for each in frameworks]
    accepted, proven, chances = (
        np.concatenate([getattr(each, name) for each in results])
        for name in ("accepted", "proven", "probabilities")
    )
    assert mcc(confusion(accepted == 1, truth)) > 0.95
    assert np.square(chances - truth).mean() < 0.02
    assert (accepted == (chances > 0.5)).all()
    assert (chances[proven] == truth[proven]).all()
    assert 0 < chances[~proven].min().round(4) < chances[~proven].max().round(4) < 1
    assert 0 < proven.mean() < 0.9


def test_it_tells_an_odd_cycle_from_an_even_one():
    cycles = Framework.of(7, cycle(3) + cycle(4, 3))
    assert neural(cycles, "DC-CO").accepted.tolist() == [0] * 3 + [1] * 4


def test_one_component_without_a_stable_extension_decides_for_all():
    pairs = [attack for first in range(0, 2000, 2) for attack in cycle(2, first)]
    assert neural(Framework.of(2001, pairs), "DC-ST", argument=2001).accepted
    spoilt = Framework.of(6, cycle(2) + cycle(3, 2))
    assert neural(spoilt, "DC-ST").accepted.tolist() == [0] * 6
    assert neural(spoilt, "DS-ST").accepted.tolist() == [1] * 6


def test_one_argument_gets_its_probability_and_answers_repeat():
    every, one = neural(FLOATING, "DS-PR"), neural(FLOATING, "DS-PR", argument="d")
    assert (one.accepted, one.proven, one.witness) == (True, False, None)
    assert 0.5 < one.probability == every.probability("d")
    assert solve(FLOATING).probability("d") == 1
    assert solve(FLOATING, mode="grounded").probability("d") is None


def test_auto_predicts_with_the_network_what_search_leaves(monkeypatch):
    def stuck(*_):
        raise TimeoutError

    monkeypatch.setattr(inquiry, "inquire", stuck)
    assert list(solve(FLOATING).values()) == [(False, False)] * 3 + [(True, False)]


@pytest.mark.parametrize("task", OUTPUTS)
def test_what_an_extension_that_was_met_settles_is_not_left_to_a_guess(drawn, monkeypatch, task):
    """The clock counts glances at it, so search is cut at every point."""
    sceptical = task.startswith("DS")
    for framework in (FLOATING, *(drawn(seed, 12) for seed in range(5))):
        grounded, truth = grounded_labelling(framework), acceptance(framework, [task])[task]
        attacker, target = framework.attacks.T
        for glances in range(60):
            monkeypatch.setattr(clock, "monotonic", count().__next__)
            found = investigate(framework, grounded, [task], glances)[task]
            settled = target[found.extension[attacker]] if sceptical else found.extension
            assert (found.verdicts[settled] == (not sceptical)).all()
            assert (found.proven() != 1 - truth).all()


def test_a_stable_extension_that_search_found_is_not_doubted(monkeypatch):
    """The stand-in for the network denies that any component has one."""

    def denying(members, rest, component, deadline):
        return np.full((rest.size, len(OUTPUTS)), 0.25), np.zeros(component[-1] + 1)

    monkeypatch.setattr(ensemble, "probabilities", denying)
    framework = Framework.of(4, cycle(2) + cycle(2, 2))
    grounded = grounded_labelling(framework)
    found = Findings.before_search("DS-ST", grounded)
    question = (), framework, grounded, "DS-ST", found, np.ones(4, bool), inf
    found.extension[0], found.lacking = True, 2
    assert (prediction.by_network(*question) > 0.99).all()
    found.extension[2], found.lacking = True, 0
    assert (prediction.by_network(*question) == 0.25).all()


def test_a_member_that_could_not_finish_is_not_started(monkeypatch):
    now, vote = [0], ensemble._vote

    def slow(*arguments):
        logits = vote(*arguments)
        now[0] += 10
        return logits

    monkeypatch.setattr(clock, "monotonic", lambda: now[0])
    monkeypatch.setattr(ensemble, "_vote", slow)
    assert neural(FLOATING, "DS-PR", timeout=25)["d"].accepted
    assert now == [20]


def test_with_less_time_it_takes_fewer_steps_and_at_last_leaves_the_rule(monkeypatch):
    """The clock counts glances at it."""
    monkeypatch.setattr(clock, "monotonic", count().__next__)
    chances = [neural(FLOATING, "DS-PR", timeout=t).probability("d") for t in (0, 10, 100, 10**6)]
    assert chances[:2] == [None, None]
    assert 0.5 < chances[2] != chances[3] > 0.5


def test_large_frameworks_take_turns_and_the_largest_components_are_left_out(monkeypatch):
    monkeypatch.setattr(ensemble, "SIDE_BY_SIDE", 1)
    monkeypatch.setattr(prediction, "MOST_ARGUMENTS", 5)
    framework = Framework.of(6, cycle(4) + cycle(2, 4))
    answers = neural(framework, "DC-PR")
    assert answers.accepted.tolist() == [0] * 4 + [1] * 2
    assert np.isnan(answers.probabilities).tolist() == [True] * 4 + [False] * 2
    monkeypatch.setattr(ensemble, "probabilities", None)  # It would run for nothing.
    assert np.isnan(neural(framework, "DC-ST").probabilities).all()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"format_version": 1', '"format_version": 2', "model format 2"),
        ('"network": "solver"', '"network": "agnn"', "holds a agnn model"),
        ('"aggregator": "max"', '"aggregator": "mean"', "takes only max"),
        ('"hidden": 64', '"hidden": 10000000000', "wrong shape"),
        ('"run"', '"ran"', "not a gnnx model"),
    ],
)
def test_a_model_that_cannot_be_run_is_refused_at_once(tmp_path, old, new, message):
    card = shutil.copytree(FIRST, tmp_path / "model") / "model.json"
    card.write_text(card.read_text().replace(old, new))
    with pytest.raises(FrameworkError, match=message):
        solve(FLOATING, model=tmp_path)
