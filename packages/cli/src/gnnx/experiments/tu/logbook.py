"""What MLflow is told of the suite: a parent, and a child for each trial and for each cell."""

from collections.abc import Mapping, Sequence
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import Any

from gnnx.experiments import selection
from gnnx.experiments.records import Record
from gnnx.experiments.settings import flat
from gnnx.experiments.tracking import Entry, Tracker, version_tags
from gnnx.experiments.tu.results import SuiteResult
from gnnx.experiments.tu.study import Study

NAME = "eval tu"
METRICS = ("accuracy", "std", "optimism", "train_accuracy", "parameters")


class Logbook:
    def __init__(
        self, tracker: Tracker, identifier: str, params: Mapping[str, Any], out: Path
    ) -> None:
        self._log = partial(tracker.log, identifier)
        self._log(Entry("", NAME, "RUNNING", params, {**version_tags(), "out": out.absolute()}))

    def ended(self, study: Study, record: Record) -> None:
        stage, protocol = record.values["stage"], record.config["protocol"]
        tags = {
            "stage": stage,
            "protocol": selection.protocol_label(protocol),
            "dataset_hash": study.column.dataset.data.digest,
            "folds": list(record.folds),
            "error": record.error or "",
        }
        self._log(
            Entry(
                record.values["key"],
                f"train {record.values['row']} on {study.column.name} ({stage})",
                "FAILED" if record.error else "FINISHED",
                flat(record.config),
                tags,
                {"seconds": record.seconds},
            )
        )

    def finished(self, result: SuiteResult, files: Sequence[Path]) -> None:
        curves = result.curves.rename(lambda column: column.replace("score", "accuracy"))
        for cell in result.results.iter_rows(named=True):
            key = {name: cell[name] for name in ("protocol", "dataset", "name")}
            own = curves.filter(**key).drop(*key)
            name = "{name} on {dataset} ({protocol})".format(**key)
            # A resume with an edited plugin or other options gives a cell of the same name anew.
            figures = sha256(own.write_csv(float_precision=6).encode()).hexdigest()[:16]
            self._log(
                Entry(
                    f"{name} {figures}",
                    name,
                    tags={**key, "protocol": selection.protocol_label(cell["protocol"])},
                    metrics={each: cell[each] for each in METRICS if cell[each] is not None},
                    curves={each: own.select("epoch", each).rows() for each in own.columns[1:]},
                )
            )
        shown = [result.out / "result.json", *(f for f in files if f.suffix in (".md", ".svg"))]
        artifacts = [str(path.absolute()) for path in shown]
        self._log(Entry("", NAME, "FAILED" if result.failed else "FINISHED", artifacts=artifacts))
