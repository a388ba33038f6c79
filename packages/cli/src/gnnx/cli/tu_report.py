"""The TU suite in the terminal."""

import shlex

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from gnnx.experiments.reports.tu import tu_tables
from gnnx.experiments.tu import SuiteResult


def render(console: Console, result: SuiteResult) -> None:
    """The nested table comes last, so that it is what stays on the screen."""
    for table in reversed([table for table in tu_tables(result.to_json()) if not table.folded]):
        grid = Table(box=box.HORIZONTALS, pad_edge=False, collapse_padding=True)
        for header in table.columns:
            grid.add_column(Text(header), overflow="fold")
        for row in table.rows:
            grid.add_row(*(Text(text, "bold" if text.endswith("*") else "") for text in row))
        console.print(f"\n{table.title}", style="bold", soft_wrap=True)
        console.print(grid)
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
