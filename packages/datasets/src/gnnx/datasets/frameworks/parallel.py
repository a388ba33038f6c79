"""Work spread over the cores, with progress on stderr."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from time import monotonic
from typing import TypeVar

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

Item = TypeVar("Item")
Result = TypeVar("Result")

# Worker processes take about this many seconds to start, so shorter work is done in this one.
PATIENCE = 1.5
SECONDS_BETWEEN_LINES = 15


def in_parallel(work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """The results in the order of the items."""
    start = monotonic()
    for done, item in enumerate(items):
        spent, left = monotonic() - start, len(items) - done
        if left > 1 and spent > PATIENCE / 5 and spent / max(done, 1) * left > 2 * PATIENCE:
            from joblib import Parallel, delayed

            # With memory-mapped arguments, joblib prints tracebacks as it cleans up.
            workers = Parallel(-1, return_as="generator", max_nbytes=None)
            yield from workers(map(delayed(work), items[done:]))
            return
        yield work(item)


def counted(results: Iterable[Result], title: str, total: int) -> Iterator[Result]:
    with progress(title, total) as advance:
        for result in results:
            advance()
            yield result


@contextmanager
def progress(title: str, total: int) -> Iterator[Callable[[], None]]:
    """A bar, or where stderr is no terminal a line now and then."""
    console = Console(stderr=True)
    with Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=not console.is_terminal,
    ) as bar:
        task = bar.add_task(title, total=total)
        next_line = monotonic() + SECONDS_BETWEEN_LINES

        def advance() -> None:
            nonlocal next_line
            bar.advance(task)
            if not console.is_terminal and monotonic() > next_line:
                next_line = monotonic() + SECONDS_BETWEEN_LINES
                console.out(f"{title}: {bar.tasks[0].completed:,} of {total:,}", highlight=False)

        yield advance
