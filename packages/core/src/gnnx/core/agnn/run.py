"""The settings of one training of the argumentation network, and the named budgets."""

import shlex
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field, model_validator

from gnnx.core.data import Task
from gnnx.core.run import Run

Budget = Literal["quick", "standard", "paper"]
Steps = Annotated[int, Field(ge=1, le=10_000)]

_STANDARD = {
    "hidden": 128,
    "train_steps": 16,
    "epochs": 10,
    "epoch_size": 25_000,
    "batch_size": 50,
    "optimiser": "muon",
    "schedule": "decay",
    "lr": 5e-3,
    "weight_decay": 0.1,
}

BUDGETS: Mapping[Budget, Mapping[str, Any]] = {
    "quick": {**_STANDARD, "hidden": 64, "epochs": 4, "epoch_size": 10_000},
    "standard": _STANDARD,
    "paper": {
        "hidden": 128,
        "train_steps": None,
        "epochs": 100,
        "epoch_size": None,
        "batch_size": 50,
        "optimiser": "adamw",
        "schedule": "cyclic",
        "lr": 1e-4,
        "weight_decay": 1e-9,
    },
}


class FrameworkRun(Run):
    """Acceptance of arguments with the argumentation network.

    budget: Supplies the keys that have no default here, unless they are given.
    steps: Message-passing steps.
    train_steps: Each training batch takes from half to one and a half times as many, at random,
        and never more than `steps`. With None, it takes `steps`.
    epoch_size: The most frameworks in an epoch. With None, an epoch has all of them.
    schedule: `decay` warms up and then falls linearly to zero. `cyclic` rises from 1e-8 to `lr`
        and falls back in each epoch.
    """

    network_name: ClassVar[str] = "agnn"
    budgets: ClassVar[Mapping[Budget, Mapping[str, Any]]] = BUDGETS

    aggregator: str = "attention"
    task: Task = "DS-PR"
    budget: Budget = "standard"
    steps: Steps = 32
    hidden: Annotated[int, Field(ge=1, le=4096)]
    train_steps: Steps | None
    epochs: Annotated[int, Field(ge=1, le=1_000_000)]
    epoch_size: Annotated[int, Field(ge=1)] | None
    batch_size: Annotated[int, Field(ge=1)]
    optimiser: Literal["muon", "adamw"]
    schedule: Literal["decay", "cyclic"]
    lr: Annotated[float, Field(gt=0)]
    weight_decay: Annotated[float, Field(ge=0)]

    @model_validator(mode="before")
    @classmethod
    def _fill_from_budget(cls, given: Any) -> Any:
        # An unknown budget is reported by its own field.
        name: Any = str(given.get("budget", "standard")).strip().lower()
        return {**cls.budgets.get(name, cls.budgets["standard"]), **given}

    def command(self) -> str:
        """The command that repeats this run."""
        keys = ("network", "dataset", "aggregator", "task", "budget")
        named = {key: getattr(self, key) for key in keys if hasattr(self, key)}
        usual = self.model_validate(named).model_dump()
        changed = {key: value for key, value in self.model_dump().items() if value != usual[key]}
        options = {f"options.{key}": value for key, value in changed.pop("options", {}).items()}
        changed.pop("threads", None)
        words = ["gnnx", "train"]
        for key, value in {**named, **changed, **options}.items():
            words += ["--set", f"{key}={'null' if value is None else value}"]
        return shlex.join(words)
