"""A head, two workers and an MLflow server, as `.ci/cluster pytest -n0 THIS_FILE` gives them."""

import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from tempfile import mkdtemp

import polars as pl
import psutil
import pytest

from gnnx.core.agnn.saved import load_model
from gnnx.experiments import train

pytestmark = pytest.mark.skipif("GNNX_CLUSTER" not in os.environ, reason="needs .ci/cluster")

SCRIPT = Path(__file__).resolve().parents[2] / ".ci/cluster"
STATE = Path(os.environ.get("GNNX_CLUSTER", ""))
ADDRESS = os.environ.get("GNNX_CLUSTER_ADDRESS", "")
HEAD = ADDRESS.partition(":")[0]
WORKERS = [STATE / "worker1", STATE / "worker2"]
PASSWORD = "s3cret-for-mlflow"
SMALL = {"epochs": 2, "layers": 2, "folds": 3}


@pytest.fixture
def here(monkeypatch):
    """The driver's working directory, which no worker sees."""
    folder = Path(mkdtemp(dir=STATE / "head"))
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def start(here, plugins):
    """Start gnnx as a user would, with the awkward plugins on every machine."""
    for worker in WORKERS:
        shutil.copytree(plugins, worker / "site", dirs_exist_ok=True)
    environment = {k: v for k, v in os.environ.items() if k not in ("CI", "PYTEST_CURRENT_TEST")}
    environment |= {
        "PYTHONPATH": str(plugins),
        "GNNX_CACHE": str(here / "cache"),
        "MLFLOW_TRACKING_URI": f"http://ann:{PASSWORD}@{HEAD}:5000",
    }
    started = []

    def start(*arguments, on=(), **variables):
        started.append(
            subprocess.Popen(
                [*on, "gnnx", *arguments],
                env=environment | variables,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                text=True,
                start_new_session=True,
            )
        )
        return started[-1]

    yield start
    for process in started:
        process.kill()


def finish(process, status=0):
    output, errors = process.communicate(timeout=600)
    assert process.returncode == status, errors
    assert PASSWORD not in output + errors
    assert "Traceback" not in errors
    return output, errors


def tune_command(*aggregators, **settings):
    space = {"aggregator": {"grid": aggregators}, **SMALL, **settings}
    Path("space.yaml").write_text(json.dumps(space))
    return ["tune", "--space", "space.yaml", "--address", ADDRESS, "--out", "out"]


def runs_of(out):
    """Name and status, as PostgreSQL holds them."""
    import psycopg2

    group = json.loads(Path(out, "run.json").read_text())["id"]
    password = (STATE / "head/.postgres-password").read_text().strip()
    database = psycopg2.connect(f"postgresql://mlflow:{password}@127.0.0.1/postgres")
    with database.cursor() as cursor:
        cursor.execute(
            "select name, status from runs join tags using (run_uuid) "
            "where key = 'gnnx.group' and value = %s and lifecycle_stage = 'active'",
            [group],
        )
        return sorted(cursor.fetchall())


def trainers():
    processes = psutil.process_iter(["cmdline"])
    return [p for p in processes if " ".join(p.info["cmdline"] or ()).startswith("ray::Worker")]


def test_what_a_worker_lacks_is_named_before_any_trial(start):
    site = WORKERS[1] / "site"
    shutil.rmtree(site / "awkward-1.dist-info")
    (site / "numba-0.1.dist-info").mkdir()
    (site / "numba-0.1.dist-info/METADATA").write_text("Name: numba\nVersion: 0.1\n")
    try:
        _, errors = finish(start(*tune_command("sum", "held")), 2)
    finally:
        shutil.rmtree(site / "numba-0.1.dist-info")
    numba, plugin = (line for line in errors.splitlines() if "10.77.0.2" in line)
    assert numba.endswith("there 0.1.")
    assert "aggregator held is awkward 1" in plugin
    assert plugin.endswith("there not installed.")
    assert "10.77.0.1:" not in errors
    assert [path.name for path in Path("out").iterdir()] in ([], [".lock"])


@pytest.mark.parametrize(
    ("arguments", "variables", "message"),
    [
        (["status", "--address", ADDRESS], {"RAY_AUTH_TOKEN": "another"}, "refuses this token"),
        (["worker", "--address", ADDRESS], {"RAY_AUTH_TOKEN": ""}, "needs a token"),
        (["status", "--address", ADDRESS, "--workers", "3"], {}, "has 2 of 3 workers"),
        (["status", "--address", "127.0.0.1:6380"], {}, "No Ray head answers"),
        (["status", "--address", f"ray://{ADDRESS}"], {}, "expected the head's HOST:PORT"),
        (["head", "--address", ADDRESS], {}, "already in use"),
    ],
)
def test_a_cluster_that_cannot_be_used_costs_one_message(start, arguments, variables, message):
    _, errors = finish(start("cluster", *arguments, **variables), 2)
    assert len(errors.splitlines()) == 1
    assert message in errors


def test_a_search_survives_a_dead_machine_kill_9_ctrl_c_and_a_silent_mlflow(
    start, gate, until, checkpointed
):
    gates = [gate(worker) for worker in WORKERS]
    undivided = {"epochs": 6, "max_folds": 1}
    command = [*tune_command("held", lr={"grid": [0.01, 0.02]}, **undivided), "--resume"]
    checkpoints = Path("out/checkpoints")

    def reach(process, begun, saved):
        until(lambda: [len(each.begun) for each in gates] == begun, process)
        until(lambda: checkpointed(checkpoints) == saved, process)

    # Each worker has a trial of six epochs, and does three.
    for each in gates:
        each.allow(3)
    process = start(*command, GNNX_CHECKPOINT_SECONDS="0")
    reach(process, [4, 4], 6)
    until(lambda: len(runs_of("out")) == 3, process)

    # The second machine dies. The first ends its own trial and takes over the other.
    os.kill(int((STATE / "worker2.pid").read_text()), signal.SIGKILL)
    try:
        gates[0].allow(7)
        reach(process, [8, 4], 4)
        process.kill()
        assert "runs again" in process.communicate()[1]
        until(lambda: not trainers() and "RUNNING" not in dict(runs_of("out")).values())

        process = start(*command)
        reach(process, [9, 4], 4)
        os.killpg(process.pid, signal.SIGINT)
        _, errors = finish(process, 130)
        until(lambda: not trainers())
    finally:
        subprocess.Popen([SCRIPT, "--worker", "2"], start_new_session=True)

    for each in gates:
        each.allow()
    printed = shlex.split(errors.splitlines()[-1])[1:]
    assert ADDRESS in printed
    server = int((STATE / "mlflow.pid").read_text())
    os.killpg(server, signal.SIGSTOP)
    try:
        _, errors = finish(start(*printed, GNNX_MLFLOW_SECONDS="0"))
    finally:
        os.killpg(server, signal.SIGCONT)
    assert "MLflow did not answer in time" in errors
    assert sum(len(each.begun) for each in gates) == 2 * 6 + 3  # each blow cost the epoch under way
    rows = pl.read_parquet("out/epochs.parquet")
    for trial, lr in enumerate([0.01, 0.02]):
        alone = train(aggregator="held", lr=lr, progress=False, **SMALL | undivided).epochs
        assert rows.filter(trial=trial).drop("trial").equals(alone.drop("trial"))

    _, errors = finish(start(*printed))
    assert "0 trials to run" in errors
    names = ["#0 held", "#1 held", "tune cardinality"]
    assert runs_of("out") == [(name, "FINISHED") for name in names]
    assert [path.name for path in (STATE / "head/artifacts").rglob("best.yaml")]
    finish(start("cluster", "status", "--address", ADDRESS, "--workers", "2", "--timeout", "300"))


PLUGIN = """
from gnnx.core import Aggregator

class Mine(Aggregator):
    def forward(self, hood):
        return hood.sum()
"""


def test_a_driver_outside_the_cluster_sends_its_data_and_plugin_and_gets_the_models(start, here):
    Path("mine.py").write_text(PLUGIN)
    finish(start("data", "generate", "pbbg", "--count", "20", "--size", "8", "--out", "few"))
    settings = {"dataset": "few", "epochs": 2, "hidden": 8, "steps": 2}
    command = ["eval", "--suite", "argumentation", "--train", "--data", "few", "--json"]
    command += [f"--set={key}={value}" for key, value in settings.items()]
    command += ["--aggregator", "mine.py:Mine", "--aggregator", "mean"]
    outside = [SCRIPT, "--on", "3"]
    output, _ = finish(start(*command, "--address", ADDRESS, "--out", "out", on=outside))

    assert len({row["model"] for row in json.loads(output)["results"]}) == 3
    train(aggregator="mean", budget="quick", out="alone", progress=False, **settings)
    [theirs] = Path("out/models/mean").rglob("model.safetensors")
    assert theirs.read_bytes() == Path("alone/repeat-0-fold-0/model.safetensors").read_bytes()
    assert load_model(theirs.parent).run.aggregator == "mean"
    assert not list(Path("out").rglob("checkpoint*"))
    assert {status for _, status in runs_of("out")} == {"FINISHED"}

    raylets = [p for p in psutil.process_iter(["name"]) if p.info["name"] == "raylet"]
    seen = [Path(f"/proc/{raylet.pid}/root{here}").exists() for raylet in raylets]
    assert sorted(seen) == [False, False, True]  # the head's alone


def refused_routes(*prefix):
    """How often that machine's kernel was asked for an address outside the cluster."""
    counters = subprocess.check_output([*prefix, "cat", "/proc/net/snmp"], text=True)
    names, values = (line.split() for line in counters.splitlines()[:2])
    return int(values[names.index("OutNoRoutes")])


def test_no_machine_has_tried_to_reach_another_host():
    attempt = f"import socket; socket.socket().connect_ex(('{HEAD}', 6379))"
    unplugged = ["unshare", "-n", "sh", "-c", '"$0" -c "$1" && shift && "$@"']
    assert refused_routes(*unplugged, sys.executable, attempt) == 1  # so the counter does count

    assert refused_routes() == 0
    assert [refused_routes(SCRIPT, "--on", machine) for machine in "123"] == [0, 0, 0]


def test_the_password_is_in_no_file():
    search = ["grep", "-rlF", "--devices=skip", PASSWORD, STATE]
    assert subprocess.run(search, capture_output=True, text=True).stdout == ""


def test_the_tu_suite_gives_what_train_gives_here(start):
    settings = SMALL | {"batch_size": 32, "dropout": 0, "weight_decay": 0, "protocol": "nested"}
    command = f"eval --suite tu --data cardinality --aggregator max --address {ADDRESS} --json"
    output, _ = finish(start(*command.split(), *(f"--set={k}={v}" for k, v in settings.items())))
    expected = train(dataset="cardinality", aggregator="max", progress=False, **settings)
    assert json.loads(output)["results"][0]["accuracy"] == pytest.approx(expected.test_score)
