"""An aggregator's place in a trace: as primitives where that is safe, else under autograd."""

from copy import deepcopy
from functools import cached_property
from operator import itemgetter
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gnnx.core import primitives
from gnnx.core.arrays import Floats, Ints, offsets_of
from gnnx.core.fused import NO_SHARE, FusedNeighbourhoods
from gnnx.core.kernels.edges import distinct_sizes, equal_weights
from gnnx.core.neighbourhoods import Edges
from gnnx.core.plugins import Aggregator, properties_of, wrong_shape
from gnnx.core.primitives import Adjacency, Primitive, Result
from gnnx.core.tracing.program import Program
from gnnx.core.tracing.symbols import (
    OnlySymbolsReadParameters,
    Symbol,
    apply,
    as_floats,
    derive,
    made_by,
)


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

    def mean(self) -> Tensor:
        weights = derive(lambda graph: equal_weights(graph.offsets, graph.repeats), self.adjacency)
        return self.sum(weights)

    def _fixed(self, weights: Tensor) -> Any:
        return as_floats(weights)

    def _apply(self, primitive: Primitive, inputs: tuple[Tensor, ...], *constants: Any) -> Any:
        return apply(primitive, inputs, *constants)


def is_traceable(aggregator: Aggregator, width: int, sized: bool) -> bool:
    """Whether a trace gives this aggregator the values and gradients that autograd does.

    A symbol is no tensor, which an `isinstance` test or a custom autograd function would notice
    without an error. And a trace may be run on edges that stand for several, which a plugin
    that counts them itself would miss.
    """
    if not properties_of(aggregator).pure:
        return False
    aggregator, random = deepcopy(aggregator), np.random.default_rng(0)
    parameters = [p for p in aggregator.parameters() if p.requires_grad]
    gradients = [torch.zeros_like(p) for p in parameters]
    for parameter, gradient in zip(parameters, gradients, strict=True):
        parameter.grad = gradient
    # More sources than centres, as with colours, so that one cannot pass for the other.
    index, sources = np.array([0, 1, 1, 2, 2, 2, 3, 4, 4, 4]), 7
    source, repeats = random.integers(0, sources, len(index)), random.integers(1, 4, len(index))
    repeats[-1] = 100  # a hub
    merged = _adjacency(index, source, repeats)
    plain = _adjacency(index.repeat(repeats), source.repeat(repeats), np.ones(repeats.sum()))
    sizes = np.resize(np.diff(plain.offsets), sources)
    states = random.standard_normal((sources, width), np.float32)
    grad = random.standard_normal((len(plain.centre), aggregator.out_width), np.float32)

    def trace(traced: bool) -> Program:
        x, known = Symbol(requires_grad=True), sizes if sized else None
        return Program(
            aggregate(aggregator, x, merged if traced else plain, known, traced), inputs=1
        )

    def outcome(program: Program) -> Floats:
        for gradient in gradients:
            gradient.zero_()
        out, backward = program.forward([states])
        if out.shape != grad.shape:
            raise ValueError("the result is not [nodes, out_width]")
        parts = out, *backward(grad), *(gradient.numpy() for gradient in gradients)
        return np.concatenate([part.ravel() for part in parts])

    try:
        for training in False, True:
            aggregator.train(training)
            programs = trace(traced=True), trace(traced=False)
            for parameter in parameters:
                noise = random.standard_normal(parameter.shape, np.float32) / (4 * width)
                parameter.detach().add_(torch.as_tensor(noise))
            traced, expected = map(outcome, programs)
            if not np.abs(traced - expected).max() <= 1e-4 * np.abs(expected).max():
                return False
    except Exception:
        return False
    return True


def only_averages(aggregator: Aggregator) -> bool:
    """Whether a traceable aggregator is a softmax's mean of the messages, whatever its weights."""
    states = Symbol(requires_grad=True)
    for training in False, True:
        out = aggregate(aggregator.train(training), states, Symbol(), Symbol(), traced=True)
        if not made_by(out, primitives.weighted_sum):
            return False
        messages, weights, share, _ = out.operands
        if not (messages is states and made_by(weights, primitives.softmax) and share is NO_SHARE):
            return False
    return True


def _adjacency(index: Ints, source: Ints, repeats: Any) -> Adjacency:
    offsets = offsets_of(np.bincount(index))
    return Adjacency(offsets, source, repeats.astype(np.float32), index, np.arange(index[-1] + 1))


def _under_autograd(
    states: Floats, aggregator: Aggregator, graph: Adjacency, sizes: Ints | None
) -> Result:
    leaf = torch.from_numpy(states).requires_grad_(torch.is_grad_enabled())
    index, source, centre = map(torch.from_numpy, (graph.index, graph.source, graph.centre))
    source_size = None if sizes is None else torch.from_numpy(sizes)
    hood = FusedNeighbourhoods(Edges(len(centre), index, source, None, centre, source_size), leaf)
    vars(hood)["adjacency"] = graph
    out = aggregator(hood)
    if out.shape != (len(centre), aggregator.out_width):
        raise wrong_shape(aggregator, out, len(centre))

    def backward(grad: Floats, d_states: Floats) -> None:
        if out.requires_grad:
            leaf.grad = torch.from_numpy(d_states)  # autograd adds to it in place
            out.backward(torch.from_numpy(grad))

    return out.detach().float().contiguous().numpy(), backward
