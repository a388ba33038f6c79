"""`gnnx plugins`."""

from typing import TYPE_CHECKING

import typer

from gnnx.cli.conventions import Json, show, working

if TYPE_CHECKING:
    from rich.console import Console

app = typer.Typer(help="Aggregators, attentions and datasets.", no_args_is_help=True)


@app.command("list")
def list_plugins(as_json: Json = False) -> None:
    """List the installed plugins, and say why any of them cannot be loaded."""
    with working():
        from gnnx.core.registry import installed

        plugins = installed()

    def render(console: "Console") -> None:
        from rich.table import Table

        table = Table("Kind", "Name", "Distribution", "State", box=None)
        for kind, name, distribution, error in plugins:
            table.add_row(kind, name, distribution, error or "ok", style="red" if error else None)
        console.print(table)

    show(as_json, {"plugins": [plugin._asdict() for plugin in plugins]}, render)
