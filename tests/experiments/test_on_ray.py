"""Real Ray and real MLflow, in a network namespace that has only loopback where one can be had."""

import json
import os
import re
import shlex
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl
import psutil
import pytest
from loky import cpu_count

from gnnx.experiments import train
from gnnx.experiments.ray_session import interrupt_deferred

GNNX = [sys.executable, "-c", "from gnnx.cli.app import main; main()"]
SMALL = {"epochs": 2, "layers": 2, "folds": 3}


@cache
def isolated():
    prefix = ["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    works = shutil.which("unshare") and not subprocess.run([*prefix, "true"]).returncode
    return prefix if works else []


@pytest.fixture
def scratch():
    """The commands' temporary folder. Ray needs a shorter path than `tmp_path`."""
    with TemporaryDirectory(dir="/tmp") as folder:
        yield Path(folder)


@pytest.fixture
def start(tmp_path, plugins, scratch):
    """Start a command as a user would: MLflow's telemetry hides when it sees pytest or CI."""
    for name in ("home", "meeting"):
        (tmp_path / name).mkdir()
    kept = ("PATH", "GNNX_", "NUMBA_", "PYTHON")
    environment = {key: value for key, value in os.environ.items() if key.startswith(kept)} | {
        "HOME": str(tmp_path / "home"),
        "TMPDIR": str(scratch),
        "MEETING": str(tmp_path / "meeting"),
        "PYTHONPATH": os.pathsep.join([str(plugins), *filter(None, [os.getenv("PYTHONPATH")])]),
    }
    started = []

    def start(*command, **variables):
        process = subprocess.Popen(
            [*isolated(), *command],
            cwd=tmp_path,
            env=environment | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        started.append(process)
        return process

    yield start
    for process in started:
        process.kill()


def tune_command(folder, *aggregators):
    space = {"dataset": "cardinality", "aggregator": {"grid": aggregators}, **SMALL}
    (folder / "a space.yaml").write_text(json.dumps(space))
    return ["tune", "--space", "a space.yaml", "--out", "out"]


def query(folder, sql):
    with closing(sqlite3.connect(folder / "mlflow.db")) as database:
        return database.execute(sql).fetchall()


def test_nothing_leaves_loopback(tmp_path, start):
    if not (isolated() and shutil.which("strace")):
        pytest.skip("needs network namespaces and strace")
    calls = "trace=connect,bind,sendto,sendmsg,sendmmsg"
    strace = ["strace", "-f", "--seccomp-bpf", "-qq", "-e", calls, "-o", "trace"]
    process = start(*strace, *GNNX, *tune_command(tmp_path, "sum"))
    _, errors = process.communicate(timeout=600)
    assert process.returncode == 0, errors
    assert len(query(tmp_path, "select * from runs")) == 2
    # With a core to spare, the one trial's folds were divided among workers.
    alone = train(aggregator="sum", progress=False, **SMALL)
    assert pl.read_parquet(tmp_path / "out/epochs.parquet").equals(alone.epochs)

    trace = (tmp_path / "trace").read_text()
    addresses = set(re.findall(r'(?:inet_addr\(|inet_pton\(AF_INET6, )"(.+?)"', trace))
    assert addresses
    assert addresses <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
    assert "htons(53)" not in trace
    assert not list((tmp_path / "home").glob("*ray*"))


SHORT_OF_MEMORY_ONCE = """
import ray
from gnnx.cli.app import main

def get(future, real=ray.get, **options):
    result = real(future, **options)
    if isinstance(result, dict) and result["report"][0].outcome:
        if result["report"][0].outcome.trial.number == 3:
            ray.get = real
            raise ray.exceptions.OutOfMemoryError("killed due to the node running low on memory")
    return result

ray.get = get
main()
"""


def test_failed_trials_leave_the_others_to_finish_and_reach_mlflow(tmp_path, start):
    command = tune_command(tmp_path, "dies", "sum", "raises", "mean")
    command.append(f"--set=search.cpus={min(2, cpu_count())}")  # more would divide trial 0
    process = start(sys.executable, "-c", SHORT_OF_MEMORY_ONCE, *command, "--json")
    output, errors = process.communicate(timeout=600)
    assert process.returncode == 1, errors
    expected = r" *\d/4  #\d|4 trials|Trial #\d runs again|The results are saved|No worker is free"
    assert all(re.match(expected, line) for line in errors.splitlines()), errors
    assert errors.count("#0 runs again") == 2
    assert errors.count("#3 runs again. The worker ran out of memory.") == 1

    result = json.loads(output)
    trials = result["trials"]
    assert [trial["status"] for trial in trials] == ["failed", "finished", "failed", "finished"]
    assert "worker died" in trials[0]["error"]
    assert result["tracking_uri"] == f"sqlite:///{tmp_path}/mlflow.db"
    alone = train(aggregator="sum", progress=False, **SMALL)
    assert result["best"]["config"] == trials[1]["config"] == alone.config
    assert result["best"]["validation_score"] == alone.validation_score
    assert result["leaderboard"][0]["test_score"] == alone.test_score

    assert query(tmp_path, "select name, status from runs order by name") == [
        ("#0 dies", "FAILED"),
        ("#1 sum", "FINISHED"),
        ("#2 raises", "FAILED"),
        ("#3 mean", "FINISHED"),
        ("tune cardinality", "FAILED"),
    ]

    def logged(table):
        sql = f"select key, value from {table} join runs using (run_uuid) where name = '#1 sum'"
        return query(tmp_path, sql)

    [(parent,)] = query(tmp_path, "select run_uuid from runs where name like 'tune%'")
    assert dict(logged("tags"))["mlflow.parentRunId"] == parent
    assert {"dataset_hash", "version.torch", "version.gnnx"} <= dict(logged("tags")).keys()
    assert dict(logged("params"))["aggregator"] == "sum"
    curve = [value for key, value in logged("metrics") if key == "train_loss"]
    means = alone.epochs.group_by("epoch").mean()["train_loss"]
    assert sorted(curve) == pytest.approx(sorted(means))


def test_ctrl_c_leaves_no_process_and_the_printed_command_resumes(tmp_path, start):
    process = start(*GNNX, *tune_command(tmp_path, "sum", "waits"), EXPECTED="99")
    first = tmp_path / "out/trials/0000.json"
    while not (first.exists() and any((tmp_path / "meeting").iterdir())):
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.1)
    kept, descendants = first.read_bytes(), psutil.Process(process.pid).children(recursive=True)
    os.killpg(process.pid, signal.SIGINT)
    _, errors = process.communicate(timeout=60)
    assert process.returncode == 130, errors
    _, alive = psutil.wait_procs(descendants, timeout=0.5)
    assert not [left for left in alive if left.status() != psutil.STATUS_ZOMBIE]

    program, *arguments = shlex.split(errors.splitlines()[-1])
    assert program == "gnnx"
    process = start(*GNNX, *arguments, EXPECTED="0")
    output, errors = process.communicate(timeout=600)
    assert process.returncode == 0, errors
    assert "baseline: majority class" in output
    assert "mlflow ui --backend-store-uri" in output
    assert first.read_bytes() == kept
    assert pl.read_csv(tmp_path / "out/trials.csv")["status"].to_list() == ["finished"] * 2
    assert query(tmp_path, "select status from runs") == [("FINISHED",)] * 3
    assert len(query(tmp_path, "select * from metrics where key = 'train_loss'")) == 2 * 2


def test_sigterm_leaves_no_process_and_no_stack_trace(tmp_path, start, until):
    process = start(*GNNX, *tune_command(tmp_path, "waits"), "--set=search.cpus=1", EXPECTED="99")
    until(lambda: any((tmp_path / "meeting").iterdir()), process)
    descendants = psutil.Process(process.pid).children(recursive=True)
    process.terminate()
    _, errors = process.communicate(timeout=60)
    assert process.returncode != 0
    assert not re.search("Traceback|SIGTERM received", errors), errors
    until(lambda: not alive(descendants))


def test_ctrl_c_is_not_lost_on_code_that_swallows_it():
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt), interrupt_deferred(), suppress(BaseException):
        signal.raise_signal(signal.SIGINT)
    assert signal.signal(signal.SIGINT, before) is signal.default_int_handler


def test_a_ray_that_times_out_costs_one_message_and_the_command_that_resumes(
    tmp_path, start, scratch
):
    starved = (
        "import ray._private.services as services\n"
        "def late(*_): raise Exception('The current node timed out during startup.')\n"
        "services.get_node = late\n"
    )
    command = [*GNNX[:2], starved + GNNX[2], "tune", "--space", "cpan.yaml", "--out", "out"]
    process = start(*command)
    said = process.communicate(timeout=120)[1]
    assert process.returncode == 1
    assert "Traceback" not in said
    assert "Failed: Ray did not start. The current node timed out" in said
    assert said.splitlines()[-1].strip() == "gnnx tune --space cpan.yaml --out out --resume"
    assert not list(scratch.glob("gnnx-*/session_*"))


def alive(processes):
    found = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            found += [process] if process.status() != psutil.STATUS_ZOMBIE else []
    return found


def test_a_search_survives_kill_9_of_a_worker_and_of_the_driver(
    tmp_path, start, scratch, gate, until, checkpointed
):
    command = [*GNNX, *tune_command(tmp_path, "sum", "held"), "--set=search.cpus=1", "--resume"]
    out, held = tmp_path / "out", gate(scratch)

    def kill(driver):
        descendants = psutil.Process(driver.pid).children(recursive=True)
        driver.kill()
        until(lambda: not alive(descendants) and not list(scratch.glob("gnnx-*")))
        assert "--resume" in driver.communicate()[1]

    process = start(*command)
    until(lambda: list(scratch.glob("gnnx-*/session_*/sockets/raylet")), process)
    kill(process)  # while Ray starts

    held.allow(1)
    process = start(*command, GNNX_CHECKPOINT_SECONDS="0")
    until(lambda: checkpointed(out / "checkpoints/0001") == 1 and len(held.begun) == 2, process)
    os.kill(held.begun[-1], signal.SIGKILL)
    held.allow(4)
    until(lambda: checkpointed(out / "checkpoints/0001") == 3 and len(held.begun) == 5, process)
    until(lambda: (tmp_path / "mlflow.db").exists() and query(tmp_path, "select 1 from params"))
    kept = (out / "trials/0000.json").read_bytes()
    kill(process)
    assert not query(tmp_path, "select name from runs where status = 'RUNNING'")

    held.allow()
    process = start(*command)
    _, errors = process.communicate(timeout=600)
    assert process.returncode == 0, errors
    assert len(held.begun) == 3 * 2 + 2  # each kill cost the epoch that was under way
    assert (out / "trials/0000.json").read_bytes() == kept
    rows = pl.read_parquet(out / "epochs.parquet").drop("trial")
    alone = [train(aggregator=name, progress=False, **SMALL).epochs for name in ("sum", "held")]
    assert rows.equals(pl.concat(alone).drop("trial"))
    assert query(tmp_path, "select status from runs") == [("FINISHED",)] * 3
    assert not (out / "checkpoints").exists()


FILLING = """
mkdir disk && mount -t tmpfs -o size=8k none disk || exit 99
"$@" --out disk/out
echo "status $?" && cp -r disk/out out
"""


def test_a_full_disk_stops_the_search_with_a_message_and_no_half_file(tmp_path, start, scratch):
    if not isolated():
        pytest.skip("needs namespaces")
    command = [*GNNX, *tune_command(tmp_path, "sum")[:-2], "--set=search.cpus=1"]
    process = start("unshare", "-m", "sh", "-c", FILLING, "sh", *command)
    output, errors = process.communicate(timeout=600)
    assert output == "status 1\n", errors
    *_, failure, advice = errors.splitlines()
    assert re.match("Failed: .*No space left on device", failure), errors
    assert advice.endswith("--out disk/out --resume")
    left = {path.name for path in (tmp_path / "out").rglob("*") if path.is_file()}
    assert left <= {".lock", "run.json", "0000.parquet"}
    assert not list(scratch.glob("gnnx-*"))


ON_GPUS = f"""
import json, pathlib
from gnnx.datasets import load_dataset
from gnnx.experiments import placement
from gnnx.experiments.runner import run_trials
from gnnx.experiments.trials import Trial

placement.cpu_count, placement.visible_gpus = lambda: 4, lambda: 2
outcomes, meeting = [], pathlib.Path("meeting")

def trials():
    for i in range(8):
        if i == 4:  # as a search that waits for all its earlier trials
            while len(outcomes) < 4:
                yield None
            meeting.rename("first")
            meeting.mkdir()
        yield Trial(i, {{"aggregator": "waits", "device": "cpu", **{SMALL}}})

run_trials(trials(), load_dataset("cardinality"), placement.place(4), outcomes.append)
print(json.dumps([[outcome.status, outcome.gpu] for outcome in outcomes]))
"""


def test_trials_run_two_to_a_card_on_every_logical_gpu_in_workers_that_last(tmp_path, start):
    output, errors = start(sys.executable, "-c", ON_GPUS, EXPECTED="4").communicate(timeout=600)
    assert output, errors
    assert sorted(json.loads(output)) == [["finished", card] for card in "00001111"]
    first, second = (
        {path.name: path.read_text() for path in (tmp_path / name).iterdir()}
        for name in ("first", "meeting")
    )
    assert sorted(first.values()) == list("0011")
    assert first == second
