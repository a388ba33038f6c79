"""`gnnx report`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gnnx.cli.conventions import Json, Out, show, working

if TYPE_CHECKING:
    from rich.console import Console


def report(
    folders: Annotated[
        list[Path], typer.Argument(metavar="DIR...", help="The folders of train, tune or eval.")
    ],
    out: Out = None,
    as_json: Json = False,
) -> None:
    """Write runs up in HTML, Markdown, LaTeX and CSV.

    Example: gnnx report runs/*
    """
    with working():
        from gnnx import experiments

        written = experiments.report(*folders, out=out)

    def render(console: "Console") -> None:
        lines = [f"Left out: {note}" for note in written.notes]
        lines.append(f"Page:     {written.page}")
        for title, paths in (("Tables:", written.tables), ("Plots:", written.plots)):
            if paths:
                kinds = ", ".join(dict.fromkeys(path.suffix for path in paths))
                lines.append(f"{title:<9} {paths[0].parent} ({kinds})")
        for line in lines:
            console.print(line, soft_wrap=True)

    show(as_json, written.to_json(), render)
