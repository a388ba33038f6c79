"""Training one configuration, in this process."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter
from typing import Any

import polars as pl

from gnnx.core.checkpoints import Checkpoints
from gnnx.core.data import Dataset
from gnnx.core.errors import InputError, TrainingError
from gnnx.core.hardware import device_of
from gnnx.core.jobs import Epoch, Job, plan
from gnnx.experiments import folders, selection, yaml_files
from gnnx.experiments.inputs import config_of, identity_of, with_data
from gnnx.experiments.progress import displayed
from gnnx.experiments.ranges import read_range
from gnnx.experiments.settings import Source, nested, read_settings
from gnnx.experiments.tables import read_parquet, write_table
from gnnx.experiments.trials import memory_shortage


@dataclass(frozen=True, eq=False)
class TrainResult:
    """Scores are means over the folds, in `metric`.

    train_score: The finished models on their training parts.
    folds: Each fold's chosen row of `epochs`.
    """

    config: dict[str, Any]
    metric: str
    validation_score: float
    test_score: float
    test_std: float
    train_score: float
    baseline: selection.Baseline
    folds: pl.DataFrame
    epochs: pl.DataFrame
    seconds: float
    out: Path | None

    def to_json(self) -> dict[str, Any]:
        chosen = self.folds.select(*selection.FOLD, "epoch", "validation_score", "test_score")
        return {
            "config": self.config,
            "protocol": self.config["protocol"],
            "optimistic": self.config["protocol"] == "paper",
            "metric": self.metric,
            f"test_{self.metric}": self.test_score,
            "test_std": self.test_std,
            f"validation_{self.metric}": self.validation_score,
            f"train_{self.metric}": self.train_score,
            "baseline": self.baseline._asdict(),
            "folds": chosen.fill_nan(None).to_dicts(),
            "seconds": self.seconds,
            "out": self.out and str(self.out),
        }


def train(
    run: Source = None,
    /,
    *,
    out: str | Path | None = None,
    resume: bool = False,
    progress: bool = True,
    **overrides: Any,
) -> TrainResult:
    """Train a run, given as a YAML file or a mapping, with single keys replaced.

    >>> train(dataset="MUTAG", aggregator="sum", epochs=50).test_score

    `dataset` may be a `Dataset`, a list of PyG `Data` or a PyG dataset; a plugin may be a class.
    Models and results are saved only if `out` is given.
    """
    started = perf_counter()
    if out is not None or resume:
        out = folders.destination("train", out, resume)
    settings = read_settings(run, overrides.items())
    with settings.located():
        for key, value in settings.values.items():
            if key.startswith("search.") or read_range(key, value):
                raise InputError(f"{key} belongs to a search. Run it with gnnx tune.")
        values, dataset = with_data(settings.values)
        job = plan(nested(values), dataset)
        device_of(job.run)

    if out is None:
        return _result(job, _fit(job, dataset, None, progress), started, None)
    with folders.claimed(out, "train", identity_of(config_of(job), dataset), resume):
        folders.write_text(out / "run.yaml", yaml_files.dump(config_of(job)))
        if (out / "epochs.parquet").exists():
            rows = read_parquet(out / "epochs.parquet")
        else:
            rows = _fit(job, dataset, out.absolute(), progress)
        result = _result(job, rows, started, out)
        write_table(result.epochs, out / "epochs")
        write_table(result.folds, out / "folds")
        folders.write_json(out / "result.json", result.to_json())
        shutil.rmtree(out / folders.CHECKPOINTS, ignore_errors=True)
    return result


def _fit(job: Job, dataset: Dataset, out: Path | None, progress: bool) -> pl.DataFrame:
    checkpoints = Checkpoints(out / folders.CHECKPOINTS) if out else None
    title = f"{job.run.aggregator} on {dataset.name}"
    with displayed(title, job.epochs * len(job.folds), shown=progress) as display:
        for note in dataset.notes:
            display.say(f"Note: {note}", "dim")

        def watch(row: Epoch) -> None:
            display.advance(1, f"epoch {row.epoch}/{job.epochs}, loss {row.train_loss:.3f}")

        try:
            return selection.frame(job.train(job.folds, watch, out, checkpoints))
        except (MemoryError, RuntimeError) as error:
            if shortage := memory_shortage(error):
                raise TrainingError(shortage) from None
            raise


def _result(job: Job, rows: pl.DataFrame, started: float, out: Path | None) -> TrainResult:
    chosen = selection.choose(rows, job.run.protocol)
    scores = chosen.select(selection.scores()).row(0, named=True)
    return TrainResult(
        config=config_of(job),
        metric=job.metric,
        validation_score=scores["validation_score"],
        test_score=scores["test_score"],
        test_std=scores["test_std"],
        train_score=rows.select(pl.col("fit_score").mean()).item(),
        baseline=selection.baseline_of(job),
        folds=chosen,
        epochs=rows,
        seconds=perf_counter() - started,
        out=out,
    )
