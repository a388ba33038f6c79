"""The network as programs on batches of colours, with each shortcut that its aggregators allow."""

from dataclasses import replace
from enum import Enum, auto
from typing import Any

import numpy as np
from torch import Tensor

from gnnx.core import primitives
from gnnx.core.cpan.batches import Batcher, Rows, adjacency_of
from gnnx.core.cpan.colours import Colouring, Level
from gnnx.core.cpan.network import CPAN
from gnnx.core.cpan.norm import WeightedSum
from gnnx.core.perceptrons import read_out
from gnnx.core.plugins import Aggregator
from gnnx.core.tracing import aggregation
from gnnx.core.tracing.probes import (
    fixed_weights,
    is_traceable,
    keeps_equal_messages,
    weighs_whole_rows,
)
from gnnx.core.tracing.program import Program
from gnnx.core.tracing.symbols import Symbol, apply, before_norm, derive


class Route(Enum):
    """How a layer's aggregator runs, from the slowest way to the fastest.

    LINEAR_FIRST: Traced, after the MLP's first Linear wherever a layer comes before.
    WEIGHTS_STORED: The same, as one sum over links whose `repeats` include its weights.
    """

    AUTOGRAD = auto()
    TRACED = auto()
    LINEAR_FIRST = auto()
    WEIGHTS_STORED = auto()


def trace(model: CPAN, colouring: Colouring) -> tuple[Program, Program, Batcher]:
    """The model's programs for training and for inference, and what cuts their inputs."""
    aggregators: list[Any] = [layer.aggregator for layer in model.layers]
    levels, routes = [colouring.levels[0]], []
    for depth, aggregator in enumerate(aggregators, 1):
        route, level = route_of(aggregator, model.widths[depth - 1], colouring, depth)
        routes.append(route)
        levels.append(level)
    alike = len(colouring.features) == 1 and Route.AUTOGRAD not in routes
    if alike and all(map(keeps_equal_messages, aggregators)):
        # As in Theorem 1, all nodes then have one state at every depth.
        levels = levels[:1] * len(levels)
    batch = SymbolicBatch(replace(colouring, levels=tuple(levels)), routes)
    training, inference = (Program(model.train(on)(batch), batch.inputs) for on in (True, False))
    return training, inference, Batcher(levels)


def route_of(
    aggregator: Aggregator, width: int, colouring: Colouring, depth: int
) -> tuple[Route, Level]:
    """Also return the level with the links that the route takes."""
    before, level = colouring.levels[depth - 1 : depth + 1]
    links = level.links
    if not is_traceable(aggregator, width, colouring.sized):
        return Route.AUTOGRAD, level._replace(links=links.apart())
    weights = fixed_weights(aggregator, lambda: (adjacency_of(links), before.size))
    if weights is not None:
        stored = links._replace(repeats=links.repeats * weights)
        return Route.WEIGHTS_STORED, level._replace(links=stored)
    return Route.LINEAR_FIRST if weighs_whole_rows(aggregator, width) else Route.TRACED, level


class SymbolicBatch:
    """The `Batch` that the network is traced on, which stands for whatever `Batcher` cuts."""

    def __init__(self, colouring: Colouring, routes: list[Route]) -> None:
        self._colouring, self._routes = colouring, routes
        each = len(Rows._fields)
        self.inputs = each * len(colouring.levels)
        self._rows = [
            Rows(*(Symbol(position=first + i) for i in range(each)))
            for first in range(0, self.inputs, each)
        ]

    @property
    def features(self) -> Any:
        features, colours = self._colouring.features, self._colouring.levels[0].colours
        return derive(lambda rows: features.take(colours.take(rows), 0), self._rows[0].examples)

    @property
    def graph_counts(self) -> Any:
        return derive(lambda at: np.ones(len(at) - 1, np.float32), self._rows[0].graph_offsets)

    def aggregate(self, depth: int, aggregator: Aggregator, states: Any) -> Any:
        size, examples = self._colouring.levels[depth - 1].size, self._rows[depth - 1].examples
        sizes = derive(np.ndarray.take, size, examples) if self._colouring.sized else None
        graph, route = self._rows[depth].adjacency, self._routes[depth - 1]
        if route is Route.WEIGHTS_STORED:
            ones = derive(lambda graph: np.ones_like(graph.repeats), graph)
            out = apply(primitives.fixed_sum, (states,), ones, graph)
        else:
            traced = route is not Route.AUTOGRAD
            out = aggregation.aggregate(aggregator, states, graph, sizes, traced)
        linear = route in (Route.LINEAR_FIRST, Route.WEIGHTS_STORED)
        return WeightedSum(out, states) if linear and depth > 1 else out

    def counts(self, depth: int) -> Any:
        return self._rows[depth].counts

    def readout(self, depth: int, states: Tensor, mean: bool) -> Any:
        rows = self._rows[depth]
        members = rows.graph_offsets, rows.members, rows.member_counts
        return apply(read_out, (before_norm(states),), *members, mean)
