"""`gnnx eval`."""

from pathlib import Path
from typing import Annotated

import typer

from gnnx.cli.conventions import FAILED, Json, Out, Resume, repeated, show, working
from gnnx.core.errors import InputError, unknown

SUITES = ("argumentation", "expressivity")


def evaluate(
    suite: Annotated[str, typer.Option(metavar="NAME", help="argumentation or expressivity.")],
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
        typer.Option(
            metavar="PATH", help="A column, scored whole, in place of the paper's. May be repeated."
        ),
    ] = None,
    budget: Annotated[
        str,
        typer.Option(
            metavar="NAME",
            help="quick scores a sample of each default set; standard and paper score all of it. "
            "With --train it is the training budget too.",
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
    out: Out = None,
    resume: Resume = False,
    as_json: Json = False,
) -> None:
    """Compare aggregators as a paper did, beside its figures and a trivial baseline.

    The expressivity suite needs no data: it shows what each aggregator can tell apart.

    Example: gnnx eval --suite argumentation
    """
    from gnnx.experiments.folders import new_folder

    out = out if out or resume else new_folder("eval")
    if suite.strip().lower() == "expressivity":
        given = {"--model": models, "--data": data, "--train": train, "--seeds": seeds > 1}
        unused = [option for option, value in {**given, "--resume": resume}.items() if value]
        _expressivity(aggregators or [], assignments or [], unused, out, as_json)
        return
    again = [
        *("eval", "--suite", suite, "--budget", budget, "--timeout", f"{timeout:g}"),
        *repeated("--aggregator", aggregators),
        *repeated("--model", models),
        *repeated("--plugin", plugins),
        *repeated("--data", data),
        *repeated("--set", assignments),
        *(("--train", "--seeds", str(seeds)) if train else ()),
    ]
    with working(again, out):
        if suite.strip().lower() not in SUITES:
            raise unknown("suite", suite, SUITES)
        from gnnx.core.supplied import allow_plugin
        from gnnx.experiments.settings import assignment, read_settings

        for plugin in plugins or ():
            allow_plugin(plugin)
        settings = read_settings(None, map(assignment, assignments or ())).values
        from gnnx.experiments import argumentation

        result = argumentation.evaluate(
            aggregators=aggregators or (),
            models=models or (),
            data=data or (),
            budget=budget,
            train=train,
            seeds=seeds,
            settings=settings,
            timeout=timeout,
            out=out,
            resume=resume,
        )
        if result.tracking_error:
            print(f"Warning: MLflow is missing this run. {result.tracking_error}")
    from gnnx.cli.argumentation_report import render

    show(as_json, result.to_json(), lambda console: render(console, result))
    if result.failed:
        raise typer.Exit(FAILED)


def _expressivity(
    aggregators: list[str],
    assignments: list[str],
    unused: list[str],
    out: Path | None,
    as_json: bool,
) -> None:
    with working():
        if unused:
            raise InputError(
                f"{unused[0]}: the expressivity suite reads no data and trains nothing."
            )
        from gnnx.experiments import expressivity
        from gnnx.experiments.settings import assignment, read_settings

        settings = read_settings(None, map(assignment, assignments)).values
        result = expressivity.evaluate(aggregators=aggregators, settings=settings, out=out)
    from gnnx.cli.expressivity_report import render

    show(as_json, result.to_json(), lambda console: render(console, result))
    if result.failed:
        raise typer.Exit(FAILED)
