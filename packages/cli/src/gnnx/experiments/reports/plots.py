"""The plots of a training, of a search and of the TU suite, as SVG."""

from collections.abc import Callable, Mapping
from functools import wraps
from io import BytesIO
from typing import Any
from warnings import catch_warnings, filterwarnings

import numpy as np
import polars as pl
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from gnnx.experiments.plot_style import COLOURS, STYLE, short
from gnnx.experiments.reports.sections import texts

WIDTH = 9.5
GREY = "0.45"
MOST_POINTS = 600
MOST_LEVELS = 8
_METRICS = {"accuracy": "accuracy", "mcc": "MCC"}
_DASHES = ("-", "--", "-.", ":")


def _as_svg(draw: Callable[..., Figure]) -> Callable[..., bytes]:
    """Text stays text, so the reader's fonts supply any glyph that Matplotlib's lack."""

    @wraps(draw)
    def saved(*arguments: Any) -> bytes:
        stream = BytesIO()
        with (
            rc_context({**STYLE, "svg.fonttype": "none", "svg.hashsalt": "gnnx"}),
            catch_warnings(),
        ):
            filterwarnings("ignore", "Glyph .* missing")
            draw(*arguments).savefig(stream, format="svg", metadata={"Date": None})
        return stream.getvalue()

    return saved


@_as_svg
def training_curves(epochs: pl.DataFrame, metric: str, held_out: str, baseline: float) -> Figure:
    """held_out: The name of the part that the validation columns were measured on."""
    figure = Figure(figsize=(WIDTH, 3.3))
    losses, scores = figure.subplots(1, 2)
    for axes, quantity in ((losses, "loss"), (scores, "score")):
        for colour, (part, name) in zip(
            COLOURS, {"train": "training", "validation": held_out}.items(), strict=False
        ):
            curve = _curve(epochs, f"{part}_{quantity}")
            _line(axes, curve, color=colour, label=name)
            axes.fill_between(
                curve["epoch"], curve["low"], curve["high"], color=colour, alpha=0.15, lw=0
            )
    losses.set_ylabel("Loss")
    both = epochs.select("train_loss", "validation_loss").to_numpy()
    if 0 < 20 * both.min() < both.max():
        losses.set_yscale("log")
        _tick_decades(losses.yaxis)
    scores.axhline(baseline, color=GREY, linestyle=":", label="baseline (test)")
    _score_axis(scores, metric, "")
    _legend(figure, scores)
    return figure


@_as_svg
def variant_curves(epochs: pl.DataFrame, metric: str, held_out: str, baseline: float) -> Figure:
    """A row of panels for each attention. `epochs` holds one trial for each variant and fold."""
    attentions = epochs.partition_by("attention", maintain_order=True)
    figure = Figure(figsize=(WIDTH, 0.6 + 2.6 * len(attentions)))
    panels = figure.subplots(len(attentions), 2, squeeze=False, sharey=True)
    looks = _looks(epochs["aggregator"])
    for row, rows in zip(panels, attentions, strict=True):
        for axes, (part, name) in zip(
            row, {"train": "training", "validation": held_out}.items(), strict=True
        ):
            for (aggregator,), own in rows.group_by("aggregator", maintain_order=True):
                _line(
                    axes, _curve(own, f"{part}_score"), label=short(aggregator), **looks[aggregator]
                )
            axes.axhline(baseline, color=GREY, linestyle=":", label="baseline (test)")
            _score_axis(axes, metric, name)
            if len(attentions) > 1:
                axes.set_title(f"attention: {short(rows['attention'][0] or 'none')}", size=9)
    _legend(figure, *panels.flat)
    return figure


@_as_svg
def fits(curves: pl.DataFrame, cells: pl.DataFrame) -> Figure:
    """The CPAN paper's Figure 1: a panel for each dataset, and a curve for each network."""
    sets = cells.partition_by("dataset", maintain_order=True)
    across = min(len(sets), 3)
    down = -(-len(sets) // across)
    figure = Figure(figsize=(min(WIDTH, 4.5 * across), 0.8 + 2.6 * down))
    looks, panels = _looks(cells.drop_nulls("parameters")["model"]), list[Axes]()
    for number, rows in enumerate(sets, 1):
        panels.append(axes := figure.add_subplot(down, across, number))
        for cell in rows.drop_nulls("train_accuracy").iter_rows(named=True):
            if look := looks.get(cell["model"]):
                curve = _curve(
                    curves.filter(dataset=cell["dataset"], name=cell["name"]), "train_score"
                )
                _line(axes, curve, label=short(cell["model"]), **look)
            elif cell["model"] == "WL kernel":
                axes.axhline(cell["train_accuracy"], color=GREY, linestyle=":", label="WL kernel")
        axes.set_title(short(rows["dataset"][0]), size=9)
        _score_axis(axes, "accuracy", "training")
    _legend(figure, *panels)
    return figure


@_as_svg
def leaderboard(rows: pl.DataFrame, metric: str, tested: str, baseline: float) -> Figure:
    figure = Figure(figsize=(WIDTH, 1.1 + 0.28 * len(rows)))
    axes, y = figure.subplots(), np.arange(len(rows))
    spread = rows["test_std"].fill_null(0)
    label = f"{tested}, ± deviation over folds" if rows["test_std"].count() else tested
    axes.errorbar(rows["test_score"], y, xerr=spread, fmt="o", color=COLOURS[0], label=label)
    if rows["quoted_score"].count():
        label = "quoted from the paper" + " (optimistic)" * (metric == "accuracy")
        axes.plot(
            rows["quoted_score"], y + 0.25, "D", color="0.2", fillstyle="none", ms=4, label=label
        )
    axes.axvline(baseline, color=GREY, linestyle=":", label="baseline")
    axes.set_yticks(y, map(short, rows["model"]))
    axes.set(ylim=(len(rows) - 0.4, -0.6), xlabel=f"Test {_METRICS[metric]}")
    if metric == "accuracy":
        axes.xaxis.set_major_formatter(_per_cent)
    axes.grid(axis="x")
    _legend(figure, axes)
    return figure


@_as_svg
def effects(trials: pl.DataFrame, keys: Mapping[str, bool], metric: str, held_out: str) -> Figure:
    """A dot for each trial. keys: The panels, and whether each has a logarithmic range."""
    across = min(len(keys), 3)
    down = -(-len(keys) // across)
    figure = Figure(figsize=(WIDTH if across > 1 else WIDTH / 2, 0.6 + 2.6 * down))
    looks, panels = _looks(trials["aggregator"]), list[Axes]()
    for number, key in enumerate(keys):
        axes = figure.add_subplot(down, across, number + 1, sharey=panels[0] if panels else None)
        panels.append(axes)
        rows = _placed(axes, trials.drop_nulls(key), key, keys[key])
        for (aggregator,), own in rows.group_by("aggregator", maintain_order=True):
            style = {"color": looks[aggregator]["color"], "alpha": 0.8, "linewidths": 0}
            axes.scatter(own["x"], own["validation_score"], 18, label=short(aggregator), **style)
        axes.set_xlabel(short(key))
        _score_axis(axes, metric, held_out)
        if number % across:
            axes.set_ylabel("")
    _legend(figure, *panels)
    return figure


def _placed(axes: Axes, trials: pl.DataFrame, key: str, logarithmic: bool) -> pl.DataFrame:
    """Give each trial its `x`. Few values stand side by side, each with its mean."""
    values = trials[key]
    if values.dtype.is_numeric() and values.n_unique() > MOST_LEVELS:
        if logarithmic:
            axes.set_xscale("log")
            axes.update_datalim([(x, trials["validation_score"][0]) for x in values])
            _tick_decades(axes.xaxis)
        else:
            axes.xaxis.set_major_locator(MaxNLocator(4))
        axes.xaxis.set_major_formatter("{x:g}")
        return trials.with_columns(x=values)
    levels = trials.group_by(key).agg(pl.col("validation_score").mean()).sort(key)
    at, names = np.arange(len(levels)), [short(text) for text in texts(levels[key])]
    axes.hlines(
        levels["validation_score"], at - 0.35, at + 0.35, color="0.1", label="average at this value"
    )
    tilt: dict[str, Any] = {"rotation": 30, "ha": "right"} if sum(map(len, names)) > 28 else {}
    axes.set_xticks(at, names, **tilt)
    jitter = np.random.default_rng(0).uniform(-0.25, 0.25, len(trials))
    return trials.with_columns(x=values.rank("dense").cast(pl.Float64) - 1 + jitter)


def _curve(epochs: pl.DataFrame, column: str) -> pl.DataFrame:
    """The mean and the range over the folds, as far as all of them were trained."""
    values = pl.col(column).fill_nan(None)
    curve = (
        epochs.group_by("epoch")
        .agg(mean=values.mean(), low=values.min(), high=values.max(), folds=pl.len())
        .filter(pl.col("folds") == pl.col("folds").max())
        .sort("epoch")
    )
    return curve.gather_every(-(-len(curve) // MOST_POINTS))


def _line(axes: Axes, curve: pl.DataFrame, **style: Any) -> None:
    axes.plot(curve["epoch"], curve["mean"], marker="o" * (len(curve) < 5), lw=1.3, **style)
    axes.set_xlabel("Epoch")
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    axes.grid(True)


def _score_axis(axes: Axes, metric: str, part: str) -> None:
    label = f"{part} {_METRICS[metric]}".strip()
    axes.set_ylabel(label[0].upper() + label[1:])
    axes.grid(True, axis="y")
    if metric == "accuracy":
        axes.yaxis.set_major_formatter(_per_cent)


def _per_cent(share: float, position: float) -> str:
    return f"{100 * share:.4g}%" if share <= 1 + 1e-9 else ""


def _tick_decades(axis: Axis) -> None:
    low, high = axis.get_data_interval()
    axis.set_major_locator(LogLocator(subs=(1, 3) if high < 200 * low else (1,), numticks=6))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter("{x:g}")


def _looks(aggregators: pl.Series) -> Mapping[str, dict[str, Any]]:
    """By name, so that an aggregator looks the same in all plots of a search."""
    return {
        name: {"color": COLOURS[i % len(COLOURS)], "linestyle": _DASHES[i // len(COLOURS) % 4]}
        for i, name in enumerate(aggregators.unique().sort())
    }


def _legend(figure: Figure, *panels: Axes) -> None:
    entries: dict[str, Any] = {}
    for axes in panels:
        handles, labels = axes.get_legend_handles_labels()
        entries |= dict(zip(labels, handles, strict=True))
    fitting = int(figure.get_figwidth() * 14 // (6 + sum(map(len, entries)) / len(entries)))
    figure.legend(entries.values(), entries, loc="outside lower center", ncols=max(1, fitting))
