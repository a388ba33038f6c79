"""Independent pieces of work on several cores. The kernels release the interpreter's lock."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

from gnnx.core.hardware import one_quiet_thread

Map = Callable[[Callable[[Any], Any], Sequence[Any]], list[Any]]


def in_order(work: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
    return list(map(work, items))


@contextmanager
def side_by_side(threads: int) -> Iterator[Map]:
    """Yield a `map` whose results do not depend on the number of threads."""
    with one_quiet_thread():
        if threads == 1:
            yield in_order
            return
        pool = ThreadPoolExecutor(threads)
        try:
            yield lambda work, items: list(pool.map(work, items))
        finally:
            pool.shutdown(cancel_futures=True)
