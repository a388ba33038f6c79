"""The Ray actor that trains one trial after another."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor, wait
from copy import deepcopy
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import ray
from ray import tune

from gnnx.core.data import Dataset
from gnnx.core.jobs import Epoch
from gnnx.experiments.parcels import Packer, Parcel, folders_of, moved, unpack
from gnnx.experiments.trials import Outcome, Trial, run_trial


@dataclass(frozen=True, repr=False)
class Order:
    """What a worker is sent. interval, silence: The seconds between checkpoints, and reports."""

    trial: Trial
    checkpoints: Parcel
    interval: float
    silence: float

    def __deepcopy__(self, memo: Any) -> Self:
        """Tune copies a trial's config many times."""
        return self


@dataclass(frozen=True, repr=False)
class Report:
    """What a worker sends back, now and then, and as soon as it has an outcome."""

    epochs: int
    files: Parcel = field(default_factory=dict)
    outcome: Outcome | None = None


class Worker(tune.Trainable):
    """Training runs in a thread of its own, so that it never waits for the driver.

    It writes to a scratch folder on its own machine, and knows the driver's paths only as names.
    """

    def setup(self, config: dict[str, Any], dataset: Dataset) -> None:  # type: ignore[override]
        # Arrays in Ray's store are read-only, for which Numba would compile every kernel again.
        self.dataset = deepcopy(dataset)
        self.thread = ThreadPoolExecutor(1)
        self.reset_config(self.config)

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        order: Order = new_config.pop("order")  # or Tune would send it back with every report
        self.scratch = Path(self.logdir)
        os.chdir(self.scratch.parent)
        self.trial, self.own = order.trial, moved(order.trial, self.scratch)
        unpack(order.checkpoints, self.own)
        self.packer = Packer(self.own)
        self.packer.checkpoints()  # the driver has these
        self.epochs, self.silence = 0, order.silence
        self.outcome = self.thread.submit(
            run_trial, self.own, self.dataset, self._count, order.interval
        )
        return True

    def step(self) -> dict[str, Any]:
        # In a list, which the driver empties: Tune copies and keeps every trial's last result.
        if not wait([self.outcome], self.silence).done:
            return {"report": [Report(self.epochs, self.packer.checkpoints())]}
        outcome = self.outcome.result()
        files = self.packer.checkpoints() if outcome.error else self.packer.models()
        shutil.rmtree(self.scratch, ignore_errors=True)
        gpu = next(map(str, ray.get_gpu_ids()), None)
        outcome = replace(outcome, trial=self.trial, error=self._as_driver(outcome.error), gpu=gpu)
        return {"report": [Report(self.epochs, files, outcome)], "done": True}

    def _count(self, _: Epoch) -> None:
        self.epochs += 1

    def _as_driver(self, error: str | None) -> str | None:
        """A message names a file where the user can find it."""
        for name, folder in folders_of(self.trial).items():
            error = error and error.replace(str(folders_of(self.own)[name]), str(folder))
        return error
