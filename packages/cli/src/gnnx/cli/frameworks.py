"""`gnnx data generate` and `gnnx data label`."""

import re
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gnnx.cli.conventions import Json, show, working
from gnnx.cli.figures import counted
from gnnx.core.errors import InputError, unknown

if TYPE_CHECKING:
    from rich.console import Console

Timeout = Annotated[
    float, typer.Option(min=0, metavar="SECONDS", help="The time to solve each framework.")
]


def generate(
    kind: Annotated[
        str,
        typer.Argument(
            metavar="KIND",
            help="A fixed set (pbbg-train, pbbg-val, pbbg-test, pbbg-scale), or a generator: kwt, "
            "pbbg, or one PBBG family (erdos-renyi, barabasi-albert, watts-strogatz, afgen, "
            "grounded, scc, stable).",
        ),
    ],
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="A new folder. Without it a fixed set is only cached."),
    ] = None,
    count: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Frameworks. [default: 1000]")
    ] = None,
    size: Annotated[
        str | None, typer.Option(metavar="N|MIN-MAX", help="Arguments in each. [default: 25]")
    ] = None,
    seed: Annotated[int | None, typer.Option(min=0, metavar="N", help="[default: 0]")] = None,
    extension: Annotated[
        str, typer.Option("--format", metavar="FORMAT", help="apx, tgf or af; add .gz to compress.")
    ] = "apx",
    timeout: Timeout = 10,
    as_json: Json = False,
) -> None:
    """Generate argumentation frameworks, labelled for all tasks.

    Example: gnnx data generate pbbg --count 200 --size 50 --out mine
    """
    with working():
        from gnnx.datasets.frameworks.writing import generate

        figures = generate(kind, out, count, _sizes(size), seed, extension, timeout)

    def render(console: "Console") -> None:
        console.print(
            f"{figures['name']}: {counted(figures['graphs'], 'framework')}, "
            f"{counted(figures['nodes'], 'argument')} and {counted(figures['edges'], 'attack')}, "
            f"in {out or 'the cache'}",
            soft_wrap=True,
        )
        for note in figures["notes"]:
            console.print(f"Note: {note}", soft_wrap=True)

    show(as_json, figures, render)


def label(
    path: Annotated[
        Path,
        typer.Argument(metavar="PATH", help="A framework's file, a folder of them, or iccma17."),
    ],
    tasks: Annotated[
        list[str] | None,
        typer.Option(
            "--task", metavar="TASK", help="Such as DS-PR. May be repeated. [default: all]"
        ),
    ] = None,
    timeout: Timeout = 10,
    as_json: Json = False,
) -> None:
    """Solve frameworks, and write NAME.labels.json beside each.

    Answers that a labels file already holds are kept, so a second run with a longer --timeout
    works only on what is still missing.
    """
    with working():
        from gnnx.argumentation import TASKS
        from gnnx.datasets.frameworks.writing import label_files

        wanted = {task.strip().upper() for task in tasks or TASKS}
        for task in wanted.difference(TASKS):
            raise unknown("task", task, TASKS)
        result = label_files(path, [task for task in TASKS if task in wanted], timeout)

    def render(console: "Console") -> None:
        console.print(
            f"{counted(result.frameworks, 'framework')}: {counted(result.written, 'labels file')} "
            f"written, {len(result.unsolved):,} not solved whole within {timeout:g} s."
        )
        for name, left in result.unsolved.items():
            console.print(f"  {name}: {', '.join(left)}", soft_wrap=True)

    show(as_json, asdict(result), render)


def _sizes(text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    match = re.fullmatch(r"\s*(\d{1,18})\s*(?:(?:-|–|\.\.)\s*(\d{1,18})\s*)?", text)
    if not match:
        raise InputError(f"--size expects a number or a range such as 5-25, got {text!r}.")
    return int(match[1]), int(match[2] or match[1])
