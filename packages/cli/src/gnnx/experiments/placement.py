"""How trials share the machine. A request that it cannot meet is refused before Ray starts."""

from dataclasses import dataclass
from math import ceil, floor

from loky import cpu_count

from gnnx.core.errors import InputError

MOST_TRIALS_PER_GPU = 4


@dataclass(frozen=True)
class Placement:
    """What Ray is given, and each worker's share.

    workers: How many train at once.
    parts: Among how many workers each trial's folds are divided.
    """

    cpus: int
    gpus: int
    threads: int
    gpus_per_trial: float
    workers: int
    parts: int


def visible_gpus() -> int:
    import torch

    return torch.cuda.device_count()


def place(
    trials: int,
    folds: int = 1,
    *,
    device: str = "auto",
    threads: int | None = None,
    cpus: int | None = None,
    gpus: int | None = None,
    gpus_per_trial: float | None = None,
) -> Placement:
    """Keep every core and GPU busy with that many trials that may run at once.

    Spare cores go to folds first and to threads last, since folds scale better, and their
    numbers do not depend on how they are divided.
    """
    cpus = _granted("search.cpus", cpus, cpu_count(), "core")
    _granted("threads", threads, cpus, "core")
    gpus = _granted("search.gpus", gpus, visible_gpus(), "GPU")
    _granted("search.gpus_per_trial", gpus_per_trial, gpus, "GPU")
    if gpus_per_trial is not None and gpus_per_trial > 1:
        raise InputError(f"search.gpus_per_trial={gpus_per_trial:g}: a trial uses one GPU at most.")
    if device == "cpu" or gpus_per_trial == 0:
        gpus = 0
    if device == "cuda" and not gpus:
        raise InputError("device=cuda needs a GPU, and this search has none. Set device=cpu.")

    slots = cpus // (threads or 1)
    if gpus:
        parts = min(folds, ceil(gpus / trials))
        workers = min(slots, trials * parts)
        # Ray fills one card before the next, so too small a share would leave cards idle.
        per_card = min(MOST_TRIALS_PER_GPU, max(1, workers // gpus))
        share = gpus_per_trial or floor(1e4 / per_card) / 1e4
        workers = min(workers, gpus * floor(1 / share))
        return Placement(cpus, gpus, threads or 1, share, workers, parts)
    parts = min(folds, ceil(slots / trials))
    workers = min(slots, trials * parts)
    return Placement(cpus, 0, threads or cpus // workers, 0.0, workers, parts)


def _granted(key: str, asked: float | None, available: int, unit: str) -> int:
    if asked is None:
        return available
    if asked > available:
        plural = "" if available == 1 else "s"
        raise InputError(f"{key}={asked:g} asks for more than the {available} {unit}{plural} here.")
    return int(asked)
