"""The process behind a `Tracker`. It reads entries, one a line, and writes them to MLflow."""

import json
import os
import sqlite3
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import unquote
from uuid import uuid4

from mlflow import MlflowClient, MlflowException
from mlflow.entities import Metric, Param, Run, RunTag, ViewType

from gnnx.experiments.tracking import SQLITE, Entry

GROUP, KEY = "gnnx.group", "gnnx.key"
LONGEST_TAG = 5000
TRAINING = {"mlflow.experimentKind": "custom_model_development"}  # as against LLM traces


class Writer:
    def __init__(self, uri: str) -> None:
        artifacts = None
        if uri.startswith(SQLITE):
            database = Path(unquote(uri.removeprefix(SQLITE).partition("?")[0]))
            _create(database)
            artifacts = (database.parent / "runs" / "artifacts").as_uri()
        self.client = MlflowClient(uri)
        self.experiment = self._experiment(artifacts)
        self.groups: dict[str, dict[str, Run]] = {}
        self.open: set[str] = set()

    def write(self, group: str, entry: Entry) -> None:
        if group not in self.groups:
            self.groups[group] = {run.data.tags[KEY]: run for run in self._earlier(group)}
        runs = self.groups[group]
        tags = {name: str(value)[:LONGEST_TAG] for name, value in entry.tags.items()}
        if entry.key not in runs:  # tags cost far less here than in a batch
            tags |= {GROUP: group, KEY: entry.key}
            if entry.key:
                tags["mlflow.parentRunId"] = runs[""].info.run_id
            runs[entry.key] = self.client.create_run(self.experiment, None, tags, entry.name)
        run = runs[entry.key]
        whole = entry.key and run.info.status == entry.status == "FINISHED"
        if whole or run.info.lifecycle_stage != "active":
            return

        identifier, now = run.info.run_id, int(time.time() * 1000)
        metrics = [Metric(name, value, now, 0) for name, value in entry.metrics.items()]
        # With a fixed time, MLflow recognises the points that a resumed search sends again.
        metrics += [
            Metric(name, value, run.info.start_time, step)
            for name, points in entry.curves.items()
            for step, value in points
        ]
        self.client.log_batch(
            identifier,
            metrics,
            [Param(k, str(v)) for k, v in entry.params.items() if k not in run.data.params],
            [RunTag(k, v) for k, v in tags.items() if run.data.tags.get(k) != v],
            synchronous=True,
        )
        run.data.tags.update(tags)
        for path in entry.artifacts:
            self.client.log_artifact(identifier, path)
        if entry.status == "RUNNING":
            self.client.update_run(identifier, "RUNNING")
            self.open.add(identifier)
        else:
            self.client.set_terminated(identifier, entry.status)
            self.open.discard(identifier)

    def close(self) -> None:
        """Runs are still open if the search was interrupted or killed."""
        for identifier in self.open:
            self.client.set_terminated(identifier, "KILLED")

    def _experiment(self, artifacts: str | None) -> str:
        name = os.environ.get("MLFLOW_EXPERIMENT_NAME") or "gnnx"
        found = self.client.get_experiment_by_name(name)
        if found is None:
            try:
                return self.client.create_experiment(name, artifacts, TRAINING)
            except MlflowException:  # another command may have been quicker
                if (found := self.client.get_experiment_by_name(name)) is None:
                    raise
        return str(found.experiment_id)

    def _earlier(self, group: str) -> Iterator[Run]:
        token = None
        while True:
            page = self.client.search_runs(
                [self.experiment], f"tags.`{GROUP}` = '{group}'", ViewType.ALL, page_token=token
            )
            yield from page
            if not (token := page.token):
                return


def _create(database: Path) -> None:
    """Build a new database aside. One whose migrations were cut short could never be opened."""
    if database.exists():
        return
    database.parent.mkdir(parents=True, exist_ok=True)
    partial = database.with_name(f".{uuid4().hex}.partial")
    with TemporaryDirectory(prefix="gnnx-", ignore_cleanup_errors=True) as folder:
        MlflowClient(f"{SQLITE}{folder}/mlflow.db")
        with closing(sqlite3.connect(f"{folder}/mlflow.db")) as fresh:
            fresh.execute("VACUUM INTO ?", [str(partial)])
    with suppress(OSError):  # another command was quicker, or the disk has no links
        database.hardlink_to(partial)
    partial.unlink()


def main(lines: Iterable[str]) -> None:
    whole = (line for line in lines if line.endswith("\n"))
    if (first := next(whole, None)) is None:
        return
    writer = Writer(os.environ["MLFLOW_TRACKING_URI"])
    for line in chain([first], whole):
        group, fields = json.loads(line)
        writer.write(group, Entry(**fields))
    writer.close()


if __name__ == "__main__":
    # Only the cause of a failure goes up the pipe, which nobody reads until the end.
    report, sys.stdout = sys.stdout, sys.stderr
    try:
        main(sys.stdin)
    except Exception as error:
        print(f"{type(error).__name__}: {error}"[:2000], file=report, flush=True)
        os._exit(1)
    os._exit(0)  # unloading MLflow takes a third of a second, which the user would wait for
