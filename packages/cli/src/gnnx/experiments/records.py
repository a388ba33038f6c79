"""gnnx's own record of the trials that have ended, from which a search resumes."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from gnnx.core.errors import InputError
from gnnx.experiments import selection
from gnnx.experiments.folders import write_json
from gnnx.experiments.tables import read_parquet, write_parquet
from gnnx.experiments.trials import Outcome, Status

FOLDER = "trials"
SECONDS_WORTH_FLUSHING = 10
"""A shorter trial does not make the driver wait for the disk: after a power cut it runs again."""


@dataclass(frozen=True, eq=False)
class Record:
    """A trial that has ended.

    values: What the search chose, by dotted key.
    config: The whole run, with its defaults filled in.
    folds: Positions in the job's folds.
    """

    number: int
    values: Mapping[str, Any]
    config: Mapping[str, Any]
    folds: tuple[int, ...]
    status: Status
    error: str | None
    seconds: float
    rows: pl.DataFrame


def record_of(outcome: Outcome, values: Mapping[str, Any], config: Mapping[str, Any]) -> Record:
    trial = outcome.trial
    rows = selection.frame(outcome.rows, trial.number)
    return Record(
        trial.number,
        values,
        config,
        trial.folds,
        outcome.status,
        outcome.error,
        outcome.seconds,
        rows,
    )


def write_record(out: Path, record: Record) -> None:
    """The JSON comes last, so that a trial that has one is whole."""
    stem = out / FOLDER / f"{record.number:04}"
    flush = record.seconds >= SECONDS_WORTH_FLUSHING
    fields = {name: value for name, value in vars(record).items() if name != "rows"}
    write_parquet(record.rows, stem.with_suffix(".parquet"), flush=flush)
    write_json(stem.with_suffix(".json"), fields, flush=flush)


def read_records(out: Path) -> dict[int, Record]:
    records = {}
    for path in sorted((out / FOLDER).glob("[0-9]*.json")):
        try:
            rows = path.with_suffix(".parquet")
            if any(each.exists() and not each.stat().st_size for each in (path, rows)):
                continue  # as a power cut leaves it
            fields = json.loads(path.read_bytes())
            fields["folds"] = tuple(fields["folds"])
            record = Record(**fields, rows=read_parquet(rows))
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise InputError(
                f"{path} is damaged. Delete it to run that trial again. {error}"
            ) from None
        records[record.number] = record
    return records
