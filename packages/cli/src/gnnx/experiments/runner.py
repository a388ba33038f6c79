"""Running trials on a local Ray."""

from collections.abc import Callable, Iterable

from gnnx.core.data import Dataset
from gnnx.experiments.placement import Placement
from gnnx.experiments.ray_session import local_ray
from gnnx.experiments.trials import Outcome, Trial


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
    # CUDA must not be touched before Ray has told a worker which card is its own.
    preload = [] if placement.gpus else ["gnnx.experiments.worker"]
    cpus = placement.workers * placement.threads
    with local_ray(cpus, placement.gpus, preload, environment) as scratch:
        from gnnx.experiments.dispatch import dispatch

        warm_up()
        dispatch(iter(trials), dataset, placement, on_outcome, on_progress, scratch)
