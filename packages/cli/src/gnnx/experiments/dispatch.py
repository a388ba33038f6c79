"""Ray Tune's side of `run_trials`: gnnx's trials go in, and their outcomes come out."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any
from unittest.mock import patch

import ray
from ray import tune
from ray.tune.execution import class_cache
from ray.tune.experiment import Trial as RayTrial

from gnnx.core.data import Dataset
from gnnx.experiments.placement import Placement
from gnnx.experiments.trials import Outcome, Trial, joined
from gnnx.experiments.worker import Worker


@dataclass
class _Running:
    """A trial, with the state of each of its parts by the part's folds."""

    trial: Trial
    parts: int
    epochs: dict[tuple[int, ...], int] = field(default_factory=dict)
    outcomes: list[Outcome] = field(default_factory=list)


class _Relay(tune.Callback):
    """Divides trials into parts for Tune, and puts their outcomes together again."""

    def __init__(
        self,
        trials: Iterator[Trial | None],
        placement: Placement,
        on_outcome: Callable[[Outcome], None],
        on_progress: Callable[[Trial, int], None],
    ) -> None:
        self.running: dict[int, _Running] = {}
        self.configs = self._configs(trials, placement)
        self.on_outcome, self.on_progress = on_outcome, on_progress

    def _configs(
        self, trials: Iterator[Trial | None], placement: Placement
    ) -> Iterator[dict[str, Trial] | None]:
        for trial in trials:
            if trial is None:
                yield None
                continue
            parts = min(placement.parts, len(trial.folds))
            self.running[trial.number] = _Running(trial, parts)
            settings = {**trial.settings, "threads": placement.threads}
            for part in range(parts):
                yield {"trial": replace(trial, settings=settings, folds=trial.folds[part::parts])}

    def on_trial_start(self, iteration: int, trials: Any, trial: RayTrial, **info: Any) -> None:
        self._progressed(trial.config["trial"], 0)

    def on_trial_result(
        self, iteration: int, trials: Any, trial: RayTrial, result: dict[str, Any], **info: Any
    ) -> None:
        self._progressed(trial.config["trial"], result["epochs"])
        if result.get("outcome"):
            self._ended(result["outcome"].pop())

    def on_trial_error(self, iteration: int, trials: Any, trial: RayTrial, **info: Any) -> None:
        """A trial's own errors come back as outcomes, so this is its process failing."""
        error = trial.get_pickled_error()
        cause = "The worker died, perhaps for lack of memory."
        if error and (lines := str(error).strip().splitlines()):
            cause = f"The worker failed: {lines[-1]}"
        self._ended(Outcome(trial.config["trial"], "failed", error=cause))

    def _progressed(self, part: Trial, epochs: int) -> None:
        running = self.running[part.number]
        running.epochs[part.folds] = epochs
        self.on_progress(running.trial, sum(running.epochs.values()))

    def _ended(self, outcome: Outcome) -> None:
        running = self.running[outcome.trial.number]
        running.outcomes.append(outcome)
        if len(running.outcomes) == running.parts:
            del self.running[outcome.trial.number]
            self.on_outcome(joined(running.trial, running.outcomes))


class _Feed(tune.search.Searcher):
    def __init__(self, configs: Iterator[dict[str, Trial] | None]) -> None:
        super().__init__()
        self.configs = configs

    def suggest(self, trial_id: str) -> Any:
        return next(self.configs, self.FINISHED)

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        pass

    def save(self, checkpoint_path: str) -> None:
        """Ray's state is never restored."""


def dispatch(
    trials: Iterator[Trial | None],
    dataset: Dataset,
    placement: Placement,
    on_outcome: Callable[[Outcome], None],
    on_progress: Callable[[Trial, int], None],
    scratch: Path,
) -> None:
    relay = _Relay(trials, placement, on_outcome, on_progress)
    # Ray's CPUs count workers, each of which has `placement.threads` cores.
    resources = {"cpu": 1, "gpu": placement.gpus_per_trial}
    # Tune gives its actors a runtime environment, which rules out the workers that Ray has
    # started already, and costs every worker's imports a second time.
    plain = patch.object(class_cache._ActorClassCache, "get", staticmethod(cache(ray.remote)))
    with plain, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module=r"ray(\..*)?$")
        tune.run(
            tune.with_parameters(Worker, dataset=dataset),
            name="trials",
            search_alg=_Feed(relay.configs),
            num_samples=-1,
            resources_per_trial=resources,
            reuse_actors=True,
            callbacks=[relay],
            storage_path=str(scratch),
            trial_dirname_creator=lambda trial: str(trial.trial_id),
            raise_on_failed_trial=False,
            verbose=0,
        )
