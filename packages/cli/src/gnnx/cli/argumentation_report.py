"""The argumentation suite in the terminal."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import polars as pl
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from gnnx.cli.figures import counted, score
from gnnx.experiments.argumentation import SuiteResult
from gnnx.experiments.argumentation.solver_rows import AUTO, NEURAL

Cell = Mapping[str, Any]
MOST_FAMILIES = 30


def render(console: Console, result: SuiteResult) -> None:
    """The details come first, so that the main table is what stays on the screen."""

    def section(title: str, table: Table) -> None:
        console.print(f"\n{title}", style="bold", soft_wrap=True)
        console.print(table)

    for column in result.columns:
        # Files are uneven: a few large ones can make up most of a pooled figure.
        from_files = column.papers_set in (None, "iccma17")
        if from_files and 1 < len(set(column.data.families)) <= MOST_FAMILIES:
            families = result.families.filter(dataset=column.name)
            section(f"{column.name}: MCC by family", _grid(families, "family", "model", _plain))
    section("Mean time for one framework, on one thread", _by_set(result.times, _time))
    section("Accuracy / frameworks without an error", _by_set(result.results, _shares))
    section(f"Pooled MCC on {result.task}", _by_set(result.results, _headline))
    for line in _legend(result):
        console.print(line, soft_wrap=True)
    for name, cause in result.failed.items():
        console.print(f"Failed:   {name}: {cause}", style="red", soft_wrap=True)


def _by_set(cells: pl.DataFrame, written: Callable[[Cell], Text | str]) -> Table:
    return _grid(cells, "model", "dataset", written)


def _grid(
    cells: pl.DataFrame, down: str, across: str, written: Callable[[Cell], Text | str]
) -> Table:
    headers = cells[across].unique(maintain_order=True).to_list()
    table = Table(box=box.HORIZONTALS, pad_edge=False, collapse_padding=True)
    for header in (down.capitalize(), *headers):
        table.add_column(Text(header), overflow="fold")
    for (name,), row in cells.group_by(down, maintain_order=True):
        texts = {cell[across]: written(cell) for cell in row.iter_rows(named=True)}
        if down == "model" and name == NEURAL:
            table.add_section()
        table.add_row(Text(name), *(texts[header] for header in headers))
    return table


def _headline(cell: Cell) -> Text:
    text = Text(score("mcc", cell["mcc"], cell["mcc_std"]))
    text.stylize("bold")
    if cell["mcc_low"] is not None:
        if cell["gain_low"] > 0:
            text.append(" ▲", "green")
        elif cell["gain_high"] < 0:
            text.append(" ▼", "red")
    if cell["paper_mcc"] is not None:
        text.append(f" ({cell['paper_mcc']:.2f})", "cyan")
    if cell["mcc_low"] is not None:
        text.append(f"\n[{cell['mcc_low']:.3f}, {cell['mcc_high']:.3f}]", "dim")
    if cell["model"] == AUTO:
        # Rounded down, so that 100% means all.
        text.append(f"\n{int(1000 * cell['proven_share']) / 1000:.1%} proven")
    return text


def _plain(cell: Cell) -> str:
    return score("mcc", cell["mcc"])


def _shares(cell: Cell) -> str:
    return f"{cell['accuracy']:.1%} / {cell['flawless']:.0%}"


def _time(cell: Cell) -> str:
    milliseconds = 1e3 * cell["mean_seconds"]
    text = f"{milliseconds:,.0f} ms" if milliseconds >= 10 else f"{milliseconds:.2g} ms"
    if cell["timed_out"]:
        return f"> {text}\n{cell['timed_out']} of {cell['frameworks']} timed out"
    return text


def _legend(result: SuiteResult) -> Iterator[str]:
    yield "[ ] 95% bootstrap interval over frameworks. ▲ ▼ above or below grounded, by that test."
    if result.results["paper_mcc"].count():
        yield "( ) Quoted from Craandijk and Bex (2024), who used their own sets."
    if result.results["mcc_std"].count():
        yield "±   Standard deviation over seeds."
    if result.solver:
        yield result.solver.description()
    yield ""
    trained: dict[str, list[str]] = {}
    for row in result.rows:
        run = row.run
        how = (
            f"budget {run.budget} ({counted(run.epochs, 'epoch')} on {run.dataset}, width "
            f"{run.hidden}, {counted(run.steps, 'step')}), {counted(len(row.models), 'seed')}"
        )
        trained.setdefault(how, []).append(row.name)
    for how, names in trained.items():
        yield f"Trained:  {', '.join(names)} at {how}"
    for column in result.columns:
        sample = f", {column.sample}" if column.sample else ""
        yield f"Scored:   {column.name}, {len(column.data):,} of {column.total:,}{sample}"
    for note in result.notes:
        yield f"Note:     {note}"
    yield f"Results:  {result.out} (CSV, JSON, and plots by family, size and step)"
    yield f"MLflow:   {result.tracking_ui}"
