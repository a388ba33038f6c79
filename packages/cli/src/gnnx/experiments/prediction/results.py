"""What the models answered."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from gnnx.core.arrays import Floats
from gnnx.experiments.folders import write_json
from gnnx.experiments.tables import write_table

FORMAT_VERSION = 1
SUMMARY = "predictions.json"


class Unseen(NamedTuple):
    """A node label that the training set did not have. Columns count from 1."""

    column: int
    label: int
    nodes: int


class Score(NamedTuple):
    """Against the input's own classes. The baseline answers with the commonest of those."""

    accuracy: float
    baseline: float


@dataclass(frozen=True, eq=False)
class GraphPrediction:
    """Class labels are integers where the user's are, and otherwise text.

    probabilities: `[graphs, classes]`, the mean over the models, in the order of `classes`.
    table: For each graph its `label`, that label's `probability`, the share of models in
        `agreement`, its `unseen_nodes`, its `true_label` if it has one, and `p_CLASS`.
    embeddings: A row for each model and graph.
    attention: A row for each model, node and member of its neighbourhood.
    """

    classes: list[int] | list[str]
    probabilities: Floats
    table: pl.DataFrame
    models: list[str]
    unseen_labels: list[Unseen]
    score: Score | None
    embeddings: pl.DataFrame | None
    attention: pl.DataFrame | None
    notes: list[str]
    out: Path | None = None

    @property
    def labels(self) -> list[Any]:
        return self.table["label"].to_list()

    def summary(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "models": self.models,
            "classes": [str(label) for label in self.classes],
            "unseen_labels": [unseen._asdict() for unseen in self.unseen_labels],
            "score": self.score and self.score._asdict(),
            "notes": self.notes,
            "out": self.out and str(self.out),
        }

    def to_json(self) -> dict[str, Any]:
        """Labels are text here, as they are the keys of `probabilities` too."""
        rows = self.table.select(
            pl.exclude("^p_.*$"),
            probabilities=pl.struct(pl.col(f"p_{c}").alias(str(c)) for c in self.classes),
        ).with_columns(pl.col("^(true_)?label$").cast(pl.String))
        return {**self.summary(), "predictions": rows.to_dicts()}

    def tables(self) -> dict[str, pl.DataFrame]:
        extras = {"embeddings": self.embeddings, "attention": self.attention}
        return {"predictions": self.table} | {k: v for k, v in extras.items() if v is not None}


@dataclass(frozen=True, eq=False)
class FrameworkPrediction:
    """table: For each `framework` and `argument`, `predicted_accepted` and its `probability`."""

    task: str
    table: pl.DataFrame
    models: list[str]
    notes: list[str]
    out: Path | None = None

    def summary(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "models": self.models,
            "task": self.task,
            "proven": False,
            "notes": self.notes,
            "out": self.out and str(self.out),
        }

    def to_json(self) -> dict[str, Any]:
        return {**self.summary(), "predictions": self.table.to_dicts()}

    def tables(self) -> dict[str, pl.DataFrame]:
        return {"predictions": self.table}


def write_prediction(result: GraphPrediction | FrameworkPrediction, out: Path) -> None:
    """The JSON comes last, so that a folder that has it is whole."""
    for name, table in result.tables().items():
        write_table(table, out / name)
    write_json(out / SUMMARY, result.summary())
