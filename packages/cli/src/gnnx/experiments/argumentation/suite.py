"""The suite from start to end: gather the rows and columns, train if asked, score and report."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from gnnx.core.agnn.run import BUDGETS
from gnnx.core.data import Task
from gnnx.core.errors import InputError, TrainingError, unknown
from gnnx.core.files import expanded
from gnnx.datasets.frameworks.folder import TIMEOUT
from gnnx.experiments import folders
from gnnx.experiments.argumentation import logbook, retraining, rows
from gnnx.experiments.argumentation.columns import Column, default_columns, given_columns
from gnnx.experiments.argumentation.plots import write_plots
from gnnx.experiments.argumentation.results import SuiteResult, tables_of, write_result
from gnnx.experiments.argumentation.scoring import Timing, score
from gnnx.experiments.argumentation.solver_rows import SolverRows, is_solver_model
from gnnx.experiments.tracking import tracking

QUICK_TIMING = Timing(frameworks=10, timeout=1.0)
FULL_TIMING = Timing(frameworks=100, timeout=TIMEOUT)


def evaluate(
    *,
    aggregators: Sequence[str | type] = (),
    models: Sequence[str | Path] = (),
    data: Sequence[str | Path] = (),
    budget: str = "quick",
    train: bool = False,
    seeds: int = 1,
    settings: Mapping[str, Any] | None = None,
    timeout: float = TIMEOUT,
    out: str | Path | None = None,
    resume: bool = False,
    progress: bool = True,
    address: str | None = None,
) -> SuiteResult:
    """Score networks and the grounded baseline on sets of frameworks.

    >>> evaluate(aggregators=["max", "attention"], data=["my-frameworks"]).results

    aggregators, models: The rows, in place of the five shipped networks and the solver's two.
        A `network=solver` model only takes the place of the solver's own network.
    data: The columns, in place of the paper's sets.
    budget: `quick` scores a sample of the paper's sets. With `train` it is the training budget too.
    settings: Replace the training budget's, for every row alike.
    timeout: Seconds to solve each framework of `data` that has no labels on file.
    address: The `HOST:PORT` of a Ray cluster that does the training. This machine scores.

    A row that fails, in training or in scoring, raises nothing while another row is left:
    see the result's `failed`.
    """
    if (budget := budget.strip().lower()) not in BUDGETS:
        raise unknown("budget", budget, BUDGETS)
    if seeds < 1 or (not train and (settings or seeds > 1)):
        raise InputError("--set and --seeds, which is 1 or more, shape training and need --train.")
    if address and not train:
        raise InputError("--address needs --train: saved networks are scored on this machine.")
    out = folders.destination("eval", out, resume)
    timing = QUICK_TIMING if budget == "quick" else FULL_TIMING
    given, solver = _models_and_solver(models, not (aggregators or train), timing.timeout)
    names = rows.spelled(aggregators or (rows.SHIPPED if train or not given else ()))
    saved = [*([] if train else map(rows.shipped_folder, names)), *given]

    with tracking() as tracker:
        table = rows.load_rows(saved)
        work = None
        if train:
            work = retraining.prepare(names, budget, seeds, settings or {}, out, address)
        task = rows.shared_task([*(row.run for row in table), *(work.runs if work else ())])
        if data:
            columns, notes = given_columns(data, task, timeout), list[str]()
        else:
            columns, notes = default_columns(task, quick=budget == "quick")

        params = {"suite": "argumentation", "task": task, "budget": budget, "train": train}
        identity = params | (work.identity() if work else {})
        identity |= {"models": [str(folder) for folder in saved], "data": [c.name for c in columns]}
        with folders.claimed(out, "eval", identity, resume) as identifier:
            log = partial(tracker.log, identifier)
            logbook.log_start(log, params, out)
            failed: dict[str, str] = {}
            if work:
                on_outcome = partial(logbook.log_trial, log, work)
                trained, failed = retraining.retrain(work, progress, on_outcome)
                table = rows.load_rows([*trained, *saved])
            if not table:
                raise _no_row_left(failed)
            scores = score(table, columns, task, timing, progress, solver)
            failed |= scores.failed
            if not (table := [row for row in table if row.name not in scores.failed]):
                raise _no_row_left(failed)
            result = SuiteResult(
                task,
                budget,
                table,
                columns,
                **tables_of(scores, table, columns, task),
                notes=[*notes, *_cautions(table, columns, task)],
                failed=failed,
                out=out,
                tracking_uri=tracker.uri,
                tracking_ui=tracker.ui,
                tracking_error=None,
                solver=solver,
            )
            plots = write_plots(result)
            write_result(result)
            logbook.log_result(log, result, plots)
    return replace(result, tracking_error=tracker.error)


def _models_and_solver(
    paths: Sequence[str | Path], by_default: bool, timeout: float
) -> tuple[list[Path], SolverRows | None]:
    """The models that get rows of their own, and the solver's rows if the table has them."""
    found = [folder for path in paths for folder in rows.model_folders(expanded(path))]
    solvers = list(dict.fromkeys(filter(is_solver_model, found)))
    others = [folder for folder in found if folder not in solvers]
    if not solvers:
        return others, SolverRows(timeout) if by_default and not others else None
    if len({folder.parent for folder in solvers}) > 1:
        raise InputError("The table has one row for a network=solver model. Give one of them.")
    solver = SolverRows(timeout, solvers[0].parent if solvers[1:] else solvers[0])
    solver.check()
    return others, solver


def _no_row_left(failed: Mapping[str, str]) -> TrainingError:
    return TrainingError("; ".join(f"{name}: {why}" for name, why in failed.items()))


def _overlap(trained_on: str, column: Column) -> bool:
    """As far as names and paths tell."""
    if trained_on == "pbbg":
        return column.name in ("pbbg", "pbbg-train", "pbbg-val")
    source, place = Path(trained_on), column.place
    if place and source.is_absolute():
        return place.is_relative_to(source.resolve()) or source.resolve().is_relative_to(place)
    return source.name == column.name


def _cautions(table: Sequence[rows.Row], columns: Sequence[Column], task: Task) -> list[str]:
    notes = []
    if unequal := rows.differences([row.run for row in table]):
        notes.append(f"The rows were not trained alike. They differ in {', '.join(unequal)}.")
    for column in columns:
        if column.unsolved:
            some = ", ".join(column.unsolved[:3]) + (", ..." if column.unsolved[3:] else ".")
            notes.append(
                f"{column.name}: {len(column.unsolved):,} of {column.total:,} frameworks have no "
                f"labels, were not solved in time and are not scored: {some}"
            )
        if seen := [row.name for row in table if _overlap(row.run.dataset, column)]:
            notes.append(f"{column.name} is no fair test of {', '.join(seen)}, trained on it.")
        if column.data.accepted[task].std() == 0:
            notes.append(f"{column.name}: all labels are alike, so MCC is 0 whatever is predicted.")
    return notes
