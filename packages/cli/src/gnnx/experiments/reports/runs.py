"""The sections for a training and for a search."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from gnnx.experiments import selection
from gnnx.experiments.published import quoted_mcc
from gnnx.experiments.ranges import read_range
from gnnx.experiments.reports import commands, plots, quoted
from gnnx.experiments.reports.sections import (
    UNITS,
    Plot,
    Section,
    Table,
    figure,
    figures,
    product,
    texts,
)
from gnnx.experiments.space import VARIANT, name_of
from gnnx.experiments.tables import read_parquet

OPTIMISTIC = (
    "Optimistic: under the paper protocol, epochs and settings are chosen on the test folds. "
    "These figures are for comparison with the CPAN paper, and overstate accuracy on new data."
)
_SCORES = dict.fromkeys(
    ("validation_score", "test_score", "test_std", "quoted_score", "quoted_std"), pl.Float64
)

Json = Mapping[str, Any]


@dataclass(frozen=True)
class _Setting:
    """What all tables of one folder share. config: That of the run, or of any trial."""

    dataset: str
    config: Json
    metric: str
    baseline: selection.Baseline
    folds: int
    budget: str

    @property
    def optimistic(self) -> bool:
        return bool(self.config["protocol"] == "paper")

    @property
    def tested(self) -> str:
        return "test (optimistic)" if self.optimistic else "test"

    @property
    def held_out(self) -> str:
        return self.tested if self.optimistic else "validation"

    @property
    def facts(self) -> dict[str, str]:
        return {
            "Protocol": selection.protocol_label(self.config["protocol"]),
            "Baseline": f"{self.baseline.name}, {figure(self.metric, self.baseline.test_score)}",
            "Budget": self.budget,
        }

    def row(
        self,
        model: str,
        validation: float | None,
        test: float | None,
        spread: float | None,
        variant: Json | None = None,
    ) -> dict[str, Any]:
        """Under `paper` there is no validation part, and one fold has no spread."""
        paper: tuple[float | None, float | None] | None = None
        if variant and self.metric == "accuracy":
            paper = quoted.cpan(self.dataset, variant["aggregator"], variant["attention"])
        elif variant and self.dataset == "pbbg" and not self.config["splits"]:
            paper = quoted_mcc(variant["aggregator"], "pbbg-test", self.config["task"]), None
        scores = None if self.optimistic else validation, test, spread if self.folds > 1 else None
        return {
            "model": model,
            **dict(zip(_SCORES, (*scores, *(paper or (None, None))), strict=True)),
        }

    def overview(self, row: Json) -> dict[str, Any]:
        return {
            "dataset": self.dataset,
            **row,
            "metric": self.metric,
            "baseline_score": self.baseline.test_score,
            "protocol": "paper (optimistic)" if self.optimistic else "nested",
            "budget": self.budget,
        }


def train_section(folder: Path, identity: Json, result: Json) -> Section:
    config, metric, folds = (
        result["config"],
        result["metric"],
        read_parquet(folder / "folds.parquet"),
    )
    budget = product(fold=len(folds), epoch=config["epochs"])
    baseline = selection.Baseline(**result["baseline"])
    setting = _Setting(identity["dataset"], config, metric, baseline, len(folds), budget)
    scores = result[f"validation_{metric}"], result[f"test_{metric}"], result["test_std"]
    name = name_of(config, config["attention"] != "gat")
    row = setting.row(name, *scores, config)
    epochs = read_parquet(folder / "epochs.parquet")
    curves = plots.training_curves(epochs, metric, setting.held_out, baseline.test_score)
    over = ": the mean over the folds, and their range" if len(folds) > 1 else ""
    fitted = figure(metric, result[f"train_{metric}"])
    fit = f"The finished models score {fitted} on their training parts."
    return Section(
        f"{name} on {setting.dataset}",
        [
            _leaderboard(setting, "Result", [row], [fit]),
            Plot("curves", f"Training curves{over}", "svg", curves),
            _folds(setting, folds.drop("trial")),
        ],
        commands.command("gnnx train", commands.assignments(config)),
        commands.code_warnings(config[key] for key in VARIANT),
        [OPTIMISTIC] if setting.optimistic else [],
        setting.overview(row),
    )


def tune_section(folder: Path, identity: Json, result: Json) -> Section:
    spent, metric, best = result["budget"], result["metric"], result["best"]
    budget = product(trial=spent["trials"], fold=spent["folds"], epoch=spent["epochs"])
    if commands.is_adaptive(spent):
        steering = " and ".join(x for x in (spent["algorithm"], spent["scheduler"]) if x != "none")
        budget = (
            f"{product(trial=spent['trials'])} ({steering}) shared among "
            f"{product(fold=spent['folds'])}, of up to {product(epoch=spent['epochs'])}"
        )
    baseline, config = selection.Baseline(**result["baseline"]), result["trials"][0]["config"]
    setting = _Setting(result["dataset"], config, metric, baseline, spent["folds"], budget)
    trials, epochs = (read_parquet(folder / f"{name}.parquet") for name in ("trials", "epochs"))
    keys = [
        k for k in trials.columns[1 : trials.columns.index("status")] if trials[k].n_unique() > 1
    ]
    named = "attention" in keys or config["attention"] != "gat"
    rows = [
        setting.row(name_of(v, named), v["validation_score"], v["test_score"], v["test_std"], v)
        for v in result["leaderboard"]
    ]
    folds = read_parquet(folder / "folds.parquet")
    whole = setting.row("the whole search", None, None, None)
    notes = [
        f"Variants are in order of their {setting.held_out} score, each with its own best trials."
    ]
    if best:
        validation = folds.select(pl.col("validation_score").mean()).item()
        whole = setting.row(whole["model"], validation, best["test_score"], best["test_std"])
        values = texts(trials.filter(trial=best["trial"]).select("trial", *keys).row(0))
        listed = ", ".join(map("=".join, zip(["trial", *keys], values, strict=True)))
        notes.append(f"The best single run, in best.yaml: {listed}.")
    parts: list[Table | Plot] = [_leaderboard(setting, "Leaderboard", [*rows, whole], notes)]
    drawn = {key: read_range(key, identity.get(key)) for key in keys}
    scales = {key: range_.kind == "loguniform" for key, range_ in drawn.items() if range_}
    parts += _search_plots(setting, _frame([*rows, whole]), trials, epochs, scales)
    parts += [_trials(setting, trials, keys), _folds(setting, folds)]

    warnings = [OPTIMISTIC] if setting.optimistic else []
    for (cause,), failed in trials.filter(status="failed").group_by("error", maintain_order=True):
        warnings.append(f"{len(failed)} of {len(trials)} trials failed: {cause}")
    return Section(
        f"Search on {setting.dataset}",
        parts,
        commands.search_command(commands.search_settings(identity, result)),
        commands.code_warnings(name for key in VARIANT for name in trials[key].drop_nulls()),
        warnings,
        setting.overview(whole),
    )


def overview_section(rows: Sequence[Json]) -> Section:
    """Several runs side by side, in the order given: a ranking by test score would be a choice."""
    data = pl.DataFrame(rows, schema_overrides=_SCORES, infer_schema_length=None)

    def scores(*keys: str) -> list[str]:
        return [figure(row["metric"], *(row[key] for key in keys)) for row in rows]

    columns = {
        key.capitalize(): texts(data[key])
        for key in ("run", "dataset", "model", "protocol", "budget")
    }
    columns |= {
        "Validation": scores("validation_score"),
        "Test": scores("test_score", "test_std"),
        "Baseline": scores("baseline_score"),
    }
    notes = ["A validation score rises with the number of trials and epochs that it chose among."]
    if data["quoted_score"].count():
        columns["Paper (quoted)"] = scores("quoted_score", "quoted_std")
        notes += [_quotation(m) for m in data.drop_nulls("quoted_score")["metric"].unique().sort()]
    units = " or ".join(UNITS[metric] for metric in data["metric"].unique().sort())
    return Section(
        "Overview", [Table("overview", f"All runs: {units}", data, columns, {}, notes, 5)]
    )


def _frame(rows: Sequence[Json]) -> pl.DataFrame:
    return pl.DataFrame(rows, schema={"model": pl.String, **_SCORES})


def _quotation(metric: str) -> str:
    if metric == "mcc":
        return "Quoted MCC is from Table 1 of Craandijk and Bex (2024), who used their own sets."
    return (
        f"Quoted accuracies are from {quoted.SOURCE}. Its own are optimistic, as they were "
        f"chosen on the test folds ({quoted.CPAN_BUDGET})."
    )


def _leaderboard(setting: _Setting, title: str, rows: list[Json], notes: list[str]) -> Table:
    metric, baseline = setting.metric, setting.baseline
    rows = [*rows, setting.row(f"baseline: {baseline.name}", None, baseline.test_score, None)]
    for model, (accuracy, std) in (
        quoted.others(setting.dataset).items() if metric == "accuracy" else ()
    ):
        rows.append({"model": f"{model} (quoted)", "quoted_score": accuracy, "quoted_std": std})
    data = _frame(rows)
    columns = {"Model": texts(data["model"])}
    if not setting.optimistic:
        columns["Validation"] = figures(metric, data, "validation_score")
    columns[setting.tested.capitalize()] = figures(metric, data, "test_score", "test_std")
    if data["test_std"].count():
        notes = ["± is the standard deviation over the folds.", *notes]
    if data["quoted_score"].count():
        columns["Paper (quoted)"] = figures(metric, data, "quoted_score", "quoted_std")
        notes = [*notes, _quotation(metric)]
    full_title = f"{title}: {UNITS[metric]} on {setting.dataset}"
    return Table(title.lower(), full_title, data, columns, setting.facts, notes)


def _folds(setting: _Setting, folds: pl.DataFrame) -> Table:
    places = [key for key in (*selection.FOLD, "trial", "epoch") if key in folds]
    scores = {"validation_score": "Validation"} if not setting.optimistic else {}
    scores["test_score"] = setting.tested.capitalize()
    columns = {key.capitalize(): texts(folds[key]) for key in places}
    columns |= {header: figures(setting.metric, folds, key) for key, header in scores.items()}
    title = f"What each fold chose: {UNITS[setting.metric]} on {setting.dataset}"
    return Table(
        "folds", title, folds.select(*places, *scores), columns, setting.facts, (), 0, True
    )


def _trials(setting: _Setting, trials: pl.DataFrame, keys: Sequence[str]) -> Table:
    ranked = trials.sort("validation_score", descending=True, nulls_last=True, maintain_order=True)
    score = "optimistic_test_score" if setting.optimistic else "validation_score"
    data = ranked.select("trial", *keys, "status", pl.col("validation_score").alias(score))
    columns = {key: texts(data[key]) for key in data.columns[:-1]}
    columns[setting.held_out] = figures(setting.metric, data, score)
    title = f"All trials: {UNITS[setting.metric]} on {setting.dataset}"
    return Table("trials", title, data, columns, setting.facts, (), 0, True)


def _search_plots(
    setting: _Setting,
    rows: pl.DataFrame,
    trials: pl.DataFrame,
    epochs: pl.DataFrame,
    scales: Mapping[str, bool],
) -> list[Plot]:
    metric, held_out, baseline = setting.metric, setting.held_out, setting.baseline.test_score
    drawn = []
    if len(rows := rows.drop_nulls("test_score")):
        image = plots.leaderboard(rows, metric, setting.tested, baseline)
        drawn.append(Plot("leaderboard", "Test scores, in the leaderboard's order", "svg", image))
    if len(epochs):
        epochs = epochs.join(
            trials.select("trial", *VARIANT), on="trial", maintain_order="left", validate="m:1"
        )
        chosen = selection.choose(epochs, setting.config["protocol"], VARIANT)
        own = epochs.join(chosen, on=["trial", *selection.FOLD], how="semi").sort(VARIANT)
        image = plots.variant_curves(own, metric, held_out, baseline)
        title = "Curves: the mean over the folds, each with the trial that it chose for the variant"
        drawn.append(Plot("curves", title, "svg", image))
    scored = trials.drop_nulls("validation_score")
    if searched := {key: log for key, log in scales.items() if scored[key].count()}:
        image = plots.effects(scored, searched, metric, held_out)
        title = "Effect of each hyperparameter: a dot is a trial, and the other values vary too"
        if (scored["status"] != "finished").any():
            title += "; some were stopped early"
        drawn.append(Plot("effects", title, "svg", image))
    return drawn
