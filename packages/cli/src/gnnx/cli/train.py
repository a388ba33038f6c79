"""`gnnx train`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gnnx.cli.conventions import Json, Out, Resume, Set, repeated, show, working
from gnnx.cli.figures import METRICS, counted, score

if TYPE_CHECKING:
    from rich.console import Console

    from gnnx.experiments import TrainResult


def train(
    run: Annotated[
        Path | None, typer.Argument(metavar="[RUN.yaml]", help="Settings, such as a best.yaml.")
    ] = None,
    assignments: Set = None,
    out: Out = None,
    resume: Resume = False,
    as_json: Json = False,
) -> None:
    """Train one configuration, and save its fold models.

    Example: gnnx train --set dataset=MUTAG --set aggregator=sum
    """
    from gnnx.experiments.folders import new_folder

    out = out if out or resume else new_folder("train")
    with working(["train", *([str(run)] if run else []), *repeated("--set", assignments)], out):
        from gnnx.experiments.settings import assignment, read_settings

        settings = read_settings(run, map(assignment, assignments or ()))
        from gnnx import experiments

        result = experiments.train(settings, out=out, resume=resume)
    show(as_json, result.to_json(), lambda console: _render(console, result))


def _render(console: "Console", result: "TrainResult") -> None:
    from rich.table import Table

    from gnnx.experiments.selection import protocol_label

    config, metric, folds = result.config, result.metric, len(result.folds)
    table = Table.grid(padding=(0, 2))
    test = score(metric, result.test_score, result.test_std if folds > 1 else None)
    table.add_row(f"Test {METRICS[metric]}", test, style="bold")
    if config["protocol"] == "nested":
        table.add_row("Validation", score(metric, result.validation_score))
    table.add_row("Training", score(metric, result.train_score))
    table.add_row(
        "Baseline", f"{score(metric, result.baseline.test_score)} ({result.baseline.name})"
    )
    table.add_row("Protocol", protocol_label(config["protocol"]))
    budget = f"{counted(folds, 'fold')} × {counted(config['epochs'], 'epoch')}"
    table.add_row("Budget", f"{budget}, in {result.seconds:.1f} s")
    console.print(f"{config['aggregator']} on {config['dataset']}", style="bold", soft_wrap=True)
    console.print(table)
    console.print(f"Models and results: {result.out}", soft_wrap=True)
