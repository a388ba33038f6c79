"""The two rows of `gnnx solve`. They are no part of the comparison of aggregators."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gnnx.argumentation import Framework, FrameworkError
from gnnx.core.cards import CARD, read_card
from gnnx.core.data import Task
from gnnx.core.errors import InputError
from gnnx.solver import Acceptance, solve

MODES = NEURAL, AUTO = "neural", "auto"


@dataclass(frozen=True)
class SolverRows:
    """timeout: `auto`'s seconds for each framework. model: In place of the shipped network."""

    timeout: float
    model: Path | None = None

    def check(self) -> None:
        """Refuse a model that the solver cannot run, before anything is written."""
        try:
            self.answers(NEURAL, "DS-PR", Framework.of(0))
        except FrameworkError as error:
            raise InputError(str(error)) from None

    def answers(self, mode: str, task: Task, framework: Framework) -> Acceptance:
        """The network has no time limit, so that its row is the same on every machine."""
        timeout = self.timeout if mode == AUTO else None
        result = solve(framework, task, mode=mode, timeout=timeout, model=self.model)
        assert isinstance(result, Acceptance)
        return result

    def description(self) -> str:
        network = f"the network in {self.model}" if self.model else "its own shipped network"
        return (
            f"{NEURAL} and {AUTO} are modes of gnnx solve, and no part of the comparison. "
            f"{NEURAL} is the grounded reduction and {network}, without search. "
            f"{AUTO} searches for up to {self.timeout:g} s on each framework."
        )

    def to_json(self) -> dict[str, Any]:
        model = self.model and str(self.model)
        return {"rows": list(MODES), "timeout": self.timeout, "model": model}


def is_solver_model(folder: Path) -> bool:
    return read_card(folder / CARD).get("network") == "solver"
