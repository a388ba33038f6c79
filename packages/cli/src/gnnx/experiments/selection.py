"""Choosing epochs and trials from rows. `train` and `tune` both choose here."""

from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

import polars as pl

from gnnx.core.jobs import Epoch, Job

FOLD = ("repeat", "fold")
SCHEMA = {name: pl.Int32 if name in (*FOLD, "epoch") else pl.Float64 for name in Epoch._fields}
_MERIT = pl.col("validation_score"), -pl.col("validation_loss")


class Baseline(NamedTuple):
    name: str
    test_score: float


def frame(rows: Sequence[Epoch], trial: int = 0) -> pl.DataFrame:
    """One row for each trial, fold and epoch, in that order."""
    table = pl.DataFrame([tuple(row) for row in rows], schema=SCHEMA, orient="row")
    return table.select(pl.lit(trial, pl.Int32).alias("trial"), pl.all()).sort(*FOLD, "epoch")


def choose(rows: pl.DataFrame, protocol: str, within: Sequence[str] = ()) -> pl.DataFrame:
    """Each fold's chosen row, for each group of the `within` columns.

    Rows are preferred as in `jobs.merit`, and then the earliest trial and epoch. Under `nested`
    a fold reads only its own validation columns. Under `paper` those hold test figures. The folds
    of a repeat then take the epoch of their best mean, as one run of the authors' program does,
    and all take the trial whose epochs do best.
    """
    if protocol == "paper":
        epochs = _first(rows, _mean_merit("trial", "repeat", "epoch"), ["trial", *FOLD])
        return _first(epochs, _mean_merit("trial"), [*within, *FOLD])
    return _first(rows, _MERIT, [*within, *FOLD])


def _mean_merit(*over: str) -> list[pl.Expr]:
    """Rounded, so that equal means tie whatever the order of their terms."""
    return [column.mean().over(*over).round(12) for column in _MERIT]


def _first(rows: pl.DataFrame, merit: Sequence[pl.Expr], groups: Sequence[str]) -> pl.DataFrame:
    return (
        rows.sort(
            *(column.fill_nan(None) for column in merit),
            "trial",
            "epoch",
            descending=[True, True, False, False],
            nulls_last=True,
        )
        .unique(groups, keep="first", maintain_order=True)
        .sort(groups)
    )


def as_under_paper(rows: pl.DataFrame) -> pl.DataFrame:
    """Rows of a nested run, for `choose` to pick among by their test scores."""
    return rows.with_columns(validation_score=pl.col("test_score"), validation_loss=pl.lit(0.0))


def scores() -> list[pl.Expr]:
    """What is reported of chosen rows: means over the folds, and the test scores' spread."""
    figures = [
        pl.col("validation_score").mean(),
        pl.col("validation_loss").mean(),
        pl.col("test_score").mean(),
        pl.col("test_score").std(ddof=0).alias("test_std"),
    ]
    return [pl.when(figure.is_finite()).then(figure.round(12)) for figure in figures]


def baseline_of(job: Job) -> Baseline:
    names, test_scores = zip(*map(job.baseline, job.folds), strict=True)
    return Baseline(names[0], fmean(test_scores))


def protocol_label(protocol: str) -> str:
    if protocol == "paper":
        return "paper (optimistic: chosen on the test folds)"
    return "nested (chosen on each fold's validation part)"
