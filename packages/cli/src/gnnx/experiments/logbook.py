"""What MLflow is told of a search: one parent run, and a child for each trial."""

from collections.abc import Mapping
from functools import partial
from math import inf
from pathlib import Path
from time import monotonic
from typing import Any

import polars as pl

from gnnx.experiments import selection
from gnnx.experiments.preparation import Prepared
from gnnx.experiments.records import Record
from gnnx.experiments.results import TuneResult
from gnnx.experiments.settings import flat
from gnnx.experiments.tracking import Entry, Tracker, version_tags

SHORT_SECONDS = 2


class Logbook:
    def __init__(self, tracker: Tracker, identifier: str, search: Prepared, out: Path) -> None:
        self._log = partial(tracker.log, identifier)
        self._name = f"tune {search.dataset.name}"
        self._due: dict[int, float] = {}
        self._metric = search.job.metric
        self._tags = {
            "dataset_hash": search.dataset.data.digest,
            "protocol": selection.protocol_label(search.job.run.protocol),
            **version_tags(),
        }
        # Parameters can never change, while a resumed search may have more samples or have moved.
        tags = self._tags | {"search.samples": search.space.search.samples, "out": out.absolute()}
        self._log(Entry("", self._name, "RUNNING", search.described(), tags))

    def running(self, number: int, name: str, config: Mapping[str, Any]) -> None:
        """A short trial is logged only once, as it ends, which halves MLflow's work."""
        if monotonic() > self._due.setdefault(number, monotonic() + SHORT_SECONDS):
            self._due[number] = inf
            self._log(Entry(str(number), name, "RUNNING", flat(config), self._tags))

    def ended(self, name: str, record: Record, scores: Mapping[str, Any]) -> None:
        """Curves are means over the folds. Test scores have none, as nothing is chosen by them."""
        means = (
            record.rows.group_by("epoch", maintain_order=True)
            .agg(pl.col("train_loss", "train_score", "validation_loss", "validation_score").mean())
            .rename(lambda column: column.replace("score", self._metric))
        )
        tags = self._tags | {"status": record.status, "folds": list(record.folds)}
        self._log(
            Entry(
                str(record.number),
                name,
                "FAILED" if record.error else "FINISHED",
                flat(record.config),
                tags | {"error": record.error or ""},
                _summary(scores) | {"seconds": record.seconds},
                {column: means.select("epoch", column).rows() for column in means.columns[1:]},
            )
        )

    def finished(self, result: TuneResult) -> None:
        metrics = _summary(result.best._asdict()) if result.best else {}
        files = [result.out.absolute() / name for name in ("best.yaml", "leaderboard.csv")]
        self._log(
            Entry(
                "",
                self._name,
                "FINISHED" if result.failed.is_empty() else "FAILED",
                tags={"best_trial": result.best.trial} if result.best else {},
                metrics=metrics | {"baseline_score": result.baseline.test_score},
                artifacts=[str(path) for path in files if path.exists()],
            )
        )


def _summary(scores: Mapping[str, Any]) -> dict[str, float]:
    names = ("validation_score", "test_score", "test_std")
    return {name: scores[name] for name in names if scores[name] is not None}
