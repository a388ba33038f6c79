"""What the suite found, and its files."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from gnnx.experiments import selection
from gnnx.experiments.folders import FORMAT_VERSION, write_json
from gnnx.experiments.reports.reporting import write_parts
from gnnx.experiments.reports.tu import TABLE_NAMES, tu_parts
from gnnx.experiments.tables import write_table
from gnnx.experiments.tu import cells
from gnnx.experiments.tu.study import Study

IN_JSON = ("results", "tests", "tuning")
TABLES = (*IN_JSON, "folds", "curves")


@dataclass(frozen=True, eq=False)
class SuiteResult:
    """results: One row for each protocol, dataset and model. Only `quoted_*` is not measured.

    tests: One row for each two networks that are compared.
    tuning: One row for each dataset and candidate of the hyperparameters.
    folds: Each fold's chosen epoch and scores.
    curves: For each network and epoch, the means over the folds.
    request: The options that were given.
    failed: The cause, for each cell or candidate that failed.
    """

    budget: str
    request: Mapping[str, Any]
    datasets: Sequence[Mapping[str, Any]]
    results: pl.DataFrame
    tests: pl.DataFrame
    tuning: pl.DataFrame
    folds: pl.DataFrame
    curves: pl.DataFrame
    notes: Sequence[str]
    failed: Mapping[str, str]
    out: Path
    tracking_uri: str
    tracking_ui: str
    tracking_error: str | None

    def to_json(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "suite": "tu",
            "budget": self.budget,
            "request": dict(self.request),
            "datasets": list(self.datasets),
            **{name: getattr(self, name).to_dicts() for name in IN_JSON},
            "notes": list(self.notes),
            "failed": dict(self.failed),
            "out": str(self.out),
            "tracking_uri": self.tracking_uri,
        }


def tables_of(found: Mapping[Study, Sequence[cells.Cell]]) -> dict[str, pl.DataFrame]:
    every = [cell for some in found.values() for cell in some]
    listed = {
        "results": [cell.figures() for cell in every],
        "tests": [test for study in found for test in cells.comparisons(study, found[study])],
        "tuning": [candidate for study in found for candidate in cells.candidates(study)],
    }
    chosen = (*selection.FOLD, "epoch", "validation_score", "test_score")
    return {
        **{name: pl.DataFrame(rows, infer_schema_length=None) for name, rows in listed.items()},
        "folds": pl.concat(cell.keyed(cell.chosen.select(chosen)) for cell in every),
        "curves": pl.concat(cell.curves() for cell in every if cell.row),
    }


def described(study: Study) -> dict[str, Any]:
    column = study.column
    run, length = column.reference.run, column.length
    return {
        "dataset": column.name,
        "graphs": len(column.dataset.data),
        "sampled_from": column.sampled_from,
        "hash": column.dataset.data.digest,
        "features": run.features,
        "fixed_splits": column.dataset.splits is not None,
        "folds": len(column.reference.folds) // run.repeats,
        "of_folds": run.folds,
        "repeats": run.repeats,
        "epochs": {protocol: getattr(length, protocol) for protocol in study.protocols},
        "candidates": len(study.tuning),
        "tuning_epochs": length.tuning,
        "training_seconds": sum(record.seconds for record in study.records.values()),
    }


def write_result(result: SuiteResult) -> list[Path]:
    """Return the files for a paper. The JSON comes last, so that a folder that has it is whole."""
    (result.out / "result.json").unlink(missing_ok=True)
    for name in TABLE_NAMES:  # a resume with other rows or protocols may not write them all again
        for suffix in ("md", "tex", "csv", "parquet"):
            (result.out / "tables" / f"{name}.{suffix}").unlink(missing_ok=True)
    for name in TABLES:
        write_table(getattr(result, name), result.out / name)
    tables, plots = write_parts(tu_parts(result.to_json(), result.curves), result.out)
    write_json(result.out / "result.json", result.to_json())
    return [*tables, *plots]
