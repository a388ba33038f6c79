"""A trained argumentation network with its run, and its files."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from gnnx.core.agnn.edges import KINDS
from gnnx.core.agnn.model import Network
from gnnx.core.agnn.run import FrameworkRun
from gnnx.core.allowance import Allowance
from gnnx.core.errors import InputError
from gnnx.core.model_files import read_model, write_model
from gnnx.core.options import validated
from gnnx.core.plugins import Context


@dataclass(frozen=True, eq=False)
class Model:
    """card: All that `model.json` holds."""

    network: Network
    run: FrameworkRun
    card: Mapping[str, Any]


def build_network(run: FrameworkRun, degrees: tuple[int, ...]) -> Network:
    """degrees: See `Context`."""
    context = Context(KINDS, degrees, run.attention, run.options)
    return Network(run.aggregator, run.hidden, context)


def save_model(
    folder: Path,
    run: FrameworkRun,
    degrees: tuple[int, ...],
    weights: Mapping[str, Tensor],
    **facts: Any,
) -> None:
    card = {"command": run.command(), **facts, "run": run.model_dump(mode="json")}
    write_model(folder, run.network_name, {**card, "degrees": degrees}, weights)


def load_model(folder: Path | str) -> Model:
    card, weights = read_model(Path(folder), "agnn")
    try:
        run = validated(FrameworkRun, card["run"])
        with torch.random.fork_rng(devices=[]), Allowance(weights):
            network = build_network(run, tuple(card["degrees"]))
        network.load_state_dict(weights)
    except (KeyError, TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"{folder} cannot be loaded. {type(error).__name__}: {error}") from None
    return Model(network.eval(), run, card)
