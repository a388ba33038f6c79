from contextlib import contextmanager
from dataclasses import replace
from types import SimpleNamespace

import pytest

from gnnx.core import registry
from gnnx.datasets import load_dataset
from gnnx.experiments import tuning
from gnnx.experiments.trials import run_trial

PLUGINS = '''
import os, pathlib, sys, time
from gnnx.core import registry

Sum = registry.load("aggregator", "sum")

def in_worker():
    return "gnnx.experiments.preload" in sys.modules

class Raises(Sum):
    def forward(self, hood):
        raise RuntimeError("no [bold]luck[/]")

class Diverges(Sum):
    def forward(self, hood):
        return hood.sum() * float("nan")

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
    points = [
        f"{name.lower()} = awkward:{name}" for name in ("Raises", "Diverges", "Dies", "Waits")
    ]
    (folder / "awkward-1.dist-info/entry_points.txt").write_text(
        "\n".join(["[gnnx.aggregators]", *points])
    )
    monkeypatch.syspath_prepend(folder)
    registry._entry_points.cache_clear()
    yield folder
    registry._entry_points.cache_clear()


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
