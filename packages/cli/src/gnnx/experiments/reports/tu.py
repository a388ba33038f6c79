"""The TU suite's tables and its figure. The terminal, the suite's folder and reports share them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from gnnx.experiments.reports import commands, plots, quoted
from gnnx.experiments.reports.sections import (
    ABSENT,
    Plot,
    Section,
    Table,
    figure,
    figures,
    product,
    texts,
)
from gnnx.experiments.selection import protocol_label
from gnnx.experiments.tables import read_parquet

Json = Mapping[str, Any]

LEVEL = 0.1
"""Of significance, as in the paper."""
ONLY_QUOTED = ("PSCN", "DGCNN", "CapsGNN")
TABLE_NAMES = (
    *("nested", "paper", "optimism", "quoted", "training", "tuning"),
    *("tests-nested", "tests-paper"),
)
_SHOWN_ELSEWHERE = ("protocol", "attention", "epochs", "folds", "max_folds", "repeats", "splits")
_MARKS = (
    f"* better than Original with the same attention, by the paper's paired t-test at {LEVEL:.0%}; "
    "** also by the test of Nadeau and Bengio with Holm's correction."
)


def tu_section(folder: Path, identity: Json, result: Json) -> Section:
    request = result["request"]
    options: list[commands.Option] = [("--budget", result["budget"])]
    options += [("--aggregator", name) for name in request["aggregators"]]
    options += [("--data", name) for name in request["data"]]
    options += commands.assignments(request["settings"])
    plugins = [*request["aggregators"], request["settings"].get("attention", "")]
    return Section(
        "TU suite",
        tu_parts(result, read_parquet(folder / "curves.parquet")),
        commands.command("gnnx eval --suite tu", options),
        [*commands.code_warnings(plugins), *result["notes"]],
        [f"{name} failed: {why}" for name, why in result["failed"].items()],
    )


def tu_parts(result: Json, curves: pl.DataFrame) -> list[Table | Plot]:
    tables = tu_tables(result)
    cells = pl.DataFrame(result["results"], infer_schema_length=None)
    shown = curves["protocol"][0]
    attention = next(iter(cells["attention"].drop_nulls()), None)
    drawn = cells.filter(
        pl.col("attention").is_null() | pl.col("attention").eq_missing(attention),
        pl.col("features").is_null(),
        protocol=shown,
    )
    title = "Training accuracy during each epoch, as the mean over the folds"
    title += f", with the attention {attention}" if attention else ""
    fits = Plot("figure-1", title, "svg", plots.fits(curves.filter(protocol=shown), drawn))
    return [*(t for t in tables if not t.folded), fits, *(t for t in tables if t.folded)]


def tu_tables(result: Json) -> list[Table]:
    """Those that are not folded are the headline."""
    view = _View(result)
    tables = [view.accuracies(protocol) for protocol in reversed(view.protocols)]
    return [*tables, *view.optimism(), *view.against_the_paper(), view.fits(), *view.details()]


class _View:
    def __init__(self, result: Json) -> None:
        self.result = result
        self.cells = pl.DataFrame(result["results"], infer_schema_length=None)
        self.protocols: list[str] = list(result["datasets"][0]["epochs"])
        self.settings: Json = result["request"]["settings"]
        self.tests: Sequence[Json] = result["tests"]
        self.sets: list[str] = [each["dataset"] for each in result["datasets"]]

    def accuracies(self, protocol: str) -> Table:
        cells, marks = self.cells.filter(protocol=protocol), self._marks(protocol)
        columns = self._grid(
            cells, lambda c: _accuracy(c) + marks.get((c["dataset"], c["name"]), "")
        )
        sizes = dict(cells.group_by("name").agg("parameters").rows())
        columns = {
            "Model": columns.pop("Model"),
            "Parameters": [_thousands(sizes[name]) for name in _names(cells)],
            **columns,
        }
        notes = []
        if (cells["folds"] > 1).any():
            notes.append("± is the standard deviation over folds.")
            notes += [_MARKS] * ("original" in cells["model"])
        if len(self.sets) > 1:
            notes.append("Parameters range from the least to the most over the sets.")
        if self.result["budget"] == "quick" and "epochs" not in self.settings:
            notes.append("This budget is too short to rank aggregators.")
        if protocol == "paper" and any(map(quoted.others, self.sets)):
            for name in ONLY_QUOTED:
                quotes = (quoted.others(each).get(name) for each in self.sets)
                row = [f"{name} (quoted)", ABSENT, *(_quoted(quote) for quote in quotes)]
                for column, text in zip(columns.values(), row, strict=True):
                    column.append(text)
            notes.append(f"Quoted rows are from {quoted.SOURCE}, on other folds.")
        title = f"Test accuracy (%), {protocol} protocol" + " (optimistic)" * (protocol == "paper")
        return Table(protocol, title, _bare(cells), columns, self._facts(protocol), notes)

    def optimism(self) -> Iterator[Table]:
        if "nested" not in self.protocols:
            return
        beside = self.cells.filter(protocol="paper").select("dataset", "name", paper="accuracy")
        cells = (
            self.cells.filter(protocol="nested")
            .select("dataset", "name", "baseline", "optimism", nested="accuracy")
            .join(beside, ["dataset", "name"], how="left", maintain_order="left")
        )

        def written(cell: Json) -> str:
            both = (
                f"{100 * cell[key]:.1f}" for key in ("nested", "paper") if cell[key] is not None
            )
            return f"{' / '.join(both)} ({100 * cell['optimism']:+z.1f})"

        note = (
            "In brackets: the points that the nested runs gain when their epoch, or an SVM's "
            "settings, is chosen by the mean over the test folds. The paper protocol also trains "
            "on the validation part, chooses the hyperparameters on the test folds, and may "
            "train for longer."
        )
        order = " / ".join(reversed(self.protocols))
        title = f"Test accuracy (%), {order}, and the optimism of choosing on the test folds"
        facts = self._facts(*reversed(self.protocols))
        yield Table("optimism", title, _bare(cells), self._grid(cells, written), facts, [note])

    def against_the_paper(self) -> Iterator[Table]:
        cells = self.cells.filter(pl.col("quoted_accuracy").is_not_null())
        if len(cells):

            def written(cell: Json) -> str:
                gain = 100 * (cell["accuracy"] - cell["quoted_accuracy"])
                return f"{figure('accuracy', cell['quoted_accuracy'])} ({gain:+z.1f})"

            title = "Quoted test accuracy (%), and the points by which ours differs"
            note = (
                f"Quoted from {quoted.SOURCE} and its text, on other folds. Its own networks had "
                f"{quoted.CPAN_BUDGET}; it takes GIN and the WL kernel from earlier papers."
            )
            columns, facts = self._grid(cells, written), self._facts("paper")
            yield Table("quoted", title, _bare(cells), columns, facts, [note], folded=True)

    def fits(self) -> Table:
        protocol = self.protocols[0]
        cells = self.cells.filter(pl.col("train_accuracy").is_not_null(), protocol=protocol)
        columns = self._grid(cells, lambda cell: figure("accuracy", cell["train_accuracy"]))
        note = (
            "An SVM is at its most flexible setting. A network is scored after its last epoch, "
            "with BatchNorm's running statistics, so a short run may lie well below its curve."
        )
        data = cells.select("dataset", "name", "train_accuracy")
        title = "Final training accuracy (%)"
        return Table("training", title, data, columns, self._facts(protocol), [note], folded=True)

    def details(self) -> Iterator[Table]:
        for protocol in reversed(self.protocols):
            if tests := [test for test in self.tests if test["protocol"] == protocol]:
                yield self._comparisons(pl.DataFrame(tests, infer_schema_length=None), protocol)
        if self.result["tuning"]:
            data = pl.DataFrame(self.result["tuning"], infer_schema_length=None)
            settings = data.columns[: data.columns.index("validation_accuracy")]
            columns = {key: texts(data[key]) for key in settings}
            columns["Validation (%)"] = figures("accuracy", data, "validation_accuracy")
            columns |= {f"Folds, {p}": texts(data[f"folds_{p}"]) for p in self.protocols}
            title = "The hyperparameters that f-additive tried, and the folds that took each"
            yield Table("tuning", title, data, columns, self._facts(*self.protocols), folded=True)

    def _comparisons(self, tests: pl.DataFrame, protocol: str) -> Table:
        columns = {key.capitalize(): texts(tests[key]) for key in ("dataset", "name", "against")}
        columns["Points"] = [f"{100 * gain:+z.2f}" for gain in tests["difference"]]
        headers = {"p_paired": "Paired t", "p_nadeau_bengio": "Nadeau-Bengio", "p_holm": "and Holm"}
        for key, header in headers.items():
            columns[header] = [ABSENT if p is None else f"{p:.3f}" for p in tests[key]]
        note = "Two-sided p-values. Holm's correction counts all the pairs of one dataset."
        title = f"Every two networks with the same attention, {protocol} protocol"
        facts = self._facts(protocol)
        return Table(
            f"tests-{protocol}", title, _bare(tests), columns, facts, [note], 3, folded=True
        )

    def _marks(self, protocol: str) -> dict[tuple[str, str], str]:
        originals = set(self.cells.filter(model="original")["name"])
        marks = {}
        for test in self.tests:
            pair = test["name"], test["against"]
            better, worse = pair if test["difference"] > 0 else reversed(pair)
            if test["protocol"] == protocol and worse in originals:
                ps = (test["p_paired"], test["p_holm"])
                marks[test["dataset"], better] = "".join("*" for p in ps if _significant(p))
        return marks

    def _grid(self, cells: pl.DataFrame, written: Callable[[Json], str]) -> dict[str, list[str]]:
        found = {(cell["name"], cell["dataset"]): written(cell) for cell in cells.to_dicts()}
        columns = {"Model": _names(cells)}
        for each in self.sets:
            header = each + " " * (each in ("Model", "Parameters"))  # a user's set may be
            columns[header] = [found.get((name, each), ABSENT) for name in columns["Model"]]
        return columns

    def _facts(self, *protocols: str) -> dict[str, str]:
        spent: dict[str, list[str]] = {}
        for each in self.result["datasets"]:
            name = each["dataset"]
            if each["sampled_from"]:
                name += f" ({each['graphs']:,} of its {each['sampled_from']:,} graphs)"
            spent.setdefault(_spent(each, protocols), []).append(name)
        budgets = "; ".join(f"{', '.join(names)}: {how}" for how, names in spent.items())
        given = [f"{k}={v}" for k, v in self.settings.items() if k not in _SHOWN_ELSEWHERE]
        return {
            "Protocol": " / ".join(map(protocol_label, protocols)),
            "Baseline": "the majority class",
            "Budget": f"{self.result['budget']}. {budgets}",
            **({"Settings": ", ".join(given)} if given else {}),
        }


def _bare(data: pl.DataFrame) -> pl.DataFrame:
    """In a CSV file, these columns would hide the facts that have their names."""
    return data.drop("protocol", "baseline", strict=False)


def _spent(column: Json, protocols: Sequence[str]) -> str:
    kind = "fixed" if column["fixed_splits"] else "drawn"
    part = f"{column['folds']} of " * (column["folds"] < column["of_folds"])
    repeats = f"{product(repeat=column['repeats'])} × " * (column["repeats"] > 1)
    epochs = " / ".join(str(column["epochs"][protocol]) for protocol in protocols)
    text = (
        f"{repeats}{part}{column['of_folds']} {kind} folds × {epochs} epoch{'s' * (epochs != '1')}"
    )
    if column["candidates"]:
        tuning = product(candidate=column["candidates"], epoch=column["tuning_epochs"])
        text += f", tuned by {tuning}"
    return text


def _names(cells: pl.DataFrame) -> list[str]:
    """The baselines come last."""
    ordered = cells.sort("baseline", maintain_order=True)
    return ordered["name"].unique(maintain_order=True).to_list()


def _significant(p: float | None) -> bool:
    return p is not None and p < LEVEL


def _accuracy(cell: Json) -> str:
    return figure("accuracy", cell["accuracy"], cell["std"] if cell["folds"] > 1 else None)


def _quoted(quote: quoted.Quoted | None) -> str:
    return figure("accuracy", *quote) if quote else ABSENT


def _thousands(counts: Sequence[int | None]) -> str:
    """They depend on each set's features, classes and width."""
    known = sorted(count for count in counts if count is not None)
    ends = dict.fromkeys(
        f"{count / 1e3:.1f}k" if count >= 1000 else str(count)
        for count in (*known[:1], *known[-1:])
    )
    return "–".join(ends) or ABSENT
