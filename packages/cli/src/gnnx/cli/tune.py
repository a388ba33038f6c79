"""`gnnx tune`."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gnnx.cli.conventions import (
    FAILED,
    Address,
    Json,
    Out,
    Resume,
    Set,
    repeated,
    show,
    warn_unsent,
    working,
)
from gnnx.cli.figures import METRICS, counted, score

if TYPE_CHECKING:
    from rich.console import Console
    from rich.table import Table

    from gnnx.experiments import TuneResult


def tune(
    space: Annotated[
        Path,
        typer.Option(
            metavar="FILE",
            help="A search space. Built in: cpan.yaml, wide.yaml, agnn.yaml, solver.yaml.",
        ),
    ],
    assignments: Set = None,
    address: Address = None,
    out: Out = None,
    resume: Resume = False,
    as_json: Json = False,
) -> None:
    """Search a space with Ray Tune, and rank its variants.

    Example: gnnx tune --space cpan.yaml --set dataset=MUTAG
    """
    from gnnx.experiments.folders import new_folder

    out = out if out or resume else new_folder("tune")
    again = ["tune", "--space", str(space), *repeated("--set", assignments)]
    with working([*again, *(["--address", address] if address else [])], out):
        from gnnx.experiments.settings import assignment, read_settings

        settings = read_settings(space, map(assignment, assignments or ()))
        from gnnx import experiments

        result = experiments.tune(settings, out=out, resume=resume, address=address)
        if result.tracking_error:
            warn_unsent(result.tracking_error, result.out)
    show(as_json, result.to_json(), lambda console: _render(console, result))
    if not result.failed.is_empty():
        raise typer.Exit(FAILED)


def _render(console: "Console", result: "TuneResult") -> None:
    from gnnx.experiments.selection import protocol_label

    budget = result.budget
    steering = [
        budget[key] for key in ("algorithm", "scheduler") if budget[key] in ("optuna", "asha")
    ]
    folds = counted(budget["folds"], "fold")
    spent = f"shared among {folds} ({', '.join(steering)})," if steering else f"× {folds} ×"
    epochs = counted(budget["epochs"], "epoch")
    lines = [
        f"Protocol: {protocol_label(result.protocol)}",
        f"Budget:   {counted(budget['trials'], 'trial')} {spent} {epochs}",
    ]
    if result.best:
        lines.append(f"Best:     #{result.best.trial}, {_searched(result, result.best.trial)}")
        lines.append(f"Train it: gnnx train {shlex.quote(str(result.out / 'best.yaml'))}")
    lines += [f"Results:  {result.out}", f"MLflow:   {result.tracking_ui}"]

    console.print(f"\n{result.dataset}: {METRICS[result.metric]} by variant", style="bold")
    console.print(_leaderboard(result))
    for line in lines:
        console.print(line, soft_wrap=True)
    for (cause,), trials in result.failed.group_by("error", maintain_order=True):
        numbers = ", ".join(f"#{number}" for number in trials["trial"])
        console.print(f"Failed:   {numbers}: {cause}", style="red", soft_wrap=True)


def _searched(result: "TuneResult", number: int) -> str:
    """The trial's values in the columns that the search varied."""
    trials = result.trials
    keys = trials.columns[1 : trials.columns.index("status")]
    values = {k: trials[k][number] for k in keys if k == "aggregator" or trials[k].n_unique() > 1}
    return " ".join(
        f"{key}={value:.3g}" if isinstance(value, float) else f"{key}={value}"
        for key, value in values.items()
        if value is not None
    )


def _leaderboard(result: "TuneResult") -> "Table":
    from rich import box
    from rich.table import Table

    from gnnx.experiments.space import name_of

    def tested(value: float | None, spread: float | None) -> str:
        return score(result.metric, value, spread if result.budget["folds"] > 1 else None)

    attentions = result.leaderboard["attention"].n_unique() > 1
    nested = result.protocol == "nested"
    rows = [
        (
            name_of(row, attentions),
            str(row["trials"]) + (f" ({row['failed']} failed)" if row["failed"] else ""),
            score(result.metric, row["validation_score"]),
            tested(row["test_score"], row["test_std"]),
        )
        for row in result.leaderboard.iter_rows(named=True)
    ]
    below = [
        (f"baseline: {result.baseline.name}", "", "", tested(result.baseline.test_score, None))
    ]
    if result.best:
        whole = tested(result.best.test_score, result.best.test_std)
        below.insert(0, ("the whole search", str(result.budget["trials"]), "", whole))

    shown = (0, 1, 2, 3) if nested else (0, 1, 3)
    headers = ("Variant", "Trials", "Validation ↓", "Test" if nested else "Test (optimistic) ↓")
    table = Table(*(headers[i] for i in shown), box=box.HORIZONTALS)
    for section in (rows, below):
        for cells in section:
            table.add_row(*(cells[i] for i in shown))
        table.add_section()
    return table
