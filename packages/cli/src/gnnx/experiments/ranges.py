"""The ranges that may stand in place of a value."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from random import Random
from typing import Any, Literal, get_args

from gnnx.core.errors import InputError, unknown

Kind = Literal["grid", "choice", "uniform", "loguniform", "integer"]
KINDS: tuple[Kind, ...] = get_args(Kind)
MOST_ALTERNATIVES = 50_000


@dataclass(frozen=True)
class Range:
    """`values` are the alternatives of a grid or a choice, and otherwise the two ends."""

    kind: Kind
    values: tuple[Any, ...]

    def draw(self, random: Random) -> Any:
        if self.kind in ("grid", "choice"):
            return random.choice(self.values)
        low, high = self.values
        if self.kind == "integer":
            return random.randint(low, high)
        if self.kind == "uniform":
            return random.uniform(low, high)
        return min(high, max(low, math.exp(random.uniform(math.log(low), math.log(high)))))

    def probes(self) -> tuple[Any, ...]:
        """Values that are all valid only if every draw is. An open end, as in [0, 1), passes."""
        if self.kind in ("uniform", "loguniform"):
            low, high = self.values
            return low + (high - low) * 1e-9, high - (high - low) * 1e-9
        return self.values


def read_range(key: str, value: Any) -> Range | None:
    """The range that a setting holds, or `None` for a plain value."""
    if isinstance(value, list | tuple) and not key.startswith("options."):
        raise InputError(
            f"{key} is a bare list. Write {{grid: [...]}} to try every value, "
            "or {choice: [...]} to draw among them."
        )
    if not isinstance(value, Mapping):
        return None
    if len(value) != 1:
        raise InputError(f"{key}: a range has exactly one of the keys {', '.join(KINDS)}.")
    [(written, values)] = value.items()
    kind = re.sub(r"[-_ ]", "", str(written).lower())
    if kind not in KINDS:
        raise InputError(f"{key}: {unknown('kind of range', str(written), KINDS)}")
    if isinstance(values, list | tuple | range) and values[MOST_ALTERNATIVES:]:
        raise InputError(f"{key}: {kind} has more than the limit of {MOST_ALTERNATIVES:,} values.")
    if fault := _fault(kind, values):
        raise InputError(f"{key}: {kind} {fault}, got {values!r}.")
    return Range(kind, tuple(values))


def _fault(kind: str, values: Any) -> str | None:
    if not isinstance(values, list | tuple | range) or not values:
        return "takes a list of values"
    if kind in ("grid", "choice"):
        distinct = {repr(value).lower() for value in values}
        return "takes each value once" if len(distinct) < len(values) else None
    numbers = int if kind == "integer" else int | float
    if len(values) != 2 or not all(
        isinstance(end, numbers) and not isinstance(end, bool) and abs(end) < 1e300
        for end in values
    ):
        return f"takes two {'whole' if kind == 'integer' else 'finite'} numbers, [low, high]"
    if values[0] > values[1]:
        return "takes the lower end first"
    if kind == "loguniform" and values[0] <= 0:
        return "takes ends above zero"
    return None
