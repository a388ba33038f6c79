"""Which device and how many cores a run gets, and the state that they train in."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from loky import cpu_count

from gnnx.core.errors import InputError
from gnnx.core.run import Run


def device_of(run: Run) -> str:
    if run.device != "cpu" and torch.cuda.is_available():
        return "cuda"
    if run.device == "cuda":
        raise InputError("device=cuda, but torch finds no GPU on this machine.")
    return "cpu"


def cores_of(run: Run) -> int:
    return run.threads or int(cpu_count())


@contextmanager
def one_quiet_thread() -> Iterator[None]:
    """Train on one thread, without denormals, and leave the caller's random state as it was."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)  # decayed weights reach that range, where arithmetic crawls
    # Freeing one large block raises glibc's thresholds. Otherwise it hands each step's memory back
    # to the system, and the next step pays a page fault for every 4 kB of it.
    np.empty(31 * 2**20, np.uint8)
    try:
        with torch.random.fork_rng(devices=[]), torch.enable_grad():
            yield
    finally:
        torch.set_flush_denormal(False)
        torch.set_num_threads(threads)
