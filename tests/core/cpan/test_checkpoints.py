import os

import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file

from gnnx.core import checkpoints as checkpoints_module
from gnnx.core.checkpoints import CHECKPOINT, Checkpoints
from gnnx.core.cpan import job as job_module
from gnnx.core.cpan.learners import TracedLearner
from gnnx.core.cpan.stacked import StackedLearner
from gnnx.core.errors import InputError, TrainingError
from gnnx.core.jobs import plan
from gnnx.core.plugins import Aggregator
from gnnx.core.supplied import named


class Noisy(Aggregator):
    """It draws random numbers and cannot be stacked, so stacks of one share a generator."""

    def forward(self, hood):
        return torch.nn.functional.dropout(hood.sum(), 0.2, self.training)


def fit(job, stacked, models=None, checkpoints=None, stop_at=None):
    rows = []

    def report(row):
        rows.append(row)
        if (row.fold, row.epoch) == stop_at:
            raise KeyboardInterrupt

    if stacked:
        job.train_stacked(job.folds, report, models, "cpu", checkpoints)
    else:
        job.train(job.folds, report, models, checkpoints)
    return rows


def interrupt(job, stacked, folder, models=None, stop_at=(1, 2)):
    with pytest.raises(KeyboardInterrupt):
        fit(job, stacked, models, Checkpoints(folder, 0), stop_at)


@pytest.fixture
def epochs_trained(monkeypatch):
    calls = []
    for learner in TracedLearner, StackedLearner:

        def counted(self, batches, rates, train=learner.train):
            calls.extend(batches)
            return train(self, batches, rates)

        monkeypatch.setattr(learner, "train", counted)
    return calls


@pytest.mark.parametrize("stacked", [False, True])
@pytest.mark.parametrize("settings", [{}, {"protocol": "paper"}, {"aggregator": Noisy}], ids=str)
def test_a_resumed_run_equals_an_undisturbed_one_and_repeats_no_epoch(
    dataset, tmp_path, epochs_trained, stacked, settings
):
    job = plan({"epochs": 4, **{k: named(v) for k, v in settings.items()}}, dataset)
    expected = fit(job, stacked, tmp_path / "whole")
    epochs_trained.clear()
    interrupt(job, stacked, tmp_path / "state", tmp_path / "lost")
    assert fit(job, stacked, tmp_path / "cut", Checkpoints(tmp_path / "state")) == expected
    assert len(epochs_trained) == 3 * 4
    files = list((tmp_path / "whole").glob("*/model.*"))
    assert len(files) == 6
    for path in files:
        assert (tmp_path / "cut" / path.parent.name / path.name).read_bytes() == path.read_bytes()


def test_a_short_run_writes_nothing(dataset, tmp_path):
    job = plan({}, dataset)
    assert fit(job, False, None, Checkpoints(tmp_path / "state", 3600)) == fit(job, False)
    assert not list(tmp_path.iterdir())


def test_folds_that_ended_between_checkpoints_go_with_the_next(dataset, tmp_path, monkeypatch):
    job, seen = plan({}, dataset), []
    monkeypatch.setattr(checkpoints_module, "monotonic", lambda: len(seen))
    job.train(job.folds, seen.append, None, Checkpoints(tmp_path, 7))
    written = {path.parent.name: path for path in tmp_path.glob(f"*/{CHECKPOINT}")}
    assert written.keys() == {fold.name for fold in job.folds}
    assert "optimiser/steps" in load_file(written["repeat-0-fold-2"])
    assert fit(job, False, None, Checkpoints(tmp_path)) == seen


def test_a_foreign_or_damaged_checkpoint_is_passed_over_and_a_newer_one_refused(dataset, tmp_path):
    interrupt(plan({}, dataset), False, tmp_path)
    other = plan({"lr": 0.1}, dataset)
    assert fit(other, False, None, Checkpoints(tmp_path)) == fit(other, False)

    job, path = plan({}, dataset), tmp_path / "repeat-0-fold-1" / CHECKPOINT
    with safe_open(path, "pt") as file:
        about = {**file.metadata(), "format_version": "2"}
    save_file({name: x.clone() for name, x in load_file(path).items()}, path, about)
    with pytest.raises(InputError, match="checkpoint format 2"):
        fit(job, False, None, Checkpoints(tmp_path))
    path.write_bytes(path.read_bytes()[:100])
    assert fit(job, False, None, Checkpoints(tmp_path)) == fit(job, False)


@pytest.mark.parametrize("stacked", [False, True])
def test_a_checkpoint_that_does_not_fit_is_passed_over(dataset, tmp_path, stacked, misfit):
    job = plan({}, dataset)
    interrupt(job, stacked, tmp_path / "state", tmp_path / "lost")
    for path in tmp_path.rglob(CHECKPOINT):
        misfit(path)
    resumed = fit(job, stacked, tmp_path / "models", Checkpoints(tmp_path / "state"))
    assert resumed == fit(job, stacked)


MORTAL = """
import os, pathlib
from gnnx.core import Aggregator

class Mortal(Aggregator):
    def forward(self, hood):
        if os.getpid() != {parent} and any(pathlib.Path(__file__).parent.glob("*/*.safetensors")):
            os._exit(9)
        return hood.sum()
"""


def test_folds_in_processes_go_on_after_one_of_them_is_killed(dataset, tmp_path, monkeypatch):
    monkeypatch.setattr(job_module, "_WORTH_PROCESSES", 0)
    (tmp_path / "mortal.py").write_text(MORTAL.format(parent=os.getpid()))
    mortal = named(f"{tmp_path}/mortal.py:Mortal")
    job = plan({"threads": 2, "aggregator": mortal}, dataset)
    with pytest.raises(TrainingError, match="A process died"):
        job.train(job.folds, None, None, Checkpoints(tmp_path, 0))
    assert list(tmp_path.rglob(CHECKPOINT))
    alone = plan({"threads": 1, "aggregator": mortal}, dataset)
    assert fit(alone, False, None, Checkpoints(tmp_path)) == fit(alone, False)
