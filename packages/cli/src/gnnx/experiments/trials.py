"""A trial: one set of settings trained on some folds, and what came of it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from time import perf_counter
from typing import Any, Literal

from gnnx.core.data import Dataset
from gnnx.core.errors import InputError, TrainingError
from gnnx.core.jobs import Epoch, plan

Status = Literal["finished", "stopped", "failed"]


@dataclass(frozen=True)
class Trial:
    """The work that one Ray trial is given.

    folds: Positions in the job's folds.
    cutoffs: For some epochs, the validation score that the trial must have reached to go on.
    models: Where the fold models are saved, as an absolute path.
    """

    number: int
    settings: Mapping[str, Any]
    folds: tuple[int, ...] = (0,)
    cutoffs: Mapping[int, float] = field(default_factory=dict)
    models: Path | None = None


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


def run_trial(trial: Trial, dataset: Dataset, on_epoch: Callable[[Epoch], None]) -> Outcome:
    """Train in this process. Whatever goes wrong becomes the outcome's error."""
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
        rows = job.train([job.folds[i] for i in trial.folds], watch, trial.models)
        return Outcome(trial, "finished", rows, seconds=perf_counter() - started)
    except _MissedCutoffError:
        return Outcome(trial, "stopped", seen, seconds=perf_counter() - started)
    except Exception as error:
        expected = isinstance(error, InputError | TrainingError)
        cause = str(error) if expected else f"{type(error).__name__}: {error}"
        return Outcome(trial, "failed", error=cause, seconds=perf_counter() - started)


def joined(trial: Trial, parts: Sequence[Outcome]) -> Outcome:
    """The outcome of a trial whose folds were trained by several workers."""
    ordered = sorted(parts, key=lambda part: part.trial.folds)
    seconds = sum(part.seconds for part in ordered)
    for part in ordered:
        if part.status == "failed":
            return Outcome(trial, "failed", error=part.error, seconds=seconds, gpu=part.gpu)
    rows = [row for part in ordered for row in part.rows]
    return Outcome(trial, ordered[0].status, rows, seconds=seconds, gpu=ordered[0].gpu)
