"""Writing entries to MLflow, so that one which is sent again makes no second run."""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from functools import cached_property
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
    """It connects at the first entry. After an error the same entry may be written again."""

    def __init__(self, uri: str) -> None:
        self._uri = uri
        self._database = None
        if uri.startswith(SQLITE):
            self._database = Path(unquote(uri.removeprefix(SQLITE).partition("?")[0]))
        self._groups: dict[str, dict[str, Run]] = {}
        self._unsure: set[str] = set()

    @cached_property
    def client(self) -> MlflowClient:
        if self._database:
            _create(self._database)
        return MlflowClient(self._uri)

    @cached_property
    def experiment(self) -> str:
        name = os.environ.get("MLFLOW_EXPERIMENT_NAME") or "gnnx"
        found = self.client.get_experiment_by_name(name)
        if found is None:
            database = self._database
            beside = (database.parent / "runs" / "artifacts").as_uri() if database else None
            try:
                return self.client.create_experiment(name, beside, TRAINING)
            except MlflowException:  # another command may have been quicker
                if (found := self.client.get_experiment_by_name(name)) is None:
                    raise
        return str(found.experiment_id)

    def write(self, group: str, entry: Entry) -> None:
        if group not in self._groups or group in self._unsure:
            found = sorted(self._search(group), key=_preference)
            self._groups[group] = {run.data.tags[KEY]: run for run in found}
        self._unsure.add(group)  # a request that fails may have taken effect all the same
        self._write(group, entry)
        self._unsure.remove(group)

    def close(self) -> None:
        """End the runs that an interrupt, or an earlier attempt, left open.

        A request that timed out and was repeated may also have made a run twice.
        """
        for group, runs in self._groups.items():
            for run in list(self._search(group, " AND attributes.status = 'RUNNING'")):
                if run.info.lifecycle_stage == "active":
                    self.client.set_terminated(run.info.run_id, "KILLED")
                    if runs.get(run.data.tags[KEY], run).info.run_id != run.info.run_id:
                        self.client.delete_run(run.info.run_id)

    def _write(self, group: str, entry: Entry) -> None:
        runs = self._groups[group]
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
        else:
            self.client.set_terminated(identifier, entry.status)

    def _search(self, group: str, condition: str = "") -> Iterator[Run]:
        query, token = f"tags.`{GROUP}` = '{group}'{condition}", None
        while True:
            page = self.client.search_runs([self.experiment], query, ViewType.ALL, page_token=token)
            yield from page
            if not (token := page.token):
                return


def is_refusal(error: Exception) -> bool:
    """Whether trying again is of no use."""
    invalid = getattr(error, "error_code", None) == "INVALID_PARAMETER_VALUE"
    return invalid or isinstance(error, KeyError | ImportError | FileNotFoundError)


def _preference(run: Run) -> tuple[bool, bool, int]:
    """Among twins, the one that has been written to."""
    return run.info.lifecycle_stage == "active", run.info.status != "RUNNING", len(run.data.params)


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
