"""A search space: a run in which values may be ranges, plus a `search` block."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from math import prod
from random import Random
from typing import Annotated, Any, Literal

from pydantic import Field

from gnnx.core import registry
from gnnx.core.errors import InputError
from gnnx.core.options import Typed, validated
from gnnx.core.run import MACHINE_KEYS
from gnnx.experiments.plugin_options import Named, own_options, suggested_ranges, takes_attention
from gnnx.experiments.ranges import Range, read_range
from gnnx.experiments.settings import nested

MOST_TRIALS = 10_000
VARIANT: tuple[registry.Kind, ...] = ("aggregator", "attention")

# Trials that differed in these would be scored on different questions, or picked for their luck.
_SCORING = ("dataset", "splits", "task", "protocol", "seed", "folds", "max_folds", "repeats")

Values = dict[str, Any]


class Search(Typed):
    samples: Annotated[int, Field(ge=1)] = 1
    algorithm: Literal["random", "grid", "optuna"] = "random"
    scheduler: Literal["none", "asha"] = "none"
    parallel: Annotated[int, Field(ge=1)] = 1
    cpus: Annotated[int, Field(ge=1)] | None = None
    gpus: Annotated[int, Field(ge=0)] | None = None
    gpus_per_trial: Annotated[float, Field(ge=0)] | None = None

    @property
    def adaptive(self) -> bool:
        """Whether scores steer the search, which must then run apart for each fold."""
        return self.algorithm == "optuna" or self.scheduler == "asha"


@dataclass(frozen=True)
class Space:
    """All keys are dotted."""

    fixed: Mapping[str, Any]
    grids: Mapping[str, Range]
    drawn: Mapping[str, Range]
    search: Search

    @property
    def ranges(self) -> dict[str, Range]:
        return {**self.grids, **self.drawn}

    def plugins(self) -> list[Named]:
        """Each plugin that the space names."""
        fixed = [(kind, self.fixed[kind]) for kind in VARIANT if kind in self.fixed]
        varied = [(kind, self.ranges[kind].values) for kind in VARIANT if kind in self.ranges]
        return fixed + [(kind, name) for kind, names in varied for name in names]

    def grid(self) -> list[Values]:
        """The order of lines in a file has no bearing on that of the trials."""
        keys = sorted(self.grids)
        points = product(*(self.grids[key].values for key in keys))
        return [dict(zip(keys, point, strict=True)) for point in points]

    def samples(self, seed: int) -> list[Values]:
        """The draws that every grid point is given. Asking for more leaves the first unchanged.

        None comes twice, since it would give the same numbers. So a small space may have fewer.
        """
        streams = {key: Random(f"{seed}:{key}") for key in self.drawn}
        found: dict[str, Values] = {}
        for _ in range(100 + 20 * self.search.samples):
            sample = {key: self.drawn[key].draw(stream) for key, stream in streams.items()}
            found.setdefault(repr(sample), sample)
            if len(found) == self.search.samples:
                break
        return list(found.values())

    def probes(self) -> Iterator[Values]:
        """Each alternative and each end once, so that a bad one shows even if it is not drawn."""
        first = {key: range_.probes()[0] for key, range_ in self.ranges.items()}
        variants = [self.ranges[key].values if key in self.ranges else [None] for key in VARIANT]
        for variant in product(*variants):
            base = first | {k: v for k, v in zip(VARIANT, variant, strict=True) if k in first}
            yield base
            for key, range_ in self.drawn.items():
                yield from (base | {key: value} for value in range_.probes() if key not in VARIANT)

    def settings(self, values: Values) -> dict[str, Any]:
        """One trial's run. It goes without the options that belong to other variants' plugins."""
        settings = nested({**self.fixed, **values})
        if "options" in settings:
            varied = [kind for kind in VARIANT if kind in self.ranges]
            own = [(kind, values[kind]) for kind in varied]
            settings["options"] = own_options(settings["options"], own, self.plugins())
        return settings

    def variant(self, config: Mapping[str, Any]) -> dict[str, str | None]:
        """A trial's place in the leaderboard. An attention that it drew in vain is null."""
        idle = "attention" in self.ranges and not takes_attention(config["aggregator"])
        return {
            "aggregator": config["aggregator"],
            "attention": None if idle else config["attention"],
        }

    def essence(self, values: Values) -> str:
        """Equal for trials that would give the same numbers."""
        settings = self.settings(values)
        options = settings.pop("options", {})
        if "aggregator" in settings and not takes_attention(settings["aggregator"]):
            settings.pop("attention", None)
        return repr((sorted(settings.items()), sorted(options.items())))

    def check_size(self, folds: int = 1) -> None:
        size = prod(len(grid.values) for grid in self.grids.values()) * self.search.samples * folds
        if size > MOST_TRIALS:
            raise InputError(f"This search has {size:,} trials; the limit is {MOST_TRIALS:,}.")


def name_of(variant: Values, with_attention: bool) -> str:
    attention = with_attention and variant["attention"]
    return f"{variant['aggregator']} + {attention}" if attention else str(variant["aggregator"])


def read_space(values: Mapping[str, Any]) -> Space:
    fixed, grids, drawn = {}, {}, {}
    for key, value in values.items():
        if key.startswith("search."):
            continue
        if key in Search.model_fields:
            raise InputError(f"Unknown key {key!r}. Did you mean 'search.{key}'?")
        bare = isinstance(value, list | tuple) and key in (*_SCORING, *MACHINE_KEYS)
        range_ = read_range(key, {"grid": value} if bare else value)
        if range_ is None:
            fixed[key] = value
        elif key in _SCORING:
            hint = " To average over seeds, set repeats." if key == "seed" else ""
            raise InputError(
                f"{key} cannot be a range: it decides what trials are scored on, so they could "
                f"not be compared. Run one search for each value.{hint}"
            )
        elif key in MACHINE_KEYS:
            raise InputError(f"{key} cannot be a range: it is no setting of the model.")
        elif range_.kind == "grid":
            grids[key] = range_
        else:
            drawn[key] = range_
    block = nested(values).get("search", {})
    search = validated(Search, {key: value for key, value in block.items() if value is not None})
    if search.algorithm == "grid" and drawn:
        raise InputError(f"{next(iter(drawn))} is drawn at random, but search.algorithm is grid.")
    space = Space(fixed, grids, drawn, search)
    if search.algorithm != "grid" and (drawn or search.samples > 1):
        suggested = suggested_ranges(space.plugins(), values).items()
        drawn = drawn | {key: r for key, written in suggested if (r := read_range(key, written))}
    if search.algorithm == "optuna" and not drawn:
        raise InputError("search.algorithm=optuna needs a range that is not a grid.")
    space = Space(fixed, grids, drawn, search)
    space.check_size()
    return space
