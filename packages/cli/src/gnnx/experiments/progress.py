"""Live progress on stderr. Where that is no terminal, a line now and then takes its place."""

from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic

from rich.console import Console
from rich.progress import (
    BarColumn,
    Progress,
    TaskID,
    TaskProgressColumn,
    TextColumn,
    TimeElapsedColumn,
    TimeRemainingColumn,
)

from gnnx.experiments.terminal import InertConsole

SECONDS_BETWEEN_LINES = 30
WIDTH_OF_FILES = 160


def plain_console(stderr: bool = False, quiet: bool = False) -> Console:
    console = InertConsole(stderr=stderr, quiet=quiet, markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = WIDTH_OF_FILES
    return console


class Display:
    """One bar for the whole work, and one for each named piece that is under way."""

    def __init__(self, bars: Progress, title: str, total: int, done: int) -> None:
        self._bars = bars
        self._whole = bars.add_task(title, total=total, completed=done, detail="")
        self._pieces: dict[str, tuple[TaskID, int]] = {}
        self._last_line = monotonic()

    def say(self, line: str, style: str | None = None) -> None:
        self._bars.console.print(line, style=style, soft_wrap=True)
        self._last_line = monotonic()

    def advance(self, steps: int, detail: str | None = None) -> None:
        self._bars.advance(self._whole, steps)
        if detail is not None:
            self._bars.update(self._whole, detail=detail)
        silent = monotonic() - self._last_line
        if silent > SECONDS_BETWEEN_LINES and not self._bars.console.is_terminal:
            task = self._bars.tasks[0]
            left = "" if task.time_remaining is None else f", {task.time_remaining:.0f} s left"
            self.say(f"{task.description}: {task.percentage:.0f}%{left}  {task.fields['detail']}")

    def piece(self, name: str, done: int, total: int) -> None:
        """Move a piece's bar to `done`, and the whole with it."""
        if name not in self._pieces:
            self._pieces[name] = self._bars.add_task(f"  {name}", total=total, detail=""), 0
        task, before = self._pieces[name]
        self._pieces[name] = task, done
        self._bars.update(task, completed=done)
        self.advance(done - before)

    def finish(self, name: str, total: int) -> None:
        self.piece(name, total, total)
        self._bars.remove_task(self._pieces.pop(name)[0])


@contextmanager
def displayed(title: str, total: int, done: int = 0, shown: bool = True) -> Iterator[Display]:
    console = plain_console(stderr=True, quiet=not shown)
    with Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(bar_width=20),
        TaskProgressColumn(),
        TimeElapsedColumn(),
        TimeRemainingColumn(),
        TextColumn("{task.fields[detail]}", markup=False),
        console=console,
        transient=True,
        refresh_per_second=4,
        speed_estimate_period=120,
        disable=not (shown and console.is_terminal),
    ) as bars:
        yield Display(bars, title, total, done)
