"""The trials of one column, and which of them its folder holds already.

First one network tries each candidate of the hyperparameters. Then every row trains with the
winner: under `nested` each fold's own, and under `paper` that of the mean over the test folds.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from hashlib import sha256
from itertools import product
from pathlib import Path
from typing import Any

import polars as pl

from gnnx.core.errors import InputError
from gnnx.experiments import selection
from gnnx.experiments.inputs import config_of, identity_of
from gnnx.experiments.records import Record, read_records, record_of, write_record
from gnnx.experiments.trials import Outcome
from gnnx.experiments.tu.budgets import MANY_NODES
from gnnx.experiments.tu.columns import Column
from gnnx.experiments.tu.rows import ATTENTIONS, DEGREES, ORIGINAL, TUNED, Row

GRID = {"batch_size": (32, 128), "dropout": (0.5, 0.0), "weight_decay": (0.0, 0.001)}
TUNING = "tuning"


@dataclass(frozen=True, eq=False)
class Work:
    """One trial to be. stage: `tuning` or a protocol. key: All that its rows depend on."""

    stage: str
    row: Row
    settings: Mapping[str, Any]
    config: Mapping[str, Any]
    folds: tuple[int, ...]
    key: str

    @property
    def epochs(self) -> int:
        return int(self.config["epochs"]) * len(self.folds)


class Study:
    def __init__(self, column: Column, protocols: Sequence[str], nests_all: bool) -> None:
        self.column, self.protocols = column, protocols
        free = {key: values for key, values in GRID.items() if key not in column.settings}
        self.candidates = [dict(zip(free, point, strict=True)) for point in product(*free.values())]
        self.cells = [
            (protocol, row)
            for protocol in protocols
            for row in _rows(column, every=nests_all or protocol == "paper" or len(protocols) == 1)
        ]
        self.records: dict[str, Record] = {}
        self._count = 0
        self._every = range(len(column.reference.folds))
        for protocol, row in self.cells:
            try:
                column.job_of(row, protocol)
            except InputError as error:
                raise InputError(f"{row.name} on {column.name}: {error}") from None
        self.tuning = [
            list(self._works(TUNING, TUNED, candidate, self._every))
            for candidate in self.candidates
            if len(self.candidates) > 1
        ]

    def open(self, folder: Path) -> None:
        """Failed trials run again, as the cause may have passed."""
        self.folder, stored = folder, read_records(folder)
        self.records = {r.values["key"]: r for r in stored.values() if r.status == "finished"}
        self._count = max(stored, default=-1) + 1

    def next_number(self) -> int:
        self._count += 1
        return self._count - 1

    def keep(self, work: Work, outcome: Outcome) -> Record:
        values = {"stage": work.stage, "row": work.row.name, "key": work.key}
        record = record_of(outcome, values, work.config)
        write_record(self.folder, record)
        self.records[work.key] = record
        return record

    @property
    def tuned(self) -> bool:
        return all(work.key in self.records for works in self.tuning for work in works)

    def epochs_left(self) -> int:
        tuning = [work for works in self.tuning for work in works]
        if self.tuned:
            works = [*tuning, *(work for cell in self.cells for work in self.works_of(*cell))]
            return sum(work.epochs for work in works if work.key not in self.records)
        later = sum(getattr(self.column.length, protocol) for protocol, _ in self.cells)
        return later * len(self._every) + sum(w.epochs for w in tuning if w.key not in self.records)

    def left(self) -> Iterator[Work | None]:
        """The work that has no record. `None` means that the next waits for an outcome."""
        yield from (w for works in self.tuning for w in works if w.key not in self.records)
        while not self.tuned:
            yield None
        issued: set[str] = set()
        for cell in self.cells:
            for work in self.works_of(*cell):
                if work.key not in self.records and work.key not in issued:
                    issued.add(work.key)
                    yield work

    def choices(self, protocol: str) -> list[int]:
        """The candidate of each fold. One that failed on any fold is never chosen."""
        tried = [
            self.rows_of(works).with_columns(trial=pl.lit(candidate))
            for candidate, works in enumerate(self.tuning)
            if not self.error_of(works)
        ]
        if not tried:
            return [0] * len(self._every)
        rows = pl.concat(tried)
        if protocol == "paper":
            rows = selection.as_under_paper(rows)
        return selection.choose(rows, protocol)["trial"].to_list()

    def works_of(self, protocol: str, row: Row) -> list[Work]:
        choices = self.choices(protocol)
        return [
            work
            for chosen in sorted(set(choices))
            for work in self._works(
                protocol,
                row,
                self.candidates[chosen],
                [fold for fold in self._every if choices[fold] == chosen],
            )
        ]

    def rows_of(self, works: Sequence[Work]) -> pl.DataFrame:
        rows = pl.concat(self.records[work.key].rows for work in works)
        return rows.with_columns(trial=pl.lit(0))

    def error_of(self, works: Sequence[Work]) -> str | None:
        return next(filter(None, (self.records[work.key].error for work in works)), None)

    def _works(
        self, stage: str, row: Row, candidate: Mapping[str, Any], folds: Sequence[int]
    ) -> Iterator[Work]:
        column = self.column
        protocol = "nested" if stage == TUNING else stage
        settings = column.settings_of(row, protocol, getattr(column.length, stage))
        settings |= candidate
        config = config_of(column.job(settings))
        identity = json.dumps(identity_of(config, column.dataset), sort_keys=True)
        size = 1 if column.reference.graphs.node_offsets[-1] > MANY_NODES else 10
        for start in range(0, len(folds), size):
            group = tuple(folds[start : start + size])
            key = sha256(f"{identity}{group}".encode()).hexdigest()
            yield Work(stage, row, settings, config, group, key)


def _rows(column: Column, every: bool) -> list[Row]:
    """Where all nodes look alike, Original is also tried with their degrees."""
    rows = list(column.rows)
    if not every:
        return [row for row in rows if row.attention not in ATTENTIONS[1:] or _alone(row, rows)]
    featureless = column.reference.run.features == "constant"
    if featureless and Row(ORIGINAL, ORIGINAL, DEGREES.attention) in rows:
        rows.append(DEGREES)
    return rows


def _alone(row: Row, rows: Sequence[Row]) -> bool:
    return sum(other.aggregator == row.aggregator for other in rows) == 1
