"""Running trials on a local Ray."""

import time
from collections.abc import Callable, Iterable
from pathlib import Path

from gnnx.core.data import Dataset
from gnnx.experiments.placement import Placement
from gnnx.experiments.ray_session import local_ray
from gnnx.experiments.trials import Outcome, Trial

SECONDS_TO_PRELOAD = 30
SECONDS_FOR_STRAGGLERS = 2


def run_trials(
    trials: Iterable[Trial | None],
    dataset: Dataset,
    placement: Placement,
    on_outcome: Callable[[Outcome], None],
    on_progress: Callable[[Trial, int], None] = lambda trial, epochs: None,
    warm_up: Callable[[], None] = lambda: None,
) -> None:
    """Start Ray, run the trials through Ray Tune, and stop Ray, on Ctrl-C too.

    trials: Read as workers become free. `None` means that the next one waits for an outcome.
    on_progress: Told how many epochs a trial has trained, over all its folds, from 0 on.
    warm_up: Called while the workers start.
    """
    threads = str(placement.threads)
    environment = {
        "OMP_NUM_THREADS": threads,
        "NUMBA_NUM_THREADS": threads,
        "OPENBLAS_NUM_THREADS": threads,
        "TUNE_MAX_PENDING_TRIALS_PG": str(placement.workers),
    }
    preload = ["gnnx.experiments.preload"]
    with local_ray(placement.workers, placement.gpus, preload, environment) as scratch:
        from gnnx.experiments.dispatch import dispatch

        warm_up()
        _await_workers(scratch, placement.workers)
        dispatch(iter(trials), dataset, placement, on_outcome, on_progress, scratch)


def _await_workers(scratch: Path, workers: int) -> None:
    """Asked for a worker too soon, Ray starts another beside the one that is still importing."""
    deadline = time.monotonic() + SECONDS_TO_PRELOAD
    while (ready := len(list(scratch.glob("*.ready")))) < workers and time.monotonic() < deadline:
        if ready:  # the rest are close behind, or Ray has not started them
            deadline = min(deadline, time.monotonic() + SECONDS_FOR_STRAGGLERS)
        time.sleep(0.02)
