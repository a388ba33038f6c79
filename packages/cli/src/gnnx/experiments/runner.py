"""Running trials on a private Ray, or on a cluster."""

import time
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, suppress
from pathlib import Path

from gnnx.core.data import Dataset
from gnnx.core.jobs import Job
from gnnx.experiments.cluster import joined_ray
from gnnx.experiments.placement import Placement
from gnnx.experiments.plugin_options import Named
from gnnx.experiments.ray_session import local_ray
from gnnx.experiments.survey import check_workers
from gnnx.experiments.trials import Outcome, Trial

SECONDS_TO_PRELOAD = 30
SECONDS_FOR_STRAGGLERS = 2


def run_trials(
    trials: Iterable[Trial | None],
    dataset: Dataset,
    placement: Placement,
    on_outcome: Callable[[Outcome], None],
    on_progress: Callable[[Trial, int], None] = lambda trial, epochs: None,
    examples: Iterable[Job] = (),
    plugins: Iterable[Named] = (),
) -> None:
    """Start or join Ray, run the trials through Ray Tune, and leave Ray, on Ctrl-C too.

    trials: Read as workers become free. `None` means that the next one waits for an outcome.
    on_progress: Told how many epochs a trial has trained, over all its folds, from 0 on.
    examples: Their kernels are compiled while a private Ray starts, once for all its workers.
    plugins: All that the trials use. A cluster's workers are checked for them first.
    """
    with _session(placement) as scratch:
        from gnnx.experiments.dispatch import dispatch
        from gnnx.experiments.relay import Relay

        relay = Relay(iter(trials), placement, on_outcome, on_progress)
        if placement.address:
            check_workers(plugins, gpus=placement.gpus > 0)
        else:
            for job in examples:
                with suppress(Exception):  # its trial will fail too, and say why
                    job.compile()
            _await_workers(scratch, placement.workers)
        dispatch(relay, dataset, placement, scratch)


def _session(placement: Placement) -> AbstractContextManager[Path]:
    environment = {"TUNE_MAX_PENDING_TRIALS_PG": str(placement.workers)}
    if placement.address:
        return joined_ray(placement.address, environment)
    for library in ("OMP", "NUMBA", "OPENBLAS"):
        environment[f"{library}_NUM_THREADS"] = str(placement.threads)
    return local_ray(placement.workers, placement.gpus, ["gnnx.experiments.preload"], environment)


def _await_workers(scratch: Path, workers: int) -> None:
    """Asked for a worker too soon, Ray starts another beside the one that is still importing."""
    deadline = time.monotonic() + SECONDS_TO_PRELOAD
    while (ready := len(list(scratch.glob("*.ready")))) < workers and time.monotonic() < deadline:
        if ready:  # the rest are close behind, or Ray has not started them
            deadline = min(deadline, time.monotonic() + SECONDS_FOR_STRAGGLERS)
        time.sleep(0.02)
