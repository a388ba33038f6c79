"""Training the studies' trials through Ray, one dataset after another."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from time import perf_counter

from gnnx.core.data import Split
from gnnx.core.errors import TrainingError
from gnnx.experiments.folders import CHECKPOINTS
from gnnx.experiments.placement import Placement, place
from gnnx.experiments.progress import Display, displayed
from gnnx.experiments.records import Record
from gnnx.experiments.runner import run_trials
from gnnx.experiments.trials import Outcome, Trial
from gnnx.experiments.tu.columns import Column
from gnnx.experiments.tu.rows import TUNED
from gnnx.experiments.tu.study import Study, Work

SECONDS_TO_START_RAY = 8
TIMED_GRAPHS = 128

OnRecord = Callable[[Study, Record], None]


def placement_of(study: Study, address: str | None) -> Placement:
    run, folds = study.column.reference.run, len(study.column.reference.folds)
    trials = max(len(study.cells), len(study.tuning))
    return place(trials, folds, device=run.device, threads=run.threads, address=address)


def train_all(
    placements: Mapping[Study, Placement], on_record: OnRecord, out: Path, progress: bool
) -> None:
    """The bar counts expected microseconds, so that it knows which sets are large."""
    left = {study: epochs for study in placements if (epochs := study.epochs_left())}
    costs = {study: round(1e6 * _seconds_per_epoch(study.column)) for study in left}
    work = {study: left[study] * costs[study] for study in left}
    seconds = {s: SECONDS_TO_START_RAY + work[s] / 1e6 / placements[s].workers for s in left}
    with displayed("Training", sum(work.values()), shown=progress) as display:
        if left:
            each = ", ".join(f"{s.column.name} {duration(t)}" for s, t in seconds.items())
            display.say(f"Training should take about {duration(sum(seconds.values()))}: {each}.")
            display.say(f"Results go to {out}")
        for study in left:
            _Training(study, costs[study], display, on_record).run(placements[study])


def duration(seconds: float) -> str:
    for unit, size in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds:.0f} s"


def _seconds_per_epoch(column: Column) -> float:
    """Of one fold, from the later epochs of a brief run on some of its graphs."""
    job = column.job(column.settings_of(TUNED, "nested", 4) | {"threads": 1})
    whole = job.folds[0].split
    step = max(1, len(whole.train) // TIMED_GRAPHS)
    part = Split(whole.train[::step], whole.validation[::step], whole.test[::step])
    ends: list[float] = []
    with suppress(TrainingError):  # the trials will say why
        job.train([job.folds[0]._replace(split=part)], lambda _: ends.append(perf_counter()))
    if len(ends) < 3:
        return 1e-3
    return (ends[2] - ends[0]) / 2 * len(whole.train) / len(part.train)


class _Training:
    def __init__(self, study: Study, cost: int, display: Display, on_record: OnRecord) -> None:
        self.study, self.cost, self.display, self.on_record = study, cost, display, on_record
        self.issued: dict[int, Work] = {}

    def run(self, placement: Placement) -> None:
        column = self.study.column
        rows = dict.fromkeys([TUNED, *(row for _, row in self.study.cells)])
        plugins = {plugin for row in rows for plugin in row.plugins}
        jobs = (column.job_of(row, "nested") for row in rows)
        run_trials(self._trials(), column.dataset, placement, self._end, self._step, jobs, plugins)
        with suppress(OSError):  # a failed trial's are still there
            (self.study.folder / CHECKPOINTS).rmdir()

    def _trials(self) -> Iterator[Trial | None]:
        for work in self.study.left():
            if work is None:
                yield None
                continue
            number = self.study.next_number()
            self.issued[number] = work
            own = self.study.folder.absolute() / CHECKPOINTS / work.key[:16]
            yield Trial(number, work.settings, work.folds, checkpoints=own)

    def _step(self, trial: Trial, epochs: int) -> None:
        total = self.issued[trial.number].epochs
        self.display.piece(self._name(trial), epochs * self.cost, total * self.cost)

    def _end(self, outcome: Outcome) -> None:
        name = self._name(outcome.trial)
        work = self.issued.pop(outcome.trial.number)
        self.on_record(self.study, self.study.keep(work, outcome))
        self.display.finish(name, work.epochs * self.cost)
        self.display.advance(0, self.study.column.name)
        if outcome.error:
            self.display.say(f"{name} failed: {outcome.error}", "red")

    def _name(self, trial: Trial) -> str:
        work = self.issued[trial.number]
        return f"{self.study.column.name} #{trial.number} {work.row.name} ({work.stage})"
