"""`gnnx eval`."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gnnx.cli.conventions import (
    FAILED,
    Address,
    Json,
    Out,
    Resume,
    repeated,
    show,
    warn_unsent,
    working,
)
from gnnx.core.errors import InputError, unknown

if TYPE_CHECKING:
    from gnnx.experiments.argumentation import SuiteResult as OnFrameworks
    from gnnx.experiments.tu import SuiteResult as OnGraphs

SUITES = ("argumentation", "tu", "expressivity")


def evaluate(
    suite: Annotated[str, typer.Option(metavar="NAME", help="argumentation, tu or expressivity.")],
    aggregators: Annotated[
        list[str] | None,
        typer.Option(
            "--aggregator", metavar="NAME", help="A row, in place of the usual. May be repeated."
        ),
    ] = None,
    models: Annotated[
        list[str] | None,
        typer.Option(
            "--model", metavar="DIR", help="A row from a folder of saved models. May be repeated."
        ),
    ] = None,
    plugins: Annotated[
        list[str] | None,
        typer.Option("--plugin", metavar="FILE.py:CLASS", help="Let a --model use this code."),
    ] = None,
    data: Annotated[
        list[str] | None,
        typer.Option(metavar="PATH", help="A column, in place of the paper's. May be repeated."),
    ] = None,
    budget: Annotated[
        str,
        typer.Option(
            metavar="NAME",
            help="quick, standard or paper: how long rows train, and whether large sets are "
            "sampled.",
        ),
    ] = "quick",
    train: Annotated[
        bool, typer.Option("--train", help="Train the rows through Ray, all at the same budget.")
    ] = False,
    seeds: Annotated[
        int, typer.Option(min=1, max=1000, metavar="N", help="Train each row this many times.")
    ] = 1,
    assignments: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Replace one setting, for every row."),
    ] = None,
    timeout: Annotated[
        float,
        typer.Option(min=0, metavar="SECONDS", help="To solve each unlabelled --data framework."),
    ] = 10,
    address: Address = None,
    out: Out = None,
    resume: Resume = False,
    as_json: Json = False,
) -> None:
    """Compare aggregators as a paper did, beside its figures.

    argumentation scores saved networks on frameworks, or trains them first with --train.
    tu cross-validates graph classifiers. expressivity needs no data: it shows what each
    aggregator can tell apart.

    Example: gnnx eval --suite argumentation
    """
    from gnnx.experiments.folders import new_folder

    out = out if out or resume else new_folder("eval")
    suite = suite.strip().lower()
    if suite in ("tu", "expressivity"):
        _refuse({"--plugin": plugins}, "it is for a --model. Use --aggregator FILE.py:CLASS.")
    given: dict[str, object] = {"--model": models, "--seeds": seeds > 1}
    if suite == "expressivity":
        given |= {"--data": data, "--train": train, "--address": address, "--resume": resume}
        _refuse(given, "the expressivity suite reads no data and trains nothing.")
        _expressivity(aggregators or [], assignments or [], out, as_json)
        return
    if suite == "tu":
        _refuse(given, "the tu suite trains every row anew on each fold. See --set repeats=N.")
    again = [
        *("eval", "--suite", suite, "--budget", budget),
        *(("--timeout", f"{timeout:g}") if suite == "argumentation" else ()),
        *repeated("--aggregator", aggregators),
        *repeated("--model", models),
        *repeated("--plugin", plugins),
        *repeated("--data", data),
        *repeated("--set", assignments),
        *(("--address", address) if address else ()),
        *(("--train", "--seeds", str(seeds)) if train else ()),
    ]
    with working(again, out):
        if suite not in SUITES:
            raise unknown("suite", suite, SUITES)
        from gnnx.core.supplied import allow_plugin
        from gnnx.experiments.settings import assignment, read_settings

        for plugin in plugins or ():
            allow_plugin(plugin)
        settings = read_settings(None, map(assignment, assignments or ())).values
        shared: dict[str, Any] = {
            "aggregators": aggregators or (),
            "data": data or (),
            "address": address,
        }
        shared |= {"budget": budget, "settings": settings, "out": out, "resume": resume}
        result: OnFrameworks | OnGraphs
        if suite == "tu":
            from gnnx.cli import tu_report
            from gnnx.experiments import tu

            result = tu.evaluate(**shared)
            render = partial(tu_report.render, result=result)
        else:
            from gnnx.cli import argumentation_report
            from gnnx.experiments import argumentation

            result = argumentation.evaluate(
                **shared, models=models or (), train=train, seeds=seeds, timeout=timeout
            )
            render = partial(argumentation_report.render, result=result)
        if result.tracking_error:
            warn_unsent(result.tracking_error, result.out)
    show(as_json, result.to_json(), render)
    if result.failed:
        raise typer.Exit(FAILED)


def _refuse(options: Mapping[str, object], why: str) -> None:
    with working():
        for option, given in options.items():
            if given:
                raise InputError(f"{option}: {why}")


def _expressivity(
    aggregators: list[str], assignments: list[str], out: Path | None, as_json: bool
) -> None:
    with working():
        from gnnx.experiments import expressivity
        from gnnx.experiments.settings import assignment, read_settings

        settings = read_settings(None, map(assignment, assignments)).values
        result = expressivity.evaluate(aggregators=aggregators, settings=settings, out=out)
    from gnnx.cli.expressivity_report import render

    show(as_json, result.to_json(), lambda console: render(console, result))
    if result.failed:
        raise typer.Exit(FAILED)
