"""`gnnx plugins`."""

import json
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gnnx.cli.conventions import FAILED, Json, show, working
from gnnx.core.errors import InputError, unknown

if TYPE_CHECKING:
    from rich.console import Console

    from gnnx.core.checks import Report
    from gnnx.core.registry import Kind

app = typer.Typer(help="Aggregators, attentions and datasets.", no_args_is_help=True)

_STYLES = {"passed": "green", "failed": "bold red", "skipped": "dim"}
_MODELS = {"cpan": "CPAN", "agnn": "the argumentation network"}


@app.command("list")
def list_plugins(as_json: Json = False) -> None:
    """List the installed plugins, their options and any errors."""
    with working():
        from gnnx.core.registry import installed

        plugins = installed()

    def render(console: "Console") -> None:
        from rich.table import Table

        table = Table("Kind", "Name", "Distribution", "Options (search range)", box=None)
        for kind, name, distribution, error, options in plugins:
            shown = "\n".join(_option(key, **about) for key, about in options.items())
            table.add_row(kind, name, distribution, error or shown, style="red" if error else None)
        console.print(table)
        console.print("\nAn aggregator may also be pyg:NAME, or path/to/file.py:Class.")

    show(as_json, {"plugins": [plugin._asdict() for plugin in plugins]}, render)


@app.command()
def new(
    name: Annotated[str, typer.Argument(metavar="NAME", help="What runs will call the plugin.")],
    kind: Annotated[
        str, typer.Option("--kind", metavar="KIND", help="aggregator, attention or dataset.")
    ] = "aggregator",
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A new folder. [default: NAME]")
    ] = None,
    as_json: Json = False,
) -> None:
    """Write an installable project with a plugin and its test."""
    with working():
        from gnnx.cli.scaffold import write_project

        project = write_project(name, _kind(kind), out)

    def render(console: "Console") -> None:
        # Without a slash, pip would look for the name on PyPI.
        folder = f"{'' if project.folder.is_absolute() else './'}{project.folder}"
        console.print(
            f"Wrote {project.folder}. The {project.kind} is in {project.source}. Next:\n"
            f"  pip install -e {shlex.quote(folder)}\n"
            f"  gnnx plugins check {project.name}",
            soft_wrap=True,
        )

    show(as_json, {key: str(value) for key, value in project._asdict().items()}, render)


@app.command()
def check(
    name: Annotated[
        str, typer.Argument(metavar="NAME", help="A plugin, pyg:NAME or path/to/file.py:Class.")
    ],
    kind: Annotated[
        str | None, typer.Option("--kind", metavar="KIND", help="Where several share the name.")
    ] = None,
    assignments: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="options.KEY=VALUE", help="An option. May be repeated."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Test a plugin, with a counterexample for each failure."""
    with working():
        from gnnx.core import checks
        from gnnx.experiments.settings import assignment, nested, read_settings

        settings = nested(read_settings(None, map(assignment, assignments or ())).values)
        for key in settings.keys() - {"options"}:
            raise InputError(f"--set {key}: only options can be set here, as options.{key}=VALUE.")
        options = settings.get("options")
        print("Checking. The first run also compiles the kernels.")
        report = checks.check(name, kind=_kind(kind) if kind else None, options=options, speed=True)

    show(as_json, report.to_json(), lambda console: _render_report(console, report))
    if not report.passed:
        raise typer.Exit(FAILED)


def _kind(written: str) -> "Kind":
    from gnnx.core.registry import KINDS

    for kind in KINDS:
        if kind == written.strip().lower():
            return kind
    raise unknown("kind", written, KINDS)


def _option(key: str, required: bool, default: Any, range: dict[str, Any] | None) -> str:
    value = " is required" if required else f"={json.dumps(default)}"
    ranges = (f" ({kind} {json.dumps(values)})" for kind, values in (range or {}).items())
    return f"options.{key}{value}{''.join(ranges)}"


def _render_report(console: "Console", report: "Report") -> None:
    from textwrap import indent

    for name, status, detail in report.findings:
        console.print(f"{status:<8}", style=_STYLES[status], end="")
        text = (
            f"{name}\n{indent(detail, ' ' * 10)}" if status == "failed" else f"{name:<21}{detail}"
        )
        console.print(text, soft_wrap=True)
    console.print()
    facts = report.facts
    if "preserves_cardinality" in facts:
        answer = f"no, it confuses {facts['confuses']}" if facts["confuses"] else "yes"
        console.print(f"Preserves cardinality: {answer}")
    if "traced" in facts:
        answer = (
            "yes" if facts["traced"] else f"no, it runs under autograd. {facts['why_not_traced']}"
        )
        console.print(f"Traced into kernel calls: {answer}", soft_wrap=True)
    if ratios := facts.get("time_against_sum"):
        each = ", ".join(f"{ratio:.1f}× in {_MODELS[model]}" for model, ratio in ratios.items())
        console.print(f"Training time against sum: {each}", soft_wrap=True)
    if offered := facts.get("could_declare"):
        console.print("These held here too. Declare those that always do, and it trains faster:")
        for key, value in offered.items():
            console.print(f"    {key} = {value}")
    verdict = f"fails {', '.join(report.failed)}" if report.failed else "passes"
    style = _STYLES["passed" if report.passed else "failed"]
    console.print(f"The {report.kind} {report.name} {verdict}.", style=style, soft_wrap=True)
