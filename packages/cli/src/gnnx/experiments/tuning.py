"""Searching a space with Ray Tune."""

import shutil
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from gnnx.core.errors import InputError
from gnnx.core.jobs import Job
from gnnx.experiments import adaptive, folders, selection
from gnnx.experiments.inputs import config_of
from gnnx.experiments.logbook import Logbook
from gnnx.experiments.preparation import Prepared, prepare
from gnnx.experiments.progress import Display, displayed
from gnnx.experiments.records import Record, read_records, record_of, write_record
from gnnx.experiments.results import TuneResult, summarise, write_result
from gnnx.experiments.runner import run_trials
from gnnx.experiments.schedule import ready
from gnnx.experiments.settings import Source, read_settings
from gnnx.experiments.space import VARIANT, Values, name_of
from gnnx.experiments.tracking import tracking
from gnnx.experiments.trials import Outcome, Trial

_SHAPE_KERNELS = (*VARIANT, "precision")
_NO_ROWS = selection.frame([])


def tune(
    space: Source,
    /,
    *,
    out: str | Path | None = None,
    resume: bool = False,
    progress: bool = True,
    address: str | None = None,
    **overrides: Any,
) -> TuneResult:
    """Search a space, given as a YAML file or a mapping, with single keys replaced.

    >>> tune("cpan.yaml", dataset="MUTAG", search={"samples": 4}).leaderboard

    Values are as for `train`. `out` is a new folder under `runs/` unless it is given.
    `address` is the `HOST:PORT` of a Ray cluster's head; without it this machine trains.
    A trial that fails raises nothing: see the result's `failed`.
    """
    out = folders.destination("tune", out, resume)
    settings = read_settings(space, overrides.items())
    with tracking() as tracker:
        search = prepare(settings, address)
        with folders.claimed(out, "tune", search.identity(), resume) as identifier:
            records = _kept(search, out)
            logbook = Logbook(tracker, identifier, search, out)
            done = sum(search.epochs[number] for number in records)
            title = f"{len(search.epochs)} trials on {search.dataset.name}"
            with displayed(title, sum(search.epochs.values()), done, progress) as display:
                _Searching(search, records, out, logbook, display).run()
            ordered = [record for _, record in sorted(read_records(out).items())]
            result = summarise(search, ordered, out, tracker.uri, tracker.ui)
            write_result(result)
            logbook.finished(result)
    return replace(result, tracking_error=tracker.error)


def _kept(search: Prepared, out: Path) -> dict[int, Record]:
    """The trials of an earlier attempt. Failed ones run again, as the cause may have passed."""
    records = read_records(out)
    if records.keys() - search.epochs.keys():
        raise InputError(
            f"Cannot resume {out}: it holds more trials than search.samples="
            f"{search.space.search.samples} gives."
        )
    return {number: record for number, record in records.items() if record.status != "failed"}


class _Searching:
    """Runs the trials that have no record, and adds each one's as it ends."""

    def __init__(
        self,
        search: Prepared,
        records: dict[int, Record],
        out: Path,
        logbook: Logbook,
        display: Display,
    ) -> None:
        self.search, self.records, self.out = search, records, out
        self.logbook, self.display = logbook, display
        self.issued: dict[int, tuple[Values, dict[str, Any]]] = {}

    def run(self) -> None:
        search, placement = self.search, self.search.placement
        for note in search.dataset.notes:
            self.display.say(f"Note: {note}", "dim")
        for record in self.records.values():  # MLflow may have missed them
            self.logbook.ended(self._name(record.number, record.config), record, _scores(record))
        left = len(search.epochs) - len(self.records)
        kept = f", {len(self.records)} kept from before" if self.records else ""
        self.display.say(f"{left} trials to run on {placement}{kept}. Results go to {self.out}")
        if left:
            run_trials(
                self._trials(),
                search.dataset,
                placement,
                self._end,
                self._step,
                self._examples(),
                search.plugins,
            )
        if all(record.status != "failed" for record in self.records.values()):
            shutil.rmtree(self.out / folders.CHECKPOINTS, ignore_errors=True)

    def _examples(self) -> Iterator[Job]:
        if self.search.placement.gpus:
            return
        slots = (slot for study in self.search.studies for slot in study)
        distinct = {repr([slot.values.get(key) for key in _SHAPE_KERNELS]): slot for slot in slots}
        for slot in distinct.values():
            with suppress(Exception):  # its trial will fail too, and say why
                yield self.search.job_of(slot.values)

    def _trials(self) -> Iterator[Trial | None]:
        space = self.search.space
        for found in ready(self.search.studies, self.records, space.search.parallel):
            if found is None:
                yield None
                continue
            slot, earlier = found
            values = slot.values
            if space.search.algorithm == "optuna":
                values = adaptive.suggested(space, values, earlier, self.search.job.run.seed)
            job = self.search.job_of(values)
            self.issued[slot.number] = values, config_of(job)
            asha = space.search.scheduler == "asha"
            cutoffs = adaptive.cutoffs(job.epochs, earlier) if asha else {}
            own = self.out.absolute() / folders.CHECKPOINTS / f"{slot.number:04}"
            followers = len(self.search.epochs) - len(self.records) - len(self.issued)
            settings = space.settings(values)
            yield Trial(slot.number, settings, slot.folds, cutoffs, None, own, followers)

    def _step(self, trial: Trial, epochs: int) -> None:
        _, config = self.issued[trial.number]
        name = self._name(trial.number, config)
        self.logbook.running(trial.number, name, config)
        total = self.search.epochs[trial.number]
        self.display.piece(name, total * epochs // (config["epochs"] * len(trial.folds)), total)

    def _end(self, outcome: Outcome) -> None:
        number = outcome.trial.number
        record = record_of(outcome, *self.issued.pop(number))
        config = record.config
        write_record(self.out, record)
        # Only Optuna and ASHA read rows again before the end, so others' stay on disk.
        steered = self.search.space.search.adaptive
        self.records[number] = record if steered else replace(record, rows=_NO_ROWS)

        name, scores = self._name(number, config), _scores(record)
        self.logbook.ended(name, record, scores)
        self.display.finish(name, self.search.epochs[number])
        count = f"{len(self.records)}/{len(self.search.epochs)}"
        self.display.advance(0, f"{count} ended")
        if record.error:
            self.display.say(f"{count:>7}  {name} failed: {record.error}", "red")
        else:
            part = "test (optimistic)" if config["protocol"] == "paper" else "validation"
            score = f"{part} {self.search.job.metric} {scores['validation_score']:.3f}"
            self.display.say(f"{count:>7}  {name:<28} {record.status}, {score}")

    def _name(self, number: int, config: Mapping[str, Any]) -> str:
        space = self.search.space
        return f"#{number} {name_of(space.variant(config), 'attention' in space.ranges)}"


def _scores(record: Record) -> dict[str, Any]:
    chosen = selection.choose(record.rows, record.config["protocol"])
    return chosen.select(selection.scores()).row(0, named=True)
