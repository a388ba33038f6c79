"""How trials share a machine or a cluster. A request that cannot be met is refused at once."""

from dataclasses import dataclass
from math import ceil, floor

from loky import cpu_count

from gnnx.core.errors import InputError
from gnnx.experiments.cluster import nodes_at

MOST_TRIALS_PER_GPU = 4


@dataclass(frozen=True)
class Placement:
    """What Ray is given, and each worker's share.

    workers: How many train at once.
    parts: Among how many workers each trial's folds are divided, at least.
    address: Of the cluster's head. Without one, a private Ray is started.
    """

    cpus: int
    gpus: int
    threads: int
    gpus_per_trial: float
    workers: int
    parts: int
    address: str | None = None

    def __str__(self) -> str:
        hardware = f"{self.gpus} GPU(s)" if self.gpus else f"{self.cpus} core(s)"
        return f"{hardware} of the cluster at {self.address}" if self.address else hardware

    def parts_of(self, followers: int | None) -> int:
        """The last trials are divided more and more finely, so that the workers end together.

        Not on GPUs, which gain more from stacking a trial's folds.
        """
        if followers is None or self.gpus or self.workers == 1:
            return self.parts
        return max(self.parts, 2 * self.workers // (followers + 1))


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
    address: str | None = None,
) -> Placement:
    """Keep every core and GPU busy with that many trials that may run at once.

    Spare cores go to folds first and to threads last, since folds scale better, and their
    numbers do not depend on how they are divided.
    """
    where = "in the cluster" if address else "here"
    machines = _machines(address)
    cpus = _granted("search.cpus", cpus, sum(cores for cores, _ in machines), "core", where)
    largest = min(cpus, max(cores for cores, _ in machines))
    _granted("threads", threads, largest, "core", "on one worker" if address else where)
    gpus = _granted("search.gpus", gpus, sum(cards for _, cards in machines), "GPU", where)
    _granted("search.gpus_per_trial", gpus_per_trial, gpus, "GPU", where)
    if gpus_per_trial is not None and gpus_per_trial > 1:
        raise InputError(f"search.gpus_per_trial={gpus_per_trial:g}: a trial uses one GPU at most.")
    if device == "cpu" or gpus_per_trial == 0:
        gpus = 0
    if device == "cuda" and not gpus:
        raise InputError("device=cuda needs a GPU, and this search has none. Set device=cpu.")

    def slots(threads: int, per_card: int | None = None) -> int:
        """A worker's cores and its card are on one machine."""
        each = (
            min(cores // threads, cards * per_card if per_card else cores)
            for cores, cards in machines
        )
        return min(cpus // threads, sum(each))

    if gpus:
        threads = threads or 1
        _granted("threads", threads, max(n for n, cards in machines if cards), "core", "by a GPU")
        parts = min(folds, ceil(gpus / trials))
        workers = min(slots(threads, MOST_TRIALS_PER_GPU), trials * parts)
        # Ray fills one card before the next, so too small a share would leave cards idle.
        per_card = min(MOST_TRIALS_PER_GPU, max(1, workers // gpus))
        share = gpus_per_trial or floor(1e4 / per_card) / 1e4
        workers = min(slots(threads, floor(1 / share)), trials * parts, gpus * floor(1 / share))
        return Placement(cpus, gpus, threads, share, workers, parts, address)
    parts = min(folds, ceil(slots(threads or 1) / trials))
    workers = min(slots(threads or 1), trials * parts)
    threads = threads or max(n for n in range(1, largest + 1) if slots(n) >= workers)
    return Placement(cpus, 0, threads, 0.0, workers, parts, address)


def _machines(address: str | None) -> list[tuple[int, int]]:
    """The cores and the GPUs of each machine that can train."""
    if not address:
        return [(cpu_count(), visible_gpus())]
    if machines := [(node.cpus, node.gpus) for node in nodes_at(address) if node.cpus]:
        return machines
    raise InputError(
        f"The cluster at {address} has no CPUs yet. "
        f"`gnnx cluster status --address {address} --workers 1 --timeout 600` waits for a worker."
    )


def _granted(key: str, asked: float | None, available: int, unit: str, where: str) -> int:
    if asked is None:
        return available
    if asked > available:
        counted = f"{available} {unit}{'' if available == 1 else 's'}"
        raise InputError(f"{key}={asked:g} asks for more than the {counted} {where}.")
    return int(asked)
