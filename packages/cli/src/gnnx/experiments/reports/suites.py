"""The sections for the suites of `gnnx eval`."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import polars as pl

from gnnx.experiments import published
from gnnx.experiments.reports import commands
from gnnx.experiments.reports.sections import (
    ABSENT,
    Plot,
    Section,
    Table,
    figure,
    product,
    texts,
)

_PNG = b"\x89PNG\r\n\x1a\n"
_MOST_CELLS = 1_000_000
_PLOTS = {
    "mcc": "MCC with its intervals",
    "steps": "MCC after each step",
    "families": "MCC by family",
    "sizes": "MCC by size",
    "times": "Time for one framework",
}

Json = Mapping[str, Any]


def argumentation_section(folder: Path, identity: Json, result: Json) -> Section:
    cells, families, sizes, times = (
        pl.DataFrame(result[name], infer_schema_length=None)
        for name in ("results", "families", "sizes", "times")
    )
    task, facts = result["task"], _argumentation_facts(result)
    notes = []
    if cells["mcc_std"].count():
        notes.append("± is the standard deviation over seeds.")
    if cells["paper_mcc"].count():
        notes.append(
            "Quoted figures are from Table 1 of Craandijk and Bex (2024), on their own sets."
        )
    if solver := result.get("solver"):
        proven = cells.filter(model="auto").select("dataset", "proven_share").rows()
        shown = ", ".join(f"{figure('accuracy', share)}% on {name}" for name, share in proven)
        notes.append(
            "neural and auto are modes of gnnx solve, and no part of the comparison. neural does "
            f"not search. auto has {solver['timeout']:g} s for a framework, and proves {shown}."
        )
    data = cells.rename({"paper_mcc": "quoted_mcc"})
    measured = _across(cells, ["model"], "dataset", lambda c: figure("mcc", c["mcc"], c["mcc_std"]))
    quotes = _across(cells, ["model"], "dataset", _quoted)
    columns = {}
    for header, column in measured.items():
        columns[header] = column
        if header != "Model" and set(quotes[header]) != {ABSENT}:
            columns[f"{header} (quoted)"] = quotes[header]
    shares = _across(cells, ["model"], "dataset", _shares)
    title = "Accuracy / frameworks without an error (%)"
    parts: list[Table | Plot] = [
        Table("results", f"Pooled MCC on {task}", data, columns, facts, notes),
        Table(
            "shares", title, cells.select("model", "dataset", "accuracy", "flawless"), shares, facts
        ),
    ]
    for name, title in _PLOTS.items():
        path = folder / f"{name}.png"
        if path.is_file() and (image := path.read_bytes()).startswith(_PNG):
            parts.append(Plot(name, title, "png", image))
    title = f"Pooled MCC on {task}: 95% bootstrap intervals over frameworks"
    data = cells.select("model", "dataset", "mcc_low", "mcc_high", "gain_low", "gain_high")
    columns = _across(cells, ["model"], "dataset", _interval)
    parts.append(Table("intervals", title, data, columns, facts, folded=True))
    alike = ["A dash: all labels are alike, so MCC is undefined."]
    for name, key, rows in (("families", "family", families), ("sizes", "size", sizes)):
        columns = _across(rows, ["dataset", key], "model", lambda c: figure("mcc", c["mcc"]))
        parts.append(
            Table(name, f"Pooled MCC on {task} by {key}", rows, columns, facts, alike, 2, True)
        )
    title, columns = "Mean time for one framework (ms)", _across(times, ["model"], "dataset", _time)
    parts.append(Table("times", title, times, columns, facts, folded=True))
    return Section(
        f"Argumentation suite, {task}",
        parts,
        *_argumentation_command(identity, result),
        [*result["notes"], *_failures(result)],
    )


def expressivity_section(folder: Path, identity: Json, result: Json) -> Section:
    facts = {
        "Baseline": "the 1-WL test, which tells every pair apart",
        "Budget": f"{result['draws']} random draws of weights and features, without training",
        "Attention": result["attention"],
    }
    parts = []
    if result["results"]:
        cells = pl.DataFrame(result["results"], infer_schema_length=None)
        columns = _across(cells, ["aggregator"], "case", _verdict)
        note = "In brackets: the pairs that the aggregator confuses."
        parts.append(
            Table("results", "Does it tell every pair apart?", cells, columns, facts, [note])
        )
        lost = cells.filter(separates=False).select("aggregator", "case", "counterexample")
        if len(lost):
            columns = {key.capitalize(): texts(lost[key]) for key in lost.columns}
            note = "Braces hold a neighbourhood, its centre first. Numbers lie on a line."
            title = "The smallest pairs that get the same result"
            parts.append(Table("counterexamples", title, lost, columns, facts, [note], 3))
    options: list[commands.Option] = [("--aggregator", name) for name in result["aggregators"]]
    options += commands.assignments({key: result[key] for key in ("attention", "options")})
    return Section(
        "Expressivity suite",
        parts,
        commands.command("gnnx eval --suite expressivity", options),
        commands.code_warnings([*result["aggregators"], result["attention"]]),
        _failures(result),
    )


def _across(
    cells: pl.DataFrame, down: list[str], across: str, written: Callable[[Json], str]
) -> dict[str, list[str]]:
    rows = cells.select(down).unique(maintain_order=True)
    if len(rows) * cells[across].n_unique() > _MOST_CELLS:
        raise ValueError(f"a table would have more than the limit of {_MOST_CELLS:,} cells")
    found = {(*(c[key] for key in down), c[across]): written(c) for c in cells.to_dicts()}
    columns = {key.capitalize(): texts(rows[key]) for key in down}
    for header in cells[across].unique(maintain_order=True):
        cleared = header + " " * (header in columns)  # a user's set may be called Model
        columns[cleared] = [found.get((*row, header), ABSENT) for row in rows.rows()]
    return columns


def _interval(cell: Json) -> str:
    return ABSENT if cell["mcc_low"] is None else f"[{cell['mcc_low']:.3f}, {cell['mcc_high']:.3f}]"


def _quoted(cell: Json) -> str:
    return ABSENT if cell["paper_mcc"] is None else f"{cell['paper_mcc']:.2f}"


def _shares(cell: Json) -> str:
    return " / ".join(figure("accuracy", cell[key]) for key in ("accuracy", "flawless"))


def _time(cell: Json) -> str:
    text = f"{1e3 * cell['mean_seconds']:,.2f}"
    return f"over {text} ({cell['timed_out']} timed out)" if cell["timed_out"] else text


def _verdict(cell: Json) -> str:
    return "yes" if cell["separates"] else f"no ({cell['confused']} of {cell['pairs']})"


def _failures(result: Json) -> list[str]:
    return [f"{name} failed: {cause}" for name, cause in result["failed"].items()]


def _argumentation_facts(result: Json) -> dict[str, str]:
    recipes: dict[str, list[str]] = {}
    for row in result["models"]:
        run = row["config"]
        spent = product(seed=len(row["seeds"]), epoch=run["epochs"])
        how = f"{run['budget']} ({spent} on {run['dataset']}, width {run['hidden']})"
        if run["protocol"] == "paper":
            how += ", optimistic on that set's test part"
        recipes.setdefault(how, []).append(row["model"])
    scored = [f"{d['scored']:,} of {d['total']:,} in {d['dataset']}" for d in result["datasets"]]
    return {
        "Baseline": "grounded, which accepts exactly the grounded extension",
        "Budget": "; ".join(f"{', '.join(names)} at {how}" for how, names in recipes.items()),
        "Frameworks": ", ".join(scored),
    }


def _argumentation_command(identity: Json, result: Json) -> tuple[str, list[str]]:
    options: list[commands.Option] = [("--budget", result["budget"])]
    notes, rows = list[str](), result["models"]
    if identity["train"]:
        trials = [trial.rpartition(" seed ") for trial in identity["trials"]]
        names = list(dict.fromkeys(name for name, _, _ in trials))
        options += [("--train", "--seeds", str(len(trials) // len(names)))]
        options += [("--aggregator", name) for name in names]
        given = {*identity["models"]}
        trained = next((row for row in rows if not given & {*row["folders"]}), rows[0])
        shared = {k: v for k, v in trained["config"].items() if k not in ("aggregator", "budget")}
        options += commands.assignments({**shared, "seed": identity["seed"]})
        notes += commands.code_warnings(names)
    solver = result.get("solver") or {}
    if solver.get("model"):
        options.append(("--model", solver["model"]))
    # Naming the default rows would drop the solver's.
    for path in map(Path, identity["models"] if not solver or solver["model"] else ()):
        shipped = path.parts[-4:-1] == ("experiments", "argumentation", "weights")
        options.append(("--aggregator", path.name) if shipped else ("--model", str(path)))
    columns = result["datasets"]
    names = [column["dataset"] for column in columns]
    if tuple(names[:3]) != published.SETS[:3] or (
        result["budget"] == "quick" and not columns[0]["sample"]
    ):
        options += [("--data", name) for name in names]
        notes.append(
            "A --data folder goes by its name here: give its path, or list it in GNNX_DATA."
        )
    return commands.command("gnnx eval --suite argumentation", options), notes
