import pytest
from ray import exceptions

from gnnx.core.checkpoints import CHECKPOINT
from gnnx.experiments.dispatch import cause_of
from gnnx.experiments.parcels import Packer, moved
from gnnx.experiments.placement import Placement
from gnnx.experiments.relay import ATTEMPTS, Relay
from gnnx.experiments.survey import differences, facts
from gnnx.experiments.trials import Outcome, Trial
from gnnx.experiments.worker import Report


@pytest.fixture
def outcomes():
    return []


@pytest.fixture
def relay(tmp_path, outcomes):
    trial = Trial(0, {}, (0, 1), checkpoints=tmp_path / "driver")
    placement = Placement(cpus=1, gpus=0, threads=1, gpus_per_trial=0, workers=1, parts=1)
    return Relay(iter([trial]), placement, outcomes.append, lambda trial, epochs: None)


def checkpoint_of(trial, scratch, content):
    own = moved(trial, scratch)
    (own.checkpoints / "fold").mkdir(parents=True, exist_ok=True)
    (own.checkpoints / "fold" / CHECKPOINT).write_bytes(content)
    return Packer(own).checkpoints()


def test_a_trial_that_kills_every_worker_fails_and_keeps_its_checkpoint(relay, outcomes, tmp_path):
    trial = relay.next_order().trial
    relay.heard(trial, Report(1, checkpoint_of(trial, tmp_path / "worker", b"1")))
    for _ in range(ATTEMPTS):
        assert not outcomes
        relay.lost(trial, "It died.")
        relay.next_order()
    assert [(o.status, o.error) for o in outcomes] == [("failed", "It died. It was tried 3 times.")]
    assert relay.done
    assert (tmp_path / "driver/fold" / CHECKPOINT).read_bytes() == b"1"


def test_a_trial_that_gets_on_between_deaths_is_never_given_up(relay, outcomes, tmp_path):
    order = relay.next_order()
    for state in (b"1", b"2", b"3", b"4"):
        relay.heard(order.trial, Report(1, checkpoint_of(order.trial, tmp_path / "worker", state)))
        for cause in ("It died.", None, None, None):  # or its worker was dead before it came
            relay.lost(order.trial, cause)
            order = relay.next_order()
            assert list(order.checkpoints.values()) == [state]
    relay.heard(order.trial, Report(2, outcome=Outcome(order.trial, "finished")))
    assert [outcome.status for outcome in outcomes] == ["finished"]
    assert not (tmp_path / "driver").exists()


@pytest.mark.parametrize(
    ("workers", "gpus", "parts"),
    [(2, 0, [1, 1, 1, 2, 4]), (4, 0, [1, 2, 2, 4, 5]), (1, 0, [1] * 5), (4, 1, [1] * 5)],
)
def test_the_last_trials_are_divided_finely_and_come_back_whole(outcomes, workers, gpus, parts):
    trials = [Trial(number, {}, (0, 1, 2, 3, 4), followers=4 - number) for number in range(5)]
    placement = Placement(workers, gpus, threads=1, gpus_per_trial=0, workers=workers, parts=1)
    relay, given = Relay(iter(trials), placement, outcomes.append, lambda trial, epochs: None), []
    while order := relay.next_order():
        part = order.trial
        given.append(part.number)
        relay.heard(part, Report(1, outcome=Outcome(part, "finished", part.folds)))
    assert [given.count(trial.number) for trial in trials] == parts
    assert [sorted(outcome.rows) for outcome in outcomes] == [[0, 1, 2, 3, 4]] * 5


def test_a_worker_that_ray_kills_for_its_memory_is_said_to_have_run_out():
    said = "1 worker(s) were killed due to the node running low on memory. Memory on the node..."
    assert cause_of(exceptions.OutOfMemoryError(said)) == "The worker ran out of memory."


def test_a_worker_with_other_code_or_without_gnnx_is_told_from_this_machine():
    here = facts([])
    assert differences(here, facts([])) == []
    [line] = differences(here, here | {"gnnx": "0.0.1 (code 0)"})
    assert line.startswith("gnnx is 0.")
    assert line.endswith("here, and there 0.0.1 (code 0).")
    assert differences(here, {"gnnx": "not installed"}) == ["gnnx is not installed."]
