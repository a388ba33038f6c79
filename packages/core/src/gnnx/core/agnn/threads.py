"""Independent pieces of work on several cores. The kernels release the interpreter's lock."""

import ctypes
import platform
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

from gnnx.core.hardware import one_quiet_thread

Map = Callable[[Callable[[Any], Any], Sequence[Any]], list[Any]]

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def in_order(work: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
    return list(map(work, items))


@contextmanager
def side_by_side(threads: int) -> Iterator[Map]:
    """Yield a `map` whose results do not depend on the number of threads."""
    _reuse_freed_memory()
    with one_quiet_thread():
        if threads == 1:
            yield in_order
            return
        pool = ThreadPoolExecutor(threads)
        try:
            yield lambda work, items: list(pool.map(work, items))
        finally:
            pool.shutdown(cancel_futures=True)


def _reuse_freed_memory() -> None:
    """By default glibc returns each step's matrices to the system, and a third of the time then
    goes into page faults. This lets it keep up to 256 MB of freed memory, for the whole process.
    """
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_TRIM_THRESHOLD, 256 << 20)
        libc.mallopt(_M_MMAP_THRESHOLD, 32 << 20)
