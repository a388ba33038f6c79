"""Training the solver's network, as a `Job`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from gnnx.core.agnn.job import FrameworkJob
from gnnx.core.agnn.splits import draw_folds
from gnnx.core.data import Frameworks, Split
from gnnx.core.errors import InputError
from gnnx.core.hardware import device_of
from gnnx.core.options import validated
from gnnx.core.plugins import Context
from gnnx.core.solvernet.learner import SolverLearner
from gnnx.core.solvernet.model import Network
from gnnx.core.solvernet.run import SolverRun


def plan_solver(
    settings: Mapping[str, Any], frameworks: Frameworks, splits: tuple[Split, ...] | None
) -> "SolverJob":
    run = validated(SolverRun, settings)
    if "DS-GR" not in frameworks.accepted:
        raise InputError(f"{run.dataset} has no labels for DS-GR, which network=solver needs.")
    return SolverJob(run, frameworks, draw_folds(run, frameworks, splits))


def build_network(run: SolverRun, degrees: tuple[int, ...]) -> Network:
    """The aggregator meets each kind of edge apart, and so knows of one kind only."""
    context = Context(1, degrees, run.attention, run.options)
    return Network(run.aggregator, run.hidden, run.messages, context)


@dataclass(frozen=True, eq=False)
class SolverJob(FrameworkJob):
    run: SolverRun

    def _learner(self, degrees: tuple[int, ...]) -> SolverLearner:
        return SolverLearner(build_network(self.run, degrees).to(device_of(self.run)), self.run)
