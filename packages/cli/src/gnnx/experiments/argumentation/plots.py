"""The suite's plots, as PNG files."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from gnnx.core.files import atomically
from gnnx.experiments.argumentation.results import SuiteResult
from gnnx.experiments.argumentation.rows import BASELINE
from gnnx.experiments.argumentation.scoring import EXACT
from gnnx.experiments.argumentation.solver_rows import MODES, NEURAL
from gnnx.experiments.plot_style import COLOURS, STYLE, short

PANELS_ACROSS = 4
MOST_GROUPS = 60


def write_plots(result: SuiteResult) -> list[Path]:
    paths = []
    budgets = ", ".join(dict.fromkeys(row.run.budget for row in result.rows))
    with rc_context(STYLE):
        for name, figure in {
            "mcc": _table(result),
            "families": _breakdown(result, result.families, "family"),
            "sizes": _breakdown(result, result.sizes, "size"),
            "steps": _steps(result),
            "times": _times(result),
        }.items():
            figure.suptitle(f"{figure.get_suptitle()}\nTraining budget: {budgets}", size=10)
            paths.append(result.out / f"{name}.png")
            with atomically(paths[-1]) as partial:
                figure.savefig(partial, format="png")
    return paths


def _table(result: SuiteResult) -> Figure:
    figure = _figure(result, f"Pooled MCC on {result.task}, with 95% intervals over frameworks")
    for axes, cells in _panels(result, figure, result.results):
        for y, cell in enumerate(cells.iter_rows(named=True)):
            colour = _colour(result, cell["model"])
            axes.plot(cell["mcc"], y, "o", color=colour)
            if cell["mcc_low"] is not None:
                axes.plot([cell["mcc_low"], cell["mcc_high"]], [y, y], color=colour)
            if cell["paper_mcc"] is not None:
                axes.plot(cell["paper_mcc"], y + 0.25, "D", color="0.3", fillstyle="none", ms=4)
            if cell["model"] == BASELINE:
                axes.axvline(cell["mcc"], color=colour, linestyle=":", linewidth=1)
        _name_rows(axes, cells, "MCC")
    if result.results["paper_mcc"].count():
        marker = Line2D([], [], color="0.3", marker="D", fillstyle="none", ms=4, linestyle="")
        label = "quoted from the paper, on its own sets"
        figure.legend([marker], [label], loc="outside lower center")
    return figure


def _steps(result: SuiteResult) -> Figure:
    figure = _figure(result, f"Pooled MCC on {result.task} after each step")
    lines = {}
    for axes, cells in _panels(result, figure, result.steps):
        for (model,), curve in cells.group_by("model", maintain_order=True):
            (lines[model],) = axes.plot(curve["step"], curve["mcc"], color=_colour(result, model))
        baseline = result.results.filter(model=BASELINE, dataset=cells["dataset"][0])["mcc"][0]
        lines[BASELINE] = axes.axhline(baseline, color=_colour(result, BASELINE), linestyle=":")
        axes.set(xlabel="Steps", ylabel="MCC")
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
        axes.grid()
    labels = [short(name) for name in lines]
    across = min(len(lines), 2 * len(result.columns), 7)
    figure.legend(lines.values(), labels, loc="outside lower center", ncols=across)
    return figure


def _times(result: SuiteResult) -> Figure:
    figure = _figure(result, "Time for one framework on one thread: mean (dot), median (tick)")
    figures = 1e3 * result.times.select("mean_seconds", "median_seconds").to_numpy()
    for axes, cells in _panels(result, figure, result.times):
        for y, cell in enumerate(cells.iter_rows(named=True)):
            colour, mean = _colour(result, cell["model"]), 1e3 * cell["mean_seconds"]
            axes.plot(mean, y, ">" if cell["timed_out"] else "o", color=colour)
            axes.plot(1e3 * cell["median_seconds"], y, "|", color=colour, ms=11)
        axes.set(xscale="log", xlim=(figures.min() / 4, figures.max() * 4))
        axes.xaxis.set_major_formatter("{x:g}")
        axes.minorticks_off()
        axes.set_title(f"{short(cells['dataset'][0])} ({cells['frameworks'][0]} timed)", size=10)
        stops = cells["timed_out"].sum()
        _name_rows(axes, cells, "Milliseconds" + (f" (▶ {stops} timed out)" if stops else ""))
    return figure


def _breakdown(result: SuiteResult, cells: pl.DataFrame, key: str) -> Figure:
    models = result.results["model"].unique(maintain_order=True).to_list()
    groups = cells.filter(model=BASELINE).select("dataset", key, "frameworks").rows()
    scores = {row[:3]: row[3] for row in cells.select("dataset", key, "model", "mcc").rows()}
    shown = groups[:MOST_GROUPS]
    grid = np.array([[scores[*group[:2], model] for model in models] for group in shown], float)

    figure = Figure(figsize=(3.6 + 0.8 * len(models), 1.6 + 0.24 * len(shown)))
    axes = figure.subplots()
    axes.imshow(grid, cmap="Blues", vmin=0, vmax=1.15, aspect="auto")
    for (y, x), value in np.ndenumerate(grid):
        text = "–" if np.isnan(value) else f"{value:.2f}"
        axes.text(x, y, text, ha="center", va="center", color="white" if value > 0.65 else "black")
    for y in range(1, len(shown)):
        if shown[y][0] != shown[y - 1][0]:
            axes.axhline(y - 0.5, color="white", linewidth=4)
    labels = [f"{short(dataset)}: {short(group)} ({count:,})" for dataset, group, count in shown]
    axes.set_yticks(range(len(shown)), labels)
    tilt = 90 if max(map(len, models)) > 10 else 0
    axes.set_xticks(range(len(models)), map(short, models), rotation=tilt)
    axes.tick_params(length=0, labeltop=True, labelbottom=False)
    axes.spines[:].set_visible(False)
    what = "number of arguments" if key == "size" else key
    part = f", the first {len(shown)} of {len(groups):,}" if len(groups) > len(shown) else ""
    figure.suptitle(f"Pooled MCC on {result.task} by {what}{part}")
    figure.supxlabel("In brackets: frameworks. A dash: all labels are alike.", fontsize=8)
    return figure


def _figure(result: SuiteResult, title: str) -> Figure:
    down, across = _arrangement(len(result.columns))
    height = 1 + down * (1.2 + 0.25 * max(len(result.rows) + 2 * bool(result.solver), 4))
    figure = Figure(figsize=(max(5.5, 3 * across), height))
    figure.suptitle(title)
    return figure


def _panels(
    result: SuiteResult, figure: Figure, cells: pl.DataFrame
) -> Iterator[tuple[Axes, pl.DataFrame]]:
    parts = cells.partition_by("dataset", maintain_order=True)
    for number, (part, column) in enumerate(zip(parts, result.columns, strict=True), start=1):
        axes = figure.add_subplot(*_arrangement(len(parts)), number)
        axes.set_title(f"{short(column.name)} ({len(column.data):,} of {column.total:,})", size=10)
        yield axes, part


def _arrangement(panels: int) -> tuple[int, int]:
    return -(-panels // PANELS_ACROSS), min(panels, PANELS_ACROSS)


def _name_rows(axes: Axes, cells: pl.DataFrame, unit: str) -> None:
    axes.set_yticks(range(len(cells)), map(short, cells["model"]))
    axes.set(ylim=(len(cells) - 0.5, -0.5), xlabel=unit)
    axes.grid(axis="x")
    if NEURAL in (models := cells["model"].to_list()):
        axes.axhline(models.index(NEURAL) - 0.5, color="0.3", linewidth=0.8)


def _colour(result: SuiteResult, model: str) -> str:
    colours = {row.name: COLOURS[i % len(COLOURS)] for i, row in enumerate(result.rows)}
    return {**dict.fromkeys(MODES, "0.1"), **colours, BASELINE: "0.45", EXACT: "0.1"}[model]
