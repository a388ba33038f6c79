"""Trained networks, as `gnnx train --set network=solver` saves them."""

from dataclasses import dataclass
from functools import cache
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load

from gnnx.argumentation import FrameworkError
from gnnx.core.arrays import Floats
from gnnx.core.cards import CARD, WEIGHTS, card_of, not_a_model
from gnnx.core.errors import InputError
from gnnx.core.files import MAX_RECORD_BYTES, expanded, plain_file

SHIPPED = Path(__file__).with_name("shipped")
OUTPUTS = ("DS-PR", "DC-PR", "DS-ST", "DC-ST")
KINDS, FACTS, NOISE = 3, 4, 4


class Linear(NamedTuple):
    """weight: `[inputs, outputs]`."""

    weight: Floats
    bias: Floats

    def __call__(self, x: Floats) -> Floats:
        out = x.reshape(-1, x.shape[-1]) @ self.weight
        out += self.bias
        return out.reshape(*x.shape[:-1], -1)

    def relu(self, x: Floats) -> Floats:
        out = self(x)
        return np.maximum(out, np.float32(0), out=out)


@dataclass(frozen=True, eq=False)
class Member:
    """One network of an ensemble.

    layers: By their names in the torch model.
    temperatures: They divide the logits of the `OUTPUTS` and, last, that of a stable extension.
    """

    layers: dict[str, Linear]
    temperatures: Floats

    @property
    def width(self) -> int:
        return len(self.layers["message"].weight)


@cache
def shipped() -> tuple[Member, ...]:
    return load_members(SHIPPED)


def load_members(folder: str | PathLike[str]) -> tuple[Member, ...]:
    """The model in a folder, or those in its subfolders. Raises `FrameworkError`."""
    folder = expanded(folder)
    cards = [folder / CARD] if (folder / CARD).exists() else sorted(folder.glob(f"*/{CARD}"))
    if not cards:
        raise FrameworkError(f"{folder} holds no model. Give the --out folder of gnnx train.")
    try:
        return tuple(_member(card.parent) for card in cards)
    except InputError as error:
        raise FrameworkError(str(error)) from None


def _member(folder: Path) -> Member:
    card = card_of(folder, "solver")
    try:
        run = card["run"]
        if run["aggregator"] != "max":
            raise InputError(
                f"{folder} was trained with aggregator={run['aggregator']}. The solver runs "
                "without torch, and so takes only max."
            )
        arrays = load(plain_file(folder / WEIGHTS, MAX_RECORD_BYTES).read_bytes())
        layers = {}
        for name, shape in _shapes(run["hidden"], run["messages"]).items():
            weight, bias = arrays[f"{name}.weight"].T, arrays[f"{name}.bias"]
            if (weight.shape, bias.shape) != (shape, shape[1:]) or not weight.size:
                raise ValueError(f"{name} has the wrong shape")
            if not np.isfinite(weight.sum() + bias.sum()):
                raise ValueError(f"{name} is not finite")
            layers[name] = Linear(weight.astype(np.float32, "C"), bias.astype(np.float32))
        temperatures = np.full(len(OUTPUTS) + 1, card.get("temperatures", 1), np.float32)
        if not (temperatures > 0).all():
            raise ValueError("a temperature is not positive")
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError, SafetensorError) as error:
        raise not_a_model(folder, error) from None
    return Member(layers, temperatures)


def _shapes(width: int, messages: int) -> dict[str, tuple[int, int]]:
    inner = 2 * width
    return {
        "message": (width, KINDS * messages),
        "update.hidden": (width + KINDS * messages + FACTS + NOISE, inner),
        "update.output": (inner, 2 * width),
        "readout.report": (width, width),
        "readout.summary": (2 * width, width),
        "readout.vote": (2 * width, width),
        "readout.accepted.hidden": (2 * width, width),
        "readout.accepted.output": (width, len(OUTPUTS)),
        "readout.exists.hidden": (2 * width, width),
        "readout.exists.output": (width, 1),
    }
