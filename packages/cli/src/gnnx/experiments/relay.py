"""The driver's account of the trials under way: their parts, their files, and their retries."""

import logging
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

from gnnx.core.checkpoints import interval
from gnnx.experiments.parcels import Packer, discard_checkpoints, unpack
from gnnx.experiments.placement import Placement
from gnnx.experiments.trials import Outcome, Trial, joined
from gnnx.experiments.worker import Order, Report

ATTEMPTS = 3
"""How many workers may die under a part in a row, with no new checkpoint in between."""

SECONDS_BETWEEN_REPORTS = 0.5
MOST_REPORTS_A_SECOND = 40
"""From all workers together, so that many of them do not keep the driver from their outcomes."""

log = logging.getLogger("gnnx")


@dataclass
class _Running:
    """A trial, with the state of each of its parts by the part's folds."""

    trial: Trial
    parts: int
    epochs: dict[tuple[int, ...], int] = field(default_factory=dict)
    deaths: dict[tuple[int, ...], int] = field(default_factory=dict)
    outcomes: list[Outcome] = field(default_factory=list)


class Relay:
    """Divides trials into parts for the workers, and puts their outcomes together again."""

    def __init__(
        self,
        trials: Iterator[Trial | None],
        placement: Placement,
        on_outcome: Callable[[Outcome], None],
        on_progress: Callable[[Trial, int], None],
    ) -> None:
        self._trials, self._placement = trials, placement
        self._on_outcome, self._on_progress = on_outcome, on_progress
        self._interval = interval()
        self._silence = max(SECONDS_BETWEEN_REPORTS, placement.workers / MOST_REPORTS_A_SECOND)
        self._running: dict[int, _Running] = {}
        self._waiting: deque[Trial] = deque()
        self._given = 0
        self._exhausted = False

    @property
    def all_given(self) -> bool:
        return self._exhausted and not self._waiting

    @property
    def done(self) -> bool:
        return self._exhausted and not self._running

    def next_order(self) -> Order | None:
        """`None` while every worker is busy, or nothing is ready."""
        if self._given >= self._placement.workers:
            return None
        if not self._waiting:
            self._divide_next()
        if not self._waiting:
            return None
        self._given += 1
        part = self._waiting.popleft()
        return Order(part, Packer(part).checkpoints(), self._interval, self._silence)

    def heard(self, part: Trial, report: Report) -> None:
        running = self._running[part.number]
        if report.files:
            unpack(report.files, part)
            running.deaths.pop(part.folds, None)
        running.epochs[part.folds] = report.epochs
        self._on_progress(running.trial, sum(running.epochs.values()))
        if report.outcome:
            self._ended(report.outcome)

    def lost(self, part: Trial, cause: str | None) -> None:
        """Its worker is gone. Without a cause, that was before the part had reached it."""
        deaths = self._running[part.number].deaths
        deaths[part.folds] = deaths.get(part.folds, 0) + bool(cause)
        if deaths[part.folds] >= ATTEMPTS:
            self._ended(Outcome(part, "failed", error=f"{cause} It was tried {ATTEMPTS} times."))
            return
        if cause:
            log.warning("Trial #%d runs again. %s", part.number, cause)
        self._given -= 1
        self._waiting.append(part)

    def _divide_next(self) -> None:
        try:
            trial = next(self._trials)
        except StopIteration:
            self._exhausted = True
            return
        if trial is None:
            return
        placement = self._placement
        parts = min(placement.parts_of(trial.followers), len(trial.folds))
        self._running[trial.number] = _Running(trial, parts)
        settings = {**trial.settings, "threads": placement.threads}
        if placement.address and not placement.gpus:  # a cluster may show it cards all the same
            settings["device"] = "cpu"
        self._waiting += (
            replace(trial, settings=settings, folds=trial.folds[part::parts])
            for part in range(parts)
        )

    def _ended(self, outcome: Outcome) -> None:
        self._given -= 1
        running = self._running[outcome.trial.number]
        running.outcomes.append(outcome)
        if len(running.outcomes) == running.parts:
            del self._running[outcome.trial.number]
            whole = joined(running.trial, running.outcomes)
            self._on_outcome(whole)
            if whole.status != "failed":
                discard_checkpoints(running.trial)
