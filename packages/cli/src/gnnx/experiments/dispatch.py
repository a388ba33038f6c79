"""Ray Tune's side of `run_trials`: a relay's orders go in, and the workers' reports come out."""

import shutil
import warnings
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from math import inf
from pathlib import Path
from time import monotonic
from typing import Any
from unittest.mock import patch

import ray
from ray import tune
from ray.air.execution._internal.actor_manager import RayActorManager
from ray.exceptions import RayActorError, RayTaskError
from ray.tune.execution import class_cache
from ray.tune.execution.tune_controller import TuneController
from ray.tune.experiment import Trial as RayTrial

from gnnx.core.data import Dataset
from gnnx.experiments.placement import Placement
from gnnx.experiments.relay import Relay, log
from gnnx.experiments.worker import Report, Worker

SECONDS_BEFORE_NOTICE = 60


class _Leave(BaseException):
    """Ends Tune's loop at once, with the error that is its cause if it has one.

    Tune would turn an `Exception` into the text of a traceback, and wait for its workers.
    """


@contextmanager
def _unwrapped() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise _Leave from error


class _Feed(tune.search.Searcher):
    def __init__(self, relay: Relay) -> None:
        super().__init__()
        self.relay = relay

    def suggest(self, trial_id: str) -> Any:
        with _unwrapped():
            order = self.relay.next_order()
        if self.relay.done:
            raise _Leave
        return order and {"order": order}

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        pass


class _Listener(tune.Callback):
    def __init__(self, relay: Relay) -> None:
        self.relay = relay

    def on_trial_start(self, iteration: int, trials: Any, trial: RayTrial, **info: Any) -> None:
        with _unwrapped():
            self.relay.heard(trial.config["order"].trial, Report(0))

    def on_trial_result(
        self, iteration: int, trials: Any, trial: RayTrial, result: dict[str, Any], **info: Any
    ) -> None:
        with _unwrapped():
            self.relay.heard(trial.config["order"].trial, result["report"].pop())


class _Actors(RayActorManager):
    def _actor_task_failed(self, tracked_actor_task: Any, exception: Exception) -> None:
        """Tune would end the search where Ray kills a worker for its memory, or loses a report."""
        if not isinstance(exception, RayActorError | RayTaskError):
            exception = RayActorError(error_msg=str(exception))
        super()._actor_task_failed(tracked_actor_task, exception)


class _Controller(TuneController):
    """Tune's loop, changed so that workers last and ended trials do not."""

    def __init__(self, relay: Relay, **options: Any) -> None:
        # In place of Tune's own callback, which prints nothing here and keeps every trial.
        options["callbacks"] = [_Listener(relay)]
        super().__init__(**options)
        self._relay, self._busy = relay, monotonic()
        # An idle worker is kept for as long as trials may come, since a new one imports torch.
        vars(self._actor_cache)["_max_num_objects"] = defaultdict(lambda: 10**9)

    def checkpoint(self, force: bool = False, wait: bool = False) -> None:
        """Ray's state is never restored."""

    def on_step_end(self) -> None:
        self._cleanup_cached_actors(force_all=self._relay.all_given and not self._pending_trials)
        self._cleanup_stopping_actors()
        for trial in self._stopped_trials | self._failed_trials:
            self._forget(trial)
        if self._running_trials:
            self._busy = monotonic()
        elif monotonic() - self._busy > SECONDS_BEFORE_NOTICE:
            self._busy = inf
            log.warning("No worker is free. The trials wait for one; Ctrl-C loses none that ended.")

    def _forget(self, trial: RayTrial) -> None:
        self._trials.remove(trial)
        for known in (
            self._live_trials,
            self._stopped_trials,
            self._failed_trials,
            self._resetting_trials,
            self._trials_to_cache,
        ):
            known.discard(trial)
        if trial.local_path:
            shutil.rmtree(trial.local_path, ignore_errors=True)

    def _maybe_reuse_cached_actor(self, trial: RayTrial) -> bool:
        """Tune would give up a worker that is starting, so short trials never got a second one."""
        starting = self._actor_manager._live_actors_to_ray_actors_resources
        if trial not in self._resetting_trials and self._trial_to_actor.get(trial) in starting:
            return False
        return super()._maybe_reuse_cached_actor(trial)

    def _process_trial_failure(self, trial: RayTrial, exception: Any) -> None:
        """A trial's own errors come back as outcomes, so this is its process failing."""
        if trial.is_finished():
            return
        cause = None if trial in self._resetting_trials else cause_of(exception)
        if trial in self._staged_trials:
            self._unstage_trial_with_resources(trial)
        self._schedule_trial_stop(trial, exception=exception)
        with _unwrapped():
            self._relay.lost(trial.config["order"].trial, cause)


def cause_of(error: Exception) -> str:
    text = str(error).strip()
    if "low on memory" in text:
        return "The worker ran out of memory."
    if isinstance(error, RayTaskError) or "raised in its creation task" in text:
        return f"The worker failed: {text.splitlines()[-1]}"
    if "node has died" in text or "node was terminated" in text:
        return "The worker's machine left the cluster."
    return "The worker died, perhaps for lack of memory."


def dispatch(relay: Relay, dataset: Dataset, placement: Placement, scratch: Path) -> None:
    # A private Ray's CPUs count workers, each of which has `placement.threads` cores.
    cpus = placement.threads if placement.address else 1
    with (
        # Tune gives its actors a runtime environment, which rules out the workers that Ray has
        # started already, and costs every worker's imports a second time.
        patch.object(class_cache._ActorClassCache, "get", staticmethod(cache(ray.remote))),
        patch("ray.tune.execution.tune_controller.RayActorManager", _Actors),
        patch("ray.tune.tune.TuneController", partial(_Controller, relay)),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", module=r"ray(\..*)?$")
        try:
            tune.run(
                tune.with_parameters(Worker, dataset=dataset),
                name="trials",
                search_alg=_Feed(relay),
                num_samples=-1,
                resources_per_trial={"cpu": cpus, "gpu": placement.gpus_per_trial},
                reuse_actors=True,
                storage_path=str(scratch),
                trial_dirname_creator=lambda trial: str(trial.trial_id),
                verbose=0,
            )
        except _Leave as leaving:
            if leaving.__cause__:
                raise leaving.__cause__ from None
