"""What the suite found, and its files."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from gnnx.core.data import Task
from gnnx.experiments.argumentation import summary
from gnnx.experiments.argumentation.columns import Column
from gnnx.experiments.argumentation.rows import Row
from gnnx.experiments.argumentation.scoring import Scores
from gnnx.experiments.argumentation.solver_rows import SolverRows
from gnnx.experiments.folders import write_json
from gnnx.experiments.published import quoted_mcc
from gnnx.experiments.tables import write_table

FORMAT_VERSION = 1
TABLES = ("results", "families", "sizes", "steps", "times")


@dataclass(frozen=True, eq=False)
class SuiteResult:
    """results: One row for each model and dataset. `paper_mcc` is quoted; all else is measured.

    families, sizes, steps: The same, broken down.
    times: For one framework, beside the exact solver's.
    frameworks: The counts from which all scores come.
    failed: The cause, for each training trial or row that failed.
    solver: The rows of `gnnx solve`, if the tables have them.
    """

    task: Task
    budget: str
    rows: Sequence[Row]
    columns: Sequence[Column]
    results: pl.DataFrame
    families: pl.DataFrame
    sizes: pl.DataFrame
    steps: pl.DataFrame
    times: pl.DataFrame
    frameworks: pl.DataFrame
    notes: Sequence[str]
    failed: Mapping[str, str]
    out: Path
    tracking_uri: str
    tracking_ui: str
    tracking_error: str | None
    solver: SolverRows | None = None

    def to_json(self) -> dict[str, Any]:
        datasets = [
            {
                "dataset": column.name,
                "scored": len(column.data),
                "total": column.total,
                "sample": column.sample,
                "unsolved": list(column.unsolved),
                "hash": column.data.digest,
            }
            for column in self.columns
        ]
        return {
            "format_version": FORMAT_VERSION,
            "suite": "argumentation",
            "task": self.task,
            "budget": self.budget,
            "models": [row.to_json() for row in self.rows],
            "solver": self.solver and self.solver.to_json(),
            "datasets": datasets,
            **{name: getattr(self, name).to_dicts() for name in TABLES},
            "notes": list(self.notes),
            "failed": dict(self.failed),
            "out": str(self.out),
            "tracking_uri": self.tracking_uri,
        }


def tables_of(
    scores: Scores, rows: Sequence[Row], columns: Sequence[Column], task: Task
) -> dict[str, pl.DataFrame]:
    quoted = pl.DataFrame(
        [
            (row.name, column.name, quoted_mcc(row.run.aggregator, column.papers_set, task))
            for row in rows
            for column in columns
        ],
        schema={"model": pl.String, "dataset": pl.String, "paper_mcc": pl.Float64},
        orient="row",
    )
    results = summary.pooled(scores.frameworks)
    for more in (summary.intervals(scores.frameworks), quoted):
        results = results.join(more, summary.CELL, how="left", maintain_order="left")
    return {
        "results": results,
        "families": summary.by_family(scores.frameworks),
        "sizes": summary.by_size(scores.frameworks),
        "steps": summary.by_step(scores.steps),
        "times": summary.time_per_framework(scores.times),
        "frameworks": scores.frameworks,
    }


def write_result(result: SuiteResult) -> None:
    """The JSON comes last, so that a folder that has it is whole."""
    for name in (*TABLES, "frameworks"):
        write_table(getattr(result, name), result.out / name)
    write_json(result.out / "result.json", result.to_json())
