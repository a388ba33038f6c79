"""The TU suite in the terminal."""

import shlex
from collections.abc import Iterator, Mapping, Sequence

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from gnnx.experiments.reports.tu import tu_tables
from gnnx.experiments.tu import SuiteResult


def render(console: Console, result: SuiteResult) -> None:
    """The nested table comes last, so that it is what stays on the screen."""
    for table in reversed([table for table in tu_tables(result.to_json()) if not table.folded]):
        console.print(f"\n{table.title}", style="bold", soft_wrap=True)
        for headers in _blocks(table.columns, console.width):
            console.print(_grid({header: table.columns[header] for header in headers}))
        console.print(table.caption, style="dim")
    console.print()
    for note in result.notes:
        console.print(f"Note:     {note}", soft_wrap=True)
    for line in (
        f"Results:  {result.out} (tables/ has LaTeX, Markdown and CSV, and plots/ has Figure 1)",
        f"Report:   gnnx report {shlex.quote(str(result.out))}",
        f"MLflow:   {result.tracking_ui}",
    ):
        console.print(line, soft_wrap=True)
    for name, cause in result.failed.items():
        console.print(f"Failed:   {name}: {cause}", style="red", soft_wrap=True)


def _blocks(columns: Mapping[str, Sequence[str]], width: int) -> Iterator[list[str]]:
    """As many headers as fit side by side, so that no figure is broken. The first is repeated."""
    widths = {header: 2 + max(map(cell_len, (header, *columns[header]))) for header in columns}
    first, *others = columns
    block = [first]
    for header in others:
        if len(block) > 1 and sum(widths[each] for each in (*block, header)) > width:
            yield block
            block = [first]
        block.append(header)
    yield block


def _grid(columns: Mapping[str, Sequence[str]]) -> Table:
    grid = Table(box=box.HORIZONTALS, pad_edge=False, collapse_padding=True)
    for header in columns:
        grid.add_column(Text(header), overflow="fold")
    for row in zip(*columns.values(), strict=True):
        grid.add_row(*(Text(text, "bold" if text.endswith("*") else "") for text in row))
    return grid
