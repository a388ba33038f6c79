"""An aggregator's place in a trace: as primitives where that is safe, else under autograd."""

from dataclasses import replace
from functools import cache, cached_property
from operator import itemgetter
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gnnx.core import primitives
from gnnx.core.arrays import Floats, Ints
from gnnx.core.fused import FusedNeighbourhoods
from gnnx.core.kernels.edges import distinct_sizes
from gnnx.core.neighbourhoods import Edges
from gnnx.core.plugins import Aggregator, wrong_shape
from gnnx.core.primitives import Adjacency, Primitive, Result
from gnnx.core.tracing.symbols import (
    OnlySymbolsReadParameters,
    Symbol,
    apply,
    as_floats,
    before_norm,
    derive,
)

_LINEAR = (
    primitives.take_rows,
    primitives.plain_sum,
    primitives.mean,
    primitives.fixed_sum,
    primitives.weighted_sum,
)
"""In their first input."""


def aggregate(aggregator: Aggregator, states: Any, graph: Any, sizes: Any, traced: bool) -> Any:
    """Note `aggregator(hood)`. graph: An `Adjacency`. sizes: See `Edges.source_size`."""
    if traced:
        with OnlySymbolsReadParameters():
            return aggregator(SymbolicNeighbourhoods(states, graph, sizes))
    operands = as_floats(states), aggregator, graph, sizes
    return Symbol(_under_autograd, operands, differentiable=1, requires_grad=True)


class SymbolicNeighbourhoods(FusedNeighbourhoods):
    """For graphs with one kind of edge. A member that needs real `edges` raises an error."""

    adjacency: Any

    def __init__(self, states: Any, graph: Any, sizes: Any) -> None:
        vars(self).update(neighbours=states, adjacency=graph)
        self._sizes = sizes

    @cached_property
    def centres(self) -> Any:
        centre = derive(lambda graph: graph.centre, self.adjacency)
        return apply(primitives.take_rows, (self.neighbours,), centre)

    @cached_property
    def index(self) -> Any:
        # Through torch, so that it is converted if a kernel is handed it.
        return derive(lambda graph: graph.index, self.adjacency).long()

    @cached_property
    def size(self) -> Any:
        found = derive(lambda graph: distinct_sizes(graph.offsets, graph.repeats), self.adjacency)
        return apply(
            primitives.take_rows, (derive(itemgetter(0), found),), derive(itemgetter(1), found)
        )

    @cached_property
    def neighbour_size(self) -> Any:
        return derive(
            lambda graph, sizes: sizes.astype(np.float32).take(graph.source),
            self.adjacency,
            self._sizes,
        )

    def pair_linear(self, u: Tensor, v: Tensor) -> Any:
        return apply(primitives.pair_linear, (before_norm(self.neighbours), u, v), self.adjacency)

    def _fixed(self, weights: Tensor) -> Any:
        return as_floats(weights)

    def _apply(self, primitive: Primitive, inputs: tuple[Tensor, ...], *constants: Any) -> Any:
        return apply(primitive, inputs, *constants)


def of_messages(result: Any, states: Symbol, messages: Symbol) -> Symbol | None:
    """An aggregator's result with the same weights on other messages, if it is a weighted sum."""

    @cache
    def moved(x: Symbol) -> Symbol | None:
        if x is states:
            return messages
        if x.primitive is primitives.combine:
            sides, constants = x.operands[:2], x.operands[2:]
            a, b = (moved(side) if isinstance(side, Symbol) else None for side in sides)
            if constants[0]:  # in a product, one factor stays
                a, b = (sides[0], b) if a is None else (a, sides[1])
            return None if a is None or b is None else apply(x.primitive, (a, b), *constants)
        if x.primitive not in _LINEAR or not isinstance(x.operands[0], Symbol):
            return None
        first = moved(x.operands[0])
        return None if first is None else replace(x, operands=(first, *x.operands[1:]))

    return moved(result)


def _under_autograd(
    states: Floats, aggregator: Aggregator, graph: Adjacency, sizes: Ints | None
) -> Result:
    leaf = torch.from_numpy(states).requires_grad_(torch.is_grad_enabled())
    parts = graph.index, graph.source, graph.centre
    index, source, centre = (torch.from_numpy(part).long() for part in parts)
    source_size = None if sizes is None else torch.from_numpy(sizes).long()
    hood = FusedNeighbourhoods(Edges(len(centre), index, source, None, centre, source_size), leaf)
    vars(hood)["adjacency"] = graph
    out = aggregator(hood)
    if out.shape != (len(centre), aggregator.out_width):
        raise wrong_shape(aggregator, out, len(centre))

    def backward(grad: Floats, d_states: Floats) -> None:
        if out.requires_grad:
            leaf.grad = torch.from_numpy(d_states)  # autograd adds to it in place
            with torch.enable_grad():
                _Seed.apply(out, grad).backward()

    return out.detach().float().contiguous().numpy(), backward


class _Seed(torch.autograd.Function):
    """A scalar that hands `out` the given gradient.

    `out.backward(grad)` does the same, but first spends half a second on importing SymPy.
    """

    @staticmethod
    def forward(ctx: Any, out: Tensor, grad: Floats) -> Tensor:
        ctx.grad = grad
        return torch.empty(())

    @staticmethod
    def backward(ctx: Any, _: Tensor) -> tuple[Tensor, None]:
        return torch.from_numpy(ctx.grad), None
