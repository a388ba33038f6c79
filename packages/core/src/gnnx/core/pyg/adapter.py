"""`aggregator=pyg:NAME`: any class of `torch_geometric.nn.aggr` as an aggregator."""

import re
from collections.abc import Callable
from functools import cache
from inspect import Parameter, Signature, signature
from typing import Any

import torch
from torch import Tensor, nn
from torch_geometric.nn import aggr
from torch_geometric.nn.aggr.fused import FusedAggregation

from gnnx.core.errors import InputError, unknown
from gnnx.core.neighbourhoods import Neighbourhoods
from gnnx.core.plugins import Aggregator, Context

CLASSES = {
    re.sub(r"(?<=[a-z])(?=[A-Z])", "-", name.removesuffix("Aggregation")).lower(): vars(aggr)[name]
    for name in aggr.__all__
    if name != "Aggregation"
}
CLASSES["powermean"] = CLASSES.pop("power-mean")

_DEFAULTS: dict[str, dict[str, Any]] = {
    "degree-scaler": {
        "aggr": ["mean", "min", "max", "std"],
        "scaler": ["identity", "amplification", "attenuation"],
    },
    "equilibrium": {"num_layers": [16]},
    "graph-multiset-transformer": {"k": 2},
    "mlp": {"max_num_elements": 8},
    "multi": {"aggrs": ["sum", "mean", "max"]},
    "patch-transformer": {"patch_size": 2, "hidden_channels": 16},
    "quantile": {"q": 0.5},
    "set2set": {"processing_steps": 2},
    "sort": {"k": 3},
}
"""For the arguments that PyG requires."""

_RANGES = {
    "powermean": {"p": {"uniform": [0.5, 4]}},
    "quantile": {"q": {"uniform": [0, 1]}},
    "softmax": {"t": {"loguniform": [0.1, 10]}},
}

_FROM_THE_MODEL: dict[str, Callable[[int, Context], Any]] = {
    "in_channels": lambda width, _: width,
    "out_channels": lambda width, _: width,
    "channels": lambda width, _: width,
    "deg": lambda _, context: torch.tensor(context.degrees or (0, 1)),
    "gate_nn": lambda width, _: nn.Linear(width, 1),
    "local_nn": lambda width, _: nn.Sequential(nn.Linear(width, width), nn.ReLU()),
    "global_nn": lambda width, _: nn.Linear(width, width),
}
_NOT_OPTIONS = {*_FROM_THE_MODEL, "nn", "device", "fill_value"}

_PURE = {
    *(CLASSES[name] for name in ("sum", "mean", "max", "min", "mul", "var", "std", "softmax")),
    *(CLASSES[name] for name in ("powermean", "median", "quantile", "variance-preserving")),
    *(CLASSES[name] for name in ("multi", "degree-scaler", "attentional", "deep-sets")),
    *(FusedAggregation, nn.Linear, nn.ModuleList, nn.ReLU, nn.Sequential),
}
"""An aggregation that is made of these alone is pure."""


class Adapted(Aggregator):
    """Runs a PyG aggregation on the messages. An empty neighbourhood gives zeros."""

    name: str
    reads_neighbour_size = False

    def __init__(self, width: int, context: Context, **options: Any) -> None:
        super().__init__(width, context)
        theirs = CLASSES[self.name]
        parameters = signature(theirs.__init__).parameters
        given = {k: make(width, context) for k, make in _FROM_THE_MODEL.items() if k in parameters}
        if "learn" in options and not options["learn"]:
            del given["channels"]
        if self.name == "mlp":
            given |= {"hidden_channels": width, "num_layers": 2}
        try:
            self.aggregation = theirs(**given, **options)
            self.out_width = self._reduce(torch.ones(3, width), torch.tensor([0, 0, 1]), 2).shape[1]
        except Exception as error:
            raise InputError(
                f"PyG cannot build pyg:{self.name} at width {width} from {options}. "
                f"{type(error).__name__}: {error}"
            ) from error
        self.pure = all(type(module) in _PURE for module in self.aggregation.modules())

    def forward(self, hood: Neighbourhoods) -> Tensor:
        messages, occupied = hood.messages(), hood.size.flatten() > 0
        if occupied.all() and len(messages):
            return self._reduce(messages, hood.index, len(occupied))
        # Many of PyG's aggregations fail on an empty set.
        out, rows = messages.new_zeros(len(occupied), self.out_width), occupied.nonzero().flatten()
        if not len(rows):
            return out
        index = (occupied.cumsum(0) - 1).index_select(0, hood.index)
        return out.index_copy(0, rows, self._reduce(messages, index, len(rows)))

    def _reduce(self, messages: Tensor, index: Tensor, nodes: int) -> Tensor:
        out: Tensor = self.aggregation(messages, index, dim_size=nodes)
        return out


def spelled(name: str) -> str:
    """`PowerMeanAggregation`, `power_mean` and `powermean` are one name."""
    key = re.sub(r"[-_ ]|aggregation$", "", name.lower())
    for known in CLASSES:
        if known.replace("-", "") == key:
            return known
    raise unknown("PyG aggregation", name, CLASSES)


@cache
def adapted(name: str) -> type[Aggregator]:
    """The aggregator whose options are the arguments of that aggregation."""
    defaults = _DEFAULTS.get(name, {})
    options = [
        p.replace(kind=Parameter.KEYWORD_ONLY, default=defaults.get(p.name, p.default))
        for p in list(signature(CLASSES[name].__init__).parameters.values())[1:]
        if p.name not in _NOT_OPTIONS and p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)
    ]
    fixed = [Parameter(key, Parameter.POSITIONAL_OR_KEYWORD) for key in ("width", "context")]
    members = {
        "name": name,
        "ranges": _RANGES.get(name, {}),
        "__signature__": Signature([*fixed, *options]),
        "__module__": __name__,
    }
    return type(CLASSES[name].__name__, (Adapted,), members)
