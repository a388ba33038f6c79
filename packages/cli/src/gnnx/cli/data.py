"""`gnnx data`."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gnnx.cli import frameworks
from gnnx.cli.conventions import Json, show, working

if TYPE_CHECKING:
    from rich.console import Console

app = typer.Typer(help="Describe, generate and label datasets.", no_args_is_help=True)

_TITLES = {
    "p": "P (all neighbours alike)",
    "wl_accuracy": "1-WL bound on accuracy",
    "wl_accuracy_by_layers": "  with 0, 1, ... layers",
}


@app.command()
def info(
    dataset: Annotated[str, typer.Argument(metavar="DATASET", help="A name, a folder or a zip.")],
    as_json: Json = False,
) -> None:
    """Describe a dataset, and how far its graphs can be told apart."""
    with working():
        from gnnx.datasets import describe, load_dataset

        figures = describe(load_dataset(dataset, solve=False))

    def render(console: "Console") -> None:
        from rich.table import Table

        table = Table.grid(padding=(0, 2))
        for key, value in figures.items():
            if key != "notes":
                title = _TITLES.get(key, key.replace("_", " ").capitalize())
                table.add_row(title, _written(value))
        console.print(table)
        for note in figures.get("notes", ()):
            console.print(f"Note: {note}", soft_wrap=True)

    show(as_json, figures, render)


app.command()(frameworks.generate)
app.command()(frameworks.label)


def _written(value: Any) -> str:
    match value:
        case Mapping():
            return ", ".join(f"{key}: {_written(item)}" for key, item in value.items()) or "none"
        case list() | tuple():
            return ", ".join(map(_written, value)) or "none"
        case None:
            return "none"
        case bool():
            return "yes" if value else "no"
        case int():
            return f"{value:,}"
        case float():
            return f"{value:,.4g}" if abs(value) < 1000 else f"{value:,.0f}"
    return str(value)
