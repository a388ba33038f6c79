"""What a search found. Every table is a view of the trials' rows."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from gnnx.experiments import selection, yaml_files
from gnnx.experiments.folders import write_json, write_text
from gnnx.experiments.preparation import Prepared
from gnnx.experiments.records import Record
from gnnx.experiments.settings import flat
from gnnx.experiments.space import VARIANT
from gnnx.experiments.tables import write_parquet, write_table


class Best(NamedTuple):
    """The trial of the best validation score, and the test score of the search as a whole."""

    trial: int
    config: Mapping[str, Any]
    validation_score: float
    test_score: float
    test_std: float


@dataclass(frozen=True, eq=False)
class TuneResult:
    """`best` is `None` if some fold has no trial that did not fail.

    trials: Each trial's values and validation score. Test scores are left out, as a trial picked
        by one would no longer have an honest one.
    leaderboard: Each variant, nested over its own trials, in order of validation score.
    folds: The row of `epochs` that each fold chose among all trials.
    """

    dataset: str
    protocol: str
    metric: str
    best: Best | None
    baseline: selection.Baseline
    budget: dict[str, Any]
    configs: dict[int, Mapping[str, Any]]
    trials: pl.DataFrame
    leaderboard: pl.DataFrame
    folds: pl.DataFrame
    epochs: pl.DataFrame
    out: Path
    tracking_uri: str
    tracking_ui: str
    tracking_error: str | None = None

    @property
    def failed(self) -> pl.DataFrame:
        return self.trials.filter(status="failed")

    def to_json(self) -> dict[str, Any]:
        trials = self.trials.select("trial", "status", "validation_score", "error", "seconds")
        chosen = self.folds.select(
            *selection.FOLD, "trial", "epoch", "validation_score", "test_score"
        )
        return {
            "dataset": self.dataset,
            "protocol": self.protocol,
            "optimistic": self.protocol == "paper",
            "metric": self.metric,
            "best": self.best and self.best._asdict(),
            "baseline": self.baseline._asdict(),
            "budget": self.budget,
            "leaderboard": self.leaderboard.to_dicts(),
            "folds": chosen.fill_nan(None).to_dicts(),
            "trials": [{**row, "config": self.configs[row["trial"]]} for row in trials.to_dicts()],
            "out": str(self.out),
            "tracking_uri": self.tracking_uri,
            "tracking_error": self.tracking_error,
        }


def summarise(
    search: Prepared, records: Sequence[Record], out: Path, tracking_uri: str, tracking_ui: str
) -> TuneResult:
    """Rank the records, which come in the order of their numbers."""
    protocol, folds = search.job.run.protocol, len(search.job.folds)
    rows = pl.concat(record.rows for record in records)
    configs = {record.number: record.config for record in records}

    # Choosing within trials first loses nothing, and leaves far fewer rows to sort again.
    own = selection.choose(rows, protocol, ["trial"])
    scores = own.group_by("trial").agg(selection.scores())
    trials = _trials(search, records).join(
        scores.select("trial", "validation_score", "validation_loss"),
        on="trial",
        how="left",
        maintain_order="left",
    )
    chosen = selection.choose(own, protocol)
    best = None
    if len(chosen) == folds:
        winner = _ranked(trials, "trial").row(0, named=True)
        whole = chosen.select(selection.scores()).row(0, named=True)
        best = Best(
            winner["trial"],
            configs[winner["trial"]],
            winner["validation_score"],
            whole["test_score"],
            whole["test_std"],
        )
    budget = {
        "trials": len(records),
        "folds": folds,
        "epochs": max(config["epochs"] for config in configs.values()),
        "trained_epochs": len(rows),
        "algorithm": search.space.search.algorithm,
        "scheduler": search.space.search.scheduler,
        "seconds": sum(record.seconds for record in records),
    }
    return TuneResult(
        search.dataset.name,
        protocol,
        search.job.metric,
        best,
        selection.baseline_of(search.job),
        budget,
        configs,
        trials,
        _leaderboard(own, trials, protocol, folds),
        chosen,
        rows,
        out,
        tracking_uri,
        tracking_ui,
    )


def write_result(result: TuneResult) -> None:
    named = pl.lit(selection.protocol_label(result.protocol)).alias("protocol")
    baseline = pl.lit(result.baseline.test_score).alias("baseline_score")
    write_parquet(result.epochs, result.out / "epochs.parquet")
    write_table(result.trials.with_columns(named), result.out / "trials")
    write_table(result.leaderboard.with_columns(baseline, named), result.out / "leaderboard")
    write_table(result.folds.with_columns(named), result.out / "folds")
    if result.best:
        write_text(result.out / "best.yaml", yaml_files.dump(result.best.config))
    write_json(result.out / "result.json", result.to_json())


def _trials(search: Prepared, records: Sequence[Record]) -> pl.DataFrame:
    columns = [pl.Series("trial", [record.number for record in records], pl.Int32)]
    variants = [search.space.variant(record.config) for record in records]
    columns += [pl.Series(key, [v[key] for v in variants], pl.String) for key in VARIANT]
    for key in search.space.ranges:
        if key not in VARIANT:
            values = [r.values[key] if key in flat(r.config) else None for r in records]
            cells = [json.dumps(v) if isinstance(v, list | dict) else v for v in values]
            columns.append(pl.Series(key, cells, strict=False))
    if search.space.search.adaptive:
        folds = [search.job.folds[record.folds[0]].name for record in records]
        columns.append(pl.Series("study", folds))
    return pl.DataFrame(columns).with_columns(
        status=pl.Series([record.status for record in records]),
        error=pl.Series([record.error for record in records], dtype=pl.String),
        seconds=pl.Series([record.seconds for record in records]),
    )


def _leaderboard(
    own: pl.DataFrame, trials: pl.DataFrame, protocol: str, folds: int
) -> pl.DataFrame:
    """A variant without a result on every fold is listed last, with no score."""
    rows = own.join(trials.select("trial", *VARIANT), on="trial")
    scores = (
        selection.choose(rows, protocol, VARIANT)
        .filter(pl.len().over(VARIANT) == folds)
        .group_by(VARIANT)
        .agg(selection.scores())
    )
    counts = trials.group_by(VARIANT).agg(
        trials=pl.len(), failed=(pl.col("status") == "failed").sum(), first=pl.col("trial").min()
    )
    board = counts.join(scores, on=VARIANT, how="left", nulls_equal=True)
    return _ranked(board, "first").drop("first")


def _ranked(table: pl.DataFrame, order: str) -> pl.DataFrame:
    keys = ["validation_score", "validation_loss", order]
    return table.sort(keys, descending=[True, False, False], nulls_last=True)
