import pytest

from gnnx.core.errors import InputError
from gnnx.experiments import placement
from gnnx.experiments.cluster import Node
from gnnx.experiments.placement import place


@pytest.fixture
def machine(monkeypatch):
    def build(cores, gpus=0):
        monkeypatch.setattr(placement, "cpu_count", lambda: cores)
        monkeypatch.setattr(placement, "visible_gpus", lambda: gpus)

    return build


@pytest.mark.parametrize(
    ("trials", "folds", "workers", "parts", "threads"),
    [(20, 10, 16, 1, 1), (4, 10, 16, 4, 1), (10, 10, 16, 2, 1), (4, 1, 4, 1, 4), (1, 2, 2, 2, 8)],
)
def test_spare_cores_go_to_folds_and_then_to_threads(
    machine, trials, folds, workers, parts, threads
):
    machine(16)
    found = place(trials, folds)
    assert (found.workers, found.parts, found.threads) == (workers, parts, threads)


@pytest.mark.parametrize(
    ("cores", "gpus", "trials", "share", "workers"),
    [(16, 1, 20, 0.25, 4), (16, 4, 20, 0.25, 16), (16, 4, 5, 1, 4), (6, 2, 20, 0.3333, 6)],
)
def test_small_trials_share_cards_and_leave_none_idle(machine, cores, gpus, trials, share, workers):
    machine(cores, gpus)
    found = place(trials)
    assert (found.gpus, found.gpus_per_trial, found.workers) == (gpus, share, workers)


@pytest.mark.parametrize("asked", [{"device": "cpu"}, {"gpus": 0}, {"gpus_per_trial": 0}])
def test_gpus_can_be_left_alone(machine, asked):
    machine(8, 2)
    found = place(20, **asked)
    assert (found.gpus, found.gpus_per_trial, found.workers) == (0, 0, 8)


@pytest.mark.parametrize(
    ("gpus", "asked", "message"),
    [
        (0, {"gpus_per_trial": 0.5}, "more than the 0 GPUs"),
        (2, {"gpus": 3}, "more than the 2 GPUs"),
        (2, {"gpus_per_trial": 1.5}, "one GPU at most"),
        (0, {"device": "cuda"}, "needs a GPU"),
        (0, {"threads": 9}, "more than the 8 cores"),
    ],
)
def test_a_request_that_cannot_be_met_is_refused(machine, gpus, asked, message):
    machine(8, gpus)
    with pytest.raises(InputError, match=message):
        place(20, **asked)


@pytest.fixture
def cluster(monkeypatch):
    def build(*machines):
        nodes = [Node(str(i), "host", i == 0, *each) for i, each in enumerate(machines)]
        monkeypatch.setattr(placement, "nodes_at", lambda address: nodes)

    return build


@pytest.mark.parametrize(
    ("machines", "trials", "asked", "expected"),
    [
        ([(0, 0), (4, 0), (6, 0)], 100, {}, (10, 1, 0)),
        ([(0, 0), (4, 0), (6, 0)], 100, {"cpus": 3}, (3, 1, 0)),
        ([(0, 0), (4, 0), (6, 0)], 100, {"threads": 4}, (2, 4, 0)),
        ([(0, 0), (4, 0), (6, 0)], 2, {}, (2, 4, 0)),  # 5 threads would fit one machine only
        ([(64, 0), (2, 1), (2, 1)], 100, {}, (4, 1, 0.5)),  # cores without a card are of no use
        ([(0, 0), *[(16, 4)] * 25], 1000, {"device": "cuda"}, (400, 1, 0.25)),
    ],
)
def test_each_worker_fits_on_one_machine_of_a_cluster(cluster, machines, trials, asked, expected):
    cluster(*machines)
    found = place(trials, address="head:6379", **asked)
    assert (found.workers, found.threads, found.gpus_per_trial) == expected
    assert found.address == "head:6379"


@pytest.mark.parametrize(
    ("machines", "asked", "message"),
    [
        ([(0, 0)], {}, "has no CPUs yet"),
        ([(4, 0), (4, 0)], {"threads": 5}, "4 cores on one worker"),
        ([(4, 0), (4, 0)], {"gpus": 1}, "0 GPUs in the cluster"),
    ],
)
def test_a_request_that_a_cluster_cannot_meet_is_refused(cluster, machines, asked, message):
    cluster(*machines)
    with pytest.raises(InputError, match=message):
        place(20, address="head:6379", **asked)
