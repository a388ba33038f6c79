"""A trial: one set of settings trained on some folds, and what came of it."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from time import perf_counter
from typing import Any, Literal

from gnnx.core.checkpoints import Checkpoints
from gnnx.core.data import Dataset
from gnnx.core.errors import InputError, TrainingError
from gnnx.core.jobs import Epoch, plan

Status = Literal["finished", "stopped", "failed"]


@dataclass(frozen=True)
class Trial:
    """The work that one Ray trial is given.

    folds: Positions in the job's folds.
    cutoffs: For some epochs, the validation score that the trial must have reached to go on.
    models: Where the fold models are saved, as an absolute path on the driver.
    checkpoints: A folder there that is this trial's alone, from which it goes on if it was cut
        short. `run_trials` deletes it once the outcome has been taken, unless the trial failed.
    followers: How many trials come after it, if that is known.
    """

    number: int
    settings: Mapping[str, Any]
    folds: tuple[int, ...] = (0,)
    cutoffs: Mapping[int, float] = field(default_factory=dict)
    models: Path | None = None
    checkpoints: Path | None = None
    followers: int | None = None


@dataclass(frozen=True)
class Outcome:
    """A trial is `stopped` if it missed a cutoff. A `failed` one has an error and no rows."""

    trial: Trial
    status: Status
    rows: Sequence[Epoch] = ()
    error: str | None = None
    seconds: float = 0.0
    gpu: str | None = None


class _MissedCutoffError(Exception):
    pass


def run_trial(
    trial: Trial, dataset: Dataset, on_epoch: Callable[[Epoch], None], interval: float | None = None
) -> Outcome:
    """Train in this process. Whatever goes wrong becomes the outcome's error.

    interval: The seconds between checkpoints.
    """
    started = perf_counter()
    seen: list[Epoch] = []

    def watch(row: Epoch) -> None:
        seen.append(row)
        on_epoch(row)
        cutoff = trial.cutoffs.get(row.epoch)
        if cutoff is not None and max(past.validation_score for past in seen) < cutoff:
            raise _MissedCutoffError

    try:
        job = plan(trial.settings, dataset)
        checkpoints = Checkpoints(trial.checkpoints, interval) if trial.checkpoints else None
        rows = job.train([job.folds[i] for i in trial.folds], watch, trial.models, checkpoints)
        return Outcome(trial, "finished", rows, seconds=perf_counter() - started)
    except _MissedCutoffError:
        return Outcome(trial, "stopped", seen, seconds=perf_counter() - started)
    except (Exception, SystemExit) as error:
        return Outcome(trial, "failed", error=_cause(error), seconds=perf_counter() - started)


def _cause(error: BaseException) -> str:
    if isinstance(error, InputError | TrainingError):
        return str(error)
    return memory_shortage(error) or f"{type(error).__name__}: {error}"


def memory_shortage(error: BaseException) -> str | None:
    """A message, if that is what the error is. On a CPU torch raises a plain `RuntimeError`."""
    if isinstance(error, MemoryError) or re.search("out of memory|can't allocate", str(error)):
        return f"Out of memory. A smaller batch_size or hidden may help. {error}".strip()
    return None


def joined(trial: Trial, parts: Sequence[Outcome]) -> Outcome:
    """The outcome of a trial whose folds were trained by several workers."""
    ordered = sorted(parts, key=lambda part: part.trial.folds)
    seconds = sum(part.seconds for part in ordered)
    for part in ordered:
        if part.status == "failed":
            return Outcome(trial, "failed", error=part.error, seconds=seconds, gpu=part.gpu)
    rows = [row for part in ordered for row in part.rows]
    return Outcome(trial, ordered[0].status, rows, seconds=seconds, gpu=ordered[0].gpu)
