"""Sharing time among jobs, so that a hard one cannot starve the others."""

from collections.abc import Callable, Generator, Iterable, Iterator
from heapq import heappop, heappush
from time import perf_counter

TURN_SECONDS = 0.05
Job = Generator[None, None, None]


def take_turns(jobs: Iterable[Job], done: Callable[[], bool]) -> None:
    """Give each job a turn, then always the one that has had least time, until `done`.

    A job starts only when its turn comes, so that just the slow ones hold memory.
    """
    waiting: list[tuple[float, int, Job]] = []

    def next_up() -> Iterator[tuple[float, int, Job]]:
        yield from ((0.0, number, job) for number, job in enumerate(jobs))
        while waiting:
            yield heappop(waiting)

    try:
        for spent, number, job in next_up():
            start = perf_counter()
            for _ in job:
                if (taken := perf_counter() - start) >= TURN_SECONDS:
                    heappush(waiting, (spent + taken, number, job))
                    break
            if done():
                return
    finally:
        for *_, job in waiting:
            job.close()
