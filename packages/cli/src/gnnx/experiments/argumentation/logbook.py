"""What MLflow is told of the suite: a parent, and a child for each trial and for each cell."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from gnnx.experiments.argumentation.results import TABLES, SuiteResult
from gnnx.experiments.argumentation.retraining import Retraining
from gnnx.experiments.inputs import config_of
from gnnx.experiments.settings import flat
from gnnx.experiments.tracking import Entry, version_tags
from gnnx.experiments.trials import Outcome

Log = Callable[[Entry], None]
NAME = "eval argumentation"
CURVES = {
    "train_loss": "train_loss",
    "validation_loss": "validation_loss",
    "validation_mcc": "validation_score",
}


def log_start(log: Log, params: Mapping[str, Any], out: Path) -> None:
    log(Entry("", NAME, "RUNNING", params, {**version_tags(), "out": out.absolute()}))


def log_trial(log: Log, work: Retraining, outcome: Outcome) -> None:
    name = f"train {work.name_of(outcome.trial)}"
    curves = {
        metric: [(row.epoch, getattr(row, field)) for row in outcome.rows]
        for metric, field in CURVES.items()
    }
    log(
        Entry(
            f"trial-{outcome.trial.number}",
            name,
            "FAILED" if outcome.error else "FINISHED",
            flat(config_of(work.jobs[outcome.trial.number])),
            {"error": outcome.error or ""},
            {"seconds": outcome.seconds} if outcome.seconds else {},
            curves,
        )
    )


def log_result(log: Log, result: SuiteResult, plots: Sequence[Path]) -> None:
    hashes = {column.name: column.data.digest for column in result.columns}
    for number, cell in enumerate(result.results.iter_rows(named=True)):
        keys = {key: cell.pop(key) for key in ("model", "dataset")}
        tags = {"dataset_hash": hashes[keys["dataset"]], "quoted_paper_mcc": cell.pop("paper_mcc")}
        metrics = {key: value for key, value in cell.items() if value is not None}
        metrics["seconds_per_framework"] = result.times.filter(**keys)["mean_seconds"].item()
        log(
            Entry(
                f"cell-{number}",
                "{model} on {dataset}".format(**keys),
                tags={**keys, **{key: value for key, value in tags.items() if value}},
                metrics=metrics,
                curves={"mcc_by_step": result.steps.filter(**keys).select("step", "mcc").rows()},
            )
        )
    files = [result.out / "result.json", *(result.out / f"{name}.csv" for name in TABLES), *plots]
    artifacts = [str(path.absolute()) for path in files]
    log(Entry("", NAME, "FAILED" if result.failed else "FINISHED", artifacts=artifacts))
