"""The expressivity suite in the terminal."""

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from gnnx.core.cpan.separation import CASES, DRAWS, pairs_of
from gnnx.experiments.expressivity import ExpressivityResult


def render(console: Console, result: ExpressivityResult) -> None:
    """The counterexamples come first, so that the main table is what stays on the screen."""
    failures = result.results.filter(separates=False)
    if len(failures):
        table = _table("Case", "Get the same result", "From")
        for case in CASES:
            groups = failures.filter(case=case).group_by("counterexample", maintain_order=True)
            for (pair,), rows in groups:
                table.add_row(case, pair, ", ".join(rows["aggregator"]))
        console.print("\nThe smallest counterexamples", style="bold")
        console.print(table)

    table = _table(
        "Aggregator", *(f"{case.capitalize()}\n{len(pairs_of(case))} pairs" for case in CASES)
    )
    for name in result.aggregators:
        cells = [
            Text(f"no ({lost})", "red") if lost else Text("yes", "green")
            for lost in result.results.filter(aggregator=name)["confused"]
        ]
        table.add_row(name, *(cells or [Text("failed", "red")]))
    console.print("\nDoes it tell every pair apart?", style="bold")
    console.print(table)
    for line in (
        "( ) The pairs that it confuses. The 1-WL test confuses none.",
        "{ } A neighbourhood, with its centre first. Numbers are features that lie on a line.",
        f"Budget:   {DRAWS} random draws of weights and features, attention {result.attention}",
        f"Results:  {result.out}",
    ):
        console.print(line, soft_wrap=True)
    for name, cause in result.failed.items():
        console.print(f"Failed:   {name}: {cause}", style="red", soft_wrap=True)


def _table(*headers: str) -> Table:
    table = Table(box=box.HORIZONTALS, pad_edge=False)
    for header in headers:
        table.add_column(header, overflow="fold")
    return table
