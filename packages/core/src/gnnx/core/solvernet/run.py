"""The settings of one training of the solver's network."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, get_args

from pydantic import Field

from gnnx.core.agnn.run import Budget, FrameworkRun
from gnnx.core.data import Task

Output = Literal["DS-PR", "DC-PR", "DS-ST", "DC-ST"]
OUTPUTS: tuple[Task, ...] = get_args(Output)
Samples = Annotated[int, Field(ge=1, le=256)]

_STANDARD = {
    "hidden": 64,
    "train_steps": 14,
    "epochs": 3,
    "epoch_size": 48_000,
    "batch_size": 10,
    "optimiser": "muon",
    "schedule": "decay",
    "lr": 3e-3,
    "weight_decay": 0.05,
}


class SolverRun(FrameworkRun):
    """One network for all the `OUTPUTS`. `task` names the one that is scored.

    messages: The width of a message.
    samples: Runs of the network on each framework, which differ in their noise.
    labelling_loss: The weight of the loss that asks each sample to settle on a labelling.
    """

    network_name: ClassVar[str] = "solver"
    budgets: ClassVar[Mapping[Budget, Mapping[str, Any]]] = {
        "quick": {**_STANDARD, "epochs": 1, "epoch_size": 10_000, "lr": 5e-3},
        "standard": _STANDARD,
    }

    network: Literal["solver"]
    aggregator: str = "max"
    task: Output = "DS-PR"
    budget: Literal["quick", "standard"] = "standard"
    messages: Annotated[int, Field(ge=1, le=4096)] = 64
    samples: Samples = 3
    labelling_loss: Annotated[float, Field(ge=0)] = 0.3
