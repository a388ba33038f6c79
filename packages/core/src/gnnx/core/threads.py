"""Independent pieces of work on several cores. The kernels release the interpreter's lock.

Outside `side_by_side`, and in its helper threads, the work is done in order.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import pairwise
from typing import Any, NamedTuple, TypeVar

from gnnx.core.hardware import one_quiet_thread

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

_LEAST_PARTS = 8
"""For each thread of a pass. Fewer do not repay waking it, and moving their rows to its cache."""


class _Helpers(NamedTuple):
    pool: ThreadPoolExecutor
    size: int


_helpers: ContextVar[_Helpers | None] = ContextVar("helpers", default=None)


@contextmanager
def side_by_side(threads: int) -> Iterator[None]:
    """Let the functions below use that many threads, this one included."""
    with one_quiet_thread(), ThreadPoolExecutor(max(1, threads - 1)) as pool:
        token = _helpers.set(_Helpers(pool, threads - 1) if threads > 1 else None)
        try:
            yield
        finally:
            _helpers.reset(token)


def each(work: Callable[[Item], Outcome], items: Sequence[Item]) -> list[Outcome]:
    """Whichever thread is free takes the next item, so nothing waits for a busy core."""
    if not (helpers := _helpers.get()):
        return list(map(work, items))
    outcomes: list[Any] = [None] * len(items)
    left = enumerate(items)

    def drain() -> None:
        try:
            for i, item in left:
                outcomes[i] = work(item)
        finally:
            list(left)  # after an error or Ctrl-C, the others stop too

    called = [helpers.pool.submit(drain) for _ in range(min(helpers.size, len(items) - 1))]
    drain()
    for call in called:
        if not call.cancel():
            call.result()
    return outcomes


def ahead(work: Callable[[Item], Outcome], items: Sequence[Item]) -> Iterator[Outcome]:
    """One item after another, each while the caller uses the outcome before."""
    if not (helpers := _helpers.get()) or not items:
        yield from map(work, items)
        return
    outcome = work(items[0])
    for item in items[1:]:
        call = helpers.pool.submit(work, item)
        yield outcome
        outcome = call.result()
    yield outcome


def in_passes(kernel: Callable[..., None], passes: int, parts: int, *operands: Any) -> None:
    """Run `kernel(first, last, *operands)`, which does those of the tasks.

    They are the parts of each pass, which are independent and need all of the pass before, and
    then one more, which joins what they found.
    """
    tasks = passes * parts
    if parts < 2 * _LEAST_PARTS or not (helpers := _helpers.get()):
        kernel(0, tasks + 1, *operands)
        return
    threads = min(parts // _LEAST_PARTS, helpers.size + 1)
    cuts = [tasks * i // (passes * threads) for i in range(passes * threads + 1)]
    shares = list(pairwise(cuts))
    for first in range(0, len(shares), threads):
        each(lambda share: kernel(*share, *operands), shares[first : first + threads])
    kernel(tasks, tasks + 1, *operands)
