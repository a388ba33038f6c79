import json
import time
from contextlib import contextmanager
from dataclasses import replace
from types import SimpleNamespace

import pytest
from safetensors import safe_open

from gnnx.core import registry
from gnnx.datasets import load_dataset
from gnnx.experiments import tuning
from gnnx.experiments.trials import run_trial

PLUGINS = '''
import os, pathlib, sys, tempfile, time
from gnnx.core import registry

Sum = registry.load("aggregator", "sum")

def in_worker():
    return sys.argv[0].endswith("default_worker.py")

class Raises(Sum):
    def forward(self, hood):
        raise RuntimeError("no [bold]luck[/]")

class Diverges(Sum):
    def forward(self, hood):
        return hood.sum() * float("nan")

class Swells(Sum):
    def forward(self, hood):
        return hood.sum().new_empty(2**50)

class Held(Sum):
    """A worker adds its process to the file `epochs` before each, and does only `allowed` many."""

    def __init__(self, width, context):
        from gnnx.core.cpan.learners import TracedLearner

        super().__init__(width, context)
        if in_worker() and TracedLearner.train.__name__ == "train":
            TracedLearner.train = held(TracedLearner.train)

def held(train):
    epochs, allowed = (pathlib.Path(tempfile.gettempdir(), name) for name in ("epochs", "allowed"))

    def wait_and_train(*arguments):
        with epochs.open("a") as file:
            print(os.getpid(), file=file)
        while len(epochs.read_text().split()) > int(allowed.read_text() or 0):
            time.sleep(0.05)
        return train(*arguments)

    return wait_and_train

class Dies(Sum):
    def forward(self, hood):
        if in_worker():
            os._exit(9)
        return hood.sum()

class Waits(Sum):
    """In a worker it signs in at $MEETING, and goes on once $EXPECTED files lie there."""

    def __init__(self, width, context):
        super().__init__(width, context)
        if in_worker():
            meeting = pathlib.Path(os.environ["MEETING"])
            (meeting / str(os.getpid())).write_text(os.environ.get("CUDA_VISIBLE_DEVICES", ""))
            while len(list(meeting.iterdir())) < int(os.environ["EXPECTED"]):
                time.sleep(0.05)
'''


@pytest.fixture
def plugins(tmp_path, monkeypatch):
    """A folder that installs aggregators which misbehave."""
    folder = tmp_path / "site"
    (folder / "awkward-1.dist-info").mkdir(parents=True)
    (folder / "awkward.py").write_text(PLUGINS)
    (folder / "awkward-1.dist-info/METADATA").write_text("Name: awkward\nVersion: 1\n")
    names = ("Raises", "Diverges", "Swells", "Held", "Dies", "Waits")
    points = [f"{name.lower()} = awkward:{name}" for name in names]
    (folder / "awkward-1.dist-info/entry_points.txt").write_text(
        "\n".join(["[gnnx.aggregators]", *points])
    )
    monkeypatch.syspath_prepend(folder)
    registry._entry_points.cache_clear()
    yield folder
    registry._entry_points.cache_clear()


class Gate:
    """The test's side of the plugin `held`, for the workers whose temporary folder this is."""

    def __init__(self, folder):
        self.folder = folder
        (folder / "epochs").write_text("")
        self.allow(0)

    def allow(self, epochs=10**9):
        (self.folder / "allowed").write_text(str(epochs))

    @property
    def begun(self):
        """For each epoch that was begun, its process."""
        return [int(pid) for pid in (self.folder / "epochs").read_text().split()]


@pytest.fixture(scope="session")
def gate():
    return Gate


@pytest.fixture(scope="session")
def until():
    """`until(condition, process)` waits for the condition, and fails if the process ends first."""

    def wait(condition, process=None):
        deadline = time.monotonic() + 300
        while not condition():
            assert process is None or process.poll() is None, process.communicate()
            assert time.monotonic() < deadline
            time.sleep(0.05)

    return wait


@pytest.fixture(scope="session")
def checkpointed():
    """How many epochs the checkpoints below a folder hold."""

    def count(folder):
        total = 0
        for path in folder.rglob("checkpoint.safetensors"):
            with safe_open(path, "np") as file:
                total += len(json.loads(file.metadata()["rows"]))
        return total

    return count


@pytest.fixture(scope="session")
def trees():
    dataset = load_dataset("cardinality")
    return replace(dataset, defaults={**dataset.defaults, "epochs": 2, "layers": 2, "folds": 3})


@pytest.fixture
def inline(monkeypatch, tmp_path):
    """Searches run in this process, without Ray or MLflow. `at_once` trials end in reverse."""
    state = SimpleNamespace(at_once=1, interrupt_after=None, ran=[], entries=[])

    def run_trials(trials, dataset, placement, on_outcome, on_progress, *_):
        running = []

        def end_one():
            if len(state.ran) == state.interrupt_after:
                raise KeyboardInterrupt
            trial = running.pop()
            state.ran.append(trial.number)
            on_progress(trial, 0)
            on_outcome(run_trial(trial, dataset, lambda row: None))

        for trial in trials:
            running += [trial] if trial else []
            if trial is None or len(running) == state.at_once:
                end_one()
        while running:
            end_one()

    @contextmanager
    def tracking():
        yield SimpleNamespace(
            uri="none", ui="none", error=None, log=lambda _, entry: state.entries.append(entry)
        )

    monkeypatch.setattr(tuning, "run_trials", run_trials)
    monkeypatch.setattr(tuning, "tracking", tracking)
    monkeypatch.chdir(tmp_path)
    return state
