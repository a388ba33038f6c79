"""Which device and how many cores a run gets, and the state that they train in."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import torch
from loky import cpu_count

from gnnx.core.errors import InputError
from gnnx.core.run import Run

_M_TRIM_THRESHOLD, _M_TOP_PAD, _M_MMAP_THRESHOLD, _M_MMAP_MAX = -1, -2, -3, -4
_KEPT = 256 << 20
_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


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
    _reuse_freed_memory()
    try:
        with torch.random.fork_rng(devices=[]), torch.enable_grad():
            yield
    finally:
        torch.set_flush_denormal(False)
        torch.set_num_threads(threads)


@contextmanager
def memory_kept() -> Iterator[None]:
    """Keep all freed memory until the end, for steps whose matrices may be of any size."""
    # Threads other than the main one have heaps of 64 MB, which only a pad of that size keeps.
    _tune_malloc({_M_TRIM_THRESHOLD: -1, _M_TOP_PAD: 64 << 20, _M_MMAP_MAX: 0})
    try:
        yield
    finally:
        _tune_malloc({_M_TRIM_THRESHOLD: _KEPT, _M_TOP_PAD: 128 << 10, _M_MMAP_MAX: 65536})
        if _GLIBC:
            _GLIBC.malloc_trim(ctypes.c_size_t(_KEPT))


@cache
def _reuse_freed_memory() -> None:
    """By default glibc returns each step's matrices to the system, and a third of the time then
    goes into page faults. This lets it keep some freed memory, for the whole process.
    """
    _tune_malloc({_M_TRIM_THRESHOLD: _KEPT, _M_MMAP_THRESHOLD: 32 << 20})


def _tune_malloc(settings: dict[int, int]) -> None:
    if _GLIBC:
        for setting, value in settings.items():
            _GLIBC.mallopt(setting, value)
