"""A gnnx aggregator inside a user's own PyG model."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch_geometric.nn.aggr import Aggregation

from gnnx.core import supplied
from gnnx.core.errors import InputError
from gnnx.core.fused import neighbourhoods
from gnnx.core.neighbourhoods import Edges, Neighbourhoods
from gnnx.core.options import validated
from gnnx.core.plugins import Aggregator, Context, build_aggregator
from gnnx.core.run import Run


class AggregatorLayer(nn.Module):
    """`layer(x, edge_index)` reduces each node's incoming neighbours, on gnnx's fused kernels.

    No self-loops are added. degrees: See `Context`. Other keywords are the plugins' options.
    """

    def __init__(
        self,
        aggregator: str | type,
        width: int,
        *,
        attention: str | type = "gat",
        edge_kinds: int = 1,
        degrees: Sequence[int] | Tensor = (),
        **options: Any,
    ) -> None:
        super().__init__()
        self._recipe = aggregator, width, attention, edge_kinds, degrees, options
        self.aggregator = _build(*self._recipe)
        self.width, self.out_width, self.edge_kinds = width, self.aggregator.out_width, edge_kinds

    def reset_parameters(self) -> None:
        self.aggregator.load_state_dict(_build(*self._recipe).state_dict())

    def forward(self, x: Tensor, edge_index: Tensor, edge_type: Tensor | None = None) -> Tensor:
        """From `[nodes, width]`, `[2, edges]` and `[edges]` to `[nodes, out_width]`."""
        _check_rows(x, self.width)
        _check_integers("edge_index", edge_index, (2, edge_index.shape[-1]), len(x))
        source, target = edge_index.long()
        index, order = target.sort(stable=True)
        kinds = None
        if edge_type is not None:
            _check_integers("edge_type", edge_type, (len(index),), self.edge_kinds)
            kinds = edge_type.long()[order]
        out: Tensor = self.aggregator(neighbourhoods(Edges(len(x), index, source[order], kinds), x))
        return out


class PygAggregation(Aggregation):  # type: ignore[misc]
    """For the `aggr` of a `MessagePassing` layer with messages of `[edges, width]`, or to pool.

    PyG shows an aggregation the messages and nothing else, so their mean stands for the centre.
    """

    def __init__(
        self,
        aggregator: str | type,
        width: int,
        *,
        attention: str | type = "gat",
        degrees: Sequence[int] | Tensor = (),
        **options: Any,
    ) -> None:
        super().__init__()
        self._recipe = aggregator, width, attention, 1, degrees, options
        self.aggregator = _build(*self._recipe)
        self.width, self.out_width = width, self.aggregator.out_width

    def reset_parameters(self) -> None:
        self.aggregator.load_state_dict(_build(*self._recipe).state_dict())

    def forward(
        self,
        x: Tensor,
        index: Tensor | None = None,
        ptr: Tensor | None = None,
        dim_size: int = 0,
        dim: int = -2,
    ) -> Tensor:
        self.assert_two_dimensional_input(x, dim)
        _check_rows(x, self.width)
        if index is None:
            assert ptr is not None  # `Aggregation.__call__` sees to one of the two
            index = torch.repeat_interleave(ptr.diff())
        index, order = index.long().sort(stable=True)
        out: Tensor = self.aggregator(_MessagesAlone(Edges(dim_size, index, order), x))
        return out


class _MessagesAlone(Neighbourhoods):
    @property
    def centres(self) -> Tensor:
        return self.mean()

    @property
    def neighbour_size(self) -> Tensor:
        raise InputError(
            "This aggregator reads its neighbours' degrees, which PyG does not show an "
            "aggregation. Use AggregatorLayer."
        )


def _build(
    aggregator: str | type,
    width: int,
    attention: str | type,
    edge_kinds: int,
    degrees: Sequence[int] | Tensor,
    options: dict[str, Any],
) -> Aggregator:
    plugins = {"aggregator": supplied.named(aggregator), "attention": supplied.named(attention)}
    run = validated(Run, {"dataset": "", **plugins, "options": options})
    context = Context(edge_kinds, tuple(map(int, degrees)), run.attention, options)
    return build_aggregator(run.aggregator, width, context)


def _check_rows(x: Tensor, width: int) -> None:
    if x.shape[1:] != (width,):
        raise InputError(f"Expected x of [rows, {width}], got {list(x.shape)}.")


def _check_integers(name: str, values: Tensor, shape: tuple[int, ...], bound: int) -> None:
    """The kernels check no bounds."""
    if values.shape != shape or values.is_floating_point():
        got = f"{values.dtype} {list(values.shape)}"
        raise InputError(f"Expected {name} as integers of {list(shape)}, got {got}.")
    if values.numel() and not 0 <= values.min() <= values.max() < bound:
        found = f"{values.min()} to {values.max()}"
        raise InputError(f"Expected {name} from 0 to {bound - 1}, got {found}.")
