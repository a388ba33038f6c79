"""The suite from start to end: gather the rows and columns, train, compare and report."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from hashlib import sha256
from pathlib import Path
from re import sub
from typing import Any

from gnnx.core.data import Dataset
from gnnx.core.errors import InputError, TrainingError, unknown
from gnnx.core.run import MACHINE_KEYS
from gnnx.experiments import folders
from gnnx.experiments.inputs import config_of, identity_of
from gnnx.experiments.progress import plain_console
from gnnx.experiments.settings import flat, nested, read_settings
from gnnx.experiments.tracking import tracking
from gnnx.experiments.tu import cells, classical, results
from gnnx.experiments.tu.budgets import BUDGETS
from gnnx.experiments.tu.columns import Column, columns_of
from gnnx.experiments.tu.logbook import Logbook
from gnnx.experiments.tu.results import SuiteResult
from gnnx.experiments.tu.rows import GIN, check_options, rows_of
from gnnx.experiments.tu.study import Study
from gnnx.experiments.tu.training import placement_of, train_all

PROTOCOLS = ("paper", "nested")


def evaluate(
    *,
    aggregators: Sequence[str | type] | str | type = (),
    data: Any = (),
    budget: str = "quick",
    settings: Mapping[str, Any] | None = None,
    out: str | Path | None = None,
    resume: bool = False,
    progress: bool = True,
    address: str | None = None,
) -> SuiteResult:
    """Cross-validate aggregators and baselines on the same folds of some sets of graphs.

    >>> evaluate(aggregators=["original", "f-scaled"], data=["MUTAG"]).results

    aggregators: The rows, in place of the paper's five. A resumed run may name others.
    data: The columns, in place of the paper's six. Each is a `dataset`, as `train` takes it.
        Both also take a single one without a list.
    settings: For every row alike. A hyperparameter that is given here is not tuned.
    address: The `HOST:PORT` of a Ray cluster that trains the networks.

    A row that fails raises nothing while another network is left: see the result's `failed`.
    """
    if (budget := budget.strip().lower()) not in BUDGETS:
        raise unknown("budget", budget, BUDGETS)
    out = folders.destination("eval", out, resume)
    given = read_settings(settings).values
    for key, option in {"aggregator": "--aggregator", "dataset": "--data"}.items():
        if key in given:
            raise InputError(f"{key} is no setting of this suite. Use {option}.")
    rows = rows_of(_listed(aggregators), given.get("attention"))
    check_options(nested(given).get("options", ()), rows)
    shared = {key: value for key, value in given.items() if key != "attention"}

    with tracking() as tracker:
        columns = columns_of(_listed(data), shared, BUDGETS[budget], rows)
        studies = [Study(c, _protocols(c), BUDGETS[budget].nests_all) for c in columns]
        placements = {study: placement_of(study, address) for study in studies}
        params = {"suite": "tu", "budget": budget}
        with folders.claimed(out, "eval", params | _identity(columns), resume) as identifier:
            logbook = Logbook(tracker, identifier, params, out)
            for study in studies:
                study.open(out / "datasets" / _folder_name(study.column.name))
                for record in study.records.values():  # MLflow may have missed them
                    logbook.ended(study, record)
            train_all(placements, logbook.ended, out, progress)

            found, failed = {}, dict[str, str]()
            say = plain_console(stderr=True, quiet=not progress).print
            for study in studies:
                say(f"Scoring {study.column.name} and its baselines", style="dim")
                networks, causes = cells.network_cells(study)
                found[study] = [*networks, *cells.classical_cells(study)]
                failed |= causes
            if not any(cell.row for some in found.values() for cell in some):
                raise TrainingError("Every network failed. {}: {}".format(*failed.popitem()))
            request = {
                "aggregators": list(dict.fromkeys(r.aggregator for r in rows if r != GIN)),
                "data": [column.settings["dataset"] for column in columns],
                "settings": _as_run(given, columns[0]),
            }
            result = SuiteResult(
                budget,
                request,
                [results.described(study) for study in studies],
                **results.tables_of(found),
                notes=[note for column in columns for note in _notes(column)],
                failed=failed,
                out=out,
                tracking_uri=tracker.uri,
                tracking_ui=tracker.ui,
                tracking_error=None,
            )
            logbook.finished(result, results.write_result(result))
    return replace(result, tracking_error=tracker.error)


def _listed(given: Any) -> list[Any]:
    """A name is a sequence of letters, and a PyG dataset is one of graphs."""
    if isinstance(given, str | type | Path | Dataset):
        return [given]
    items = list(given or ())
    # Not `edge_index`, which a whole PyG dataset has too.
    return [given] if items and hasattr(items[0], "is_directed") else items


def _protocols(column: Column) -> Sequence[str]:
    return [column.typed.protocol] if "protocol" in column.settings else PROTOCOLS


def _as_run(given: Mapping[str, Any], column: Column) -> dict[str, Any]:
    """The settings as JSON holds them: a path as its text, say, and NumPy's numbers as plain."""
    run = flat(column.typed.model_dump(mode="json", exclude={"attention"}))
    return {key: run.get(key, value) for key, value in given.items() if key not in MACHINE_KEYS}


def _identity(columns: Sequence[Column]) -> dict[str, Any]:
    """The rows are no part of it: others extend a run. A trial is kept only for the same row."""
    identity: dict[str, Any] = {"data": sorted(column.name for column in columns)}
    for column in columns:
        run = identity_of(config_of(column.reference), column.dataset)
        identity |= {f"{column.name}: {key}": value for key, value in run.items()}
        identity[f"{column.name}: length"] = column.length._asdict()
    return identity


def _folder_name(dataset: str) -> str:
    """A plugin's or a PyG dataset's name may be any text."""
    safe = sub(r"[^\w-]", "_", dataset)[:64]
    return safe if safe == dataset else f"{safe}-{sha256(dataset.encode()).hexdigest()[:8]}"


def _notes(column: Column) -> list[str]:
    notes = list(column.dataset.notes)
    if len(column.dataset.data) > classical.MOST_GRAPHS:
        notes.append(f"The SVM baselines stop at {classical.MOST_GRAPHS:,} graphs.")
    return [f"{column.name}: {note}" for note in notes]
