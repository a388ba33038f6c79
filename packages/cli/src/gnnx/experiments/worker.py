"""The Ray actor that trains one trial after another."""

from concurrent.futures import ThreadPoolExecutor, wait
from copy import deepcopy
from dataclasses import replace
from typing import Any

import ray
from ray import tune

from gnnx.core.data import Dataset
from gnnx.core.jobs import Epoch
from gnnx.experiments.trials import Trial, run_trial

REPORT_SECONDS = 0.5


class Worker(tune.Trainable):
    """Training runs in a thread of its own, so that it never waits for the driver."""

    def setup(self, config: dict[str, Any], dataset: Dataset) -> None:  # type: ignore[override]
        # Arrays in Ray's store are read-only, for which Numba would compile every kernel again.
        self.dataset = deepcopy(dataset)
        self.thread = ThreadPoolExecutor(1)
        self.reset_config(config)

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        trial: Trial = new_config["trial"]
        self.epochs = 0
        self.outcome = self.thread.submit(run_trial, trial, self.dataset, self._count)
        return True

    def step(self) -> dict[str, Any]:
        if not wait([self.outcome], REPORT_SECONDS).done:
            return {"epochs": self.epochs}
        gpu = next(map(str, ray.get_gpu_ids()), None)
        outcome = replace(self.outcome.result(), gpu=gpu)
        # In a list, which the driver empties: Tune copies and keeps every trial's last result.
        return {"epochs": self.epochs, "outcome": [outcome], "done": True}

    def _count(self, _: Epoch) -> None:
        self.epochs += 1
