"""From counts to figures. Where a row has several seeds, a figure is their mean."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from gnnx.core.arrays import Ints
from gnnx.core.metrics import mcc
from gnnx.experiments.argumentation.columns import SEED
from gnnx.experiments.argumentation.rows import BASELINE
from gnnx.experiments.argumentation.scoring import COUNTS

RESAMPLES = 1000
COVERAGE = (0.025, 0.975)
SIZE_LIMITS = (32, 128, 512, 2048, 8192)
CELL = ("model", "dataset")


def pooled(frameworks: pl.DataFrame, *within: str) -> pl.DataFrame:
    """MCC and accuracy over all arguments of a group, and its share of flawless frameworks."""
    keys = [*CELL, *within]
    seeds = frameworks.group_by(*keys, "seed", maintain_order=True).agg(
        pl.col(*COUNTS, "arguments").sum(),
        frameworks=pl.len(),
        flawless=(pl.col("fp") + pl.col("fn") == 0).mean(),
        proven=pl.when(pl.col("proven").count() > 0).then(pl.col("proven").sum()),
    )
    return (
        seeds.filter(pl.col("arguments") > 0)
        .pipe(lambda rows: rows.with_columns(mcc=mcc(rows.select(COUNTS).to_numpy())))
        .group_by(keys, maintain_order=True)
        .agg(
            pl.col("mcc").mean(),
            mcc_std=pl.col("mcc").std(),
            accuracy=((pl.col("tp") + pl.col("tn")) / pl.col("arguments")).mean(),
            flawless=pl.col("flawless").mean(),
            proven_share=(pl.col("proven") / pl.col("arguments")).mean(),
            accepted_share=((pl.col("tp") + pl.col("fn")) / pl.col("arguments")).first(),
            frameworks=pl.col("frameworks").first(),
            arguments=pl.col("arguments").first(),
            seeds=pl.len(),
        )
    )


def by_family(frameworks: pl.DataFrame) -> pl.DataFrame:
    return _breakdown(frameworks, "family", pl.col("family"))


def by_size(frameworks: pl.DataFrame) -> pl.DataFrame:
    starts = (0, *(limit + 1 for limit in SIZE_LIMITS))
    names = [f"{start:,}–{end:,}" for start, end in zip(starts, SIZE_LIMITS, strict=False)]
    names.append(f"over {SIZE_LIMITS[-1]:,}")
    bands = np.searchsorted(SIZE_LIMITS, frameworks["arguments"].to_numpy())
    sized = frameworks.with_columns(size=pl.Series(names).gather(bands))
    return _breakdown(sized, "size", pl.col("arguments"))


def by_step(steps: pl.DataFrame) -> pl.DataFrame:
    return steps.group_by(*CELL, "step", maintain_order=True).agg(pl.col("mcc").mean())


def time_per_framework(times: pl.DataFrame) -> pl.DataFrame:
    """A time-out counts with the time that it was given."""
    return times.group_by(CELL, maintain_order=True).agg(
        frameworks=pl.len(),
        mean_seconds=pl.col("seconds").mean(),
        median_seconds=pl.col("seconds").median(),
        timed_out=pl.col("timed_out").sum(),
    )


def intervals(frameworks: pl.DataFrame) -> pl.DataFrame:
    """Percentile bootstrap over frameworks, for MCC and for its gain over the baseline.

    All rows share each resample, so the gain is paired. One framework gives no interval.
    """
    records = []
    for (dataset,), column in frameworks.group_by("dataset", maintain_order=True):
        counts = {
            model: cell.select(COUNTS).to_numpy().reshape(cell["seed"].n_unique(), -1, 4)
            for (model,), cell in column.group_by("model", maintain_order=True)
        }
        if counts[BASELINE].shape[1] < 2:
            continue
        resampled = dict(zip(counts, _resampled(list(counts.values())), strict=True))
        for model, scores in resampled.items():
            gain = np.quantile(scores - resampled[BASELINE], COVERAGE)
            records.append((model, dataset, *np.quantile(scores, COVERAGE), *gain))
    bounds = dict.fromkeys(("mcc_low", "mcc_high", "gain_low", "gain_high"), pl.Float64)
    return pl.DataFrame(records, schema={**dict.fromkeys(CELL, pl.String), **bounds}, orient="row")


def _resampled(rows: Sequence[Ints]) -> list[np.ndarray]:
    """For each row's counts of `[seeds, frameworks, 4]`, its MCC in each resample."""
    rng, size = np.random.default_rng(SEED), rows[0].shape[1]
    stacked = np.concatenate(rows).astype(np.float64)
    draws = (np.bincount(rng.integers(size, size=size), minlength=size) for _ in range(RESAMPLES))
    scores = mcc(np.stack([weights @ stacked for weights in draws]))
    starts = np.cumsum([len(row) for row in rows[:-1]])
    return [seeds.mean(axis=1) for seeds in np.split(scores, starts, axis=1)]


def _breakdown(frameworks: pl.DataFrame, key: str, order: pl.Expr) -> pl.DataFrame:
    """MCC is null in a group whose arguments all have the same label, where it is undefined."""
    dataset = pl.col("dataset").cast(pl.Enum(frameworks["dataset"].unique(maintain_order=True)))
    groups = pooled(frameworks.sort(dataset, order, maintain_order=True), key)
    defined = pl.col("accepted_share").is_between(0, 1, closed="none")
    return groups.with_columns(pl.when(defined).then(pl.col("mcc", "mcc_std")))
