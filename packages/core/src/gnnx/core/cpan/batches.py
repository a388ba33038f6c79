"""Batches of colours, for the CPU."""

from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from gnnx.core import primitives
from gnnx.core.arrays import Floats, Ints
from gnnx.core.cpan.colours import Colouring
from gnnx.core.kernels.simd import kernel
from gnnx.core.plugins import Aggregator
from gnnx.core.primitives import Adjacency
from gnnx.core.tracing import aggregation
from gnnx.core.tracing.symbols import Symbol, apply, derive


class _Rows(NamedTuple):
    """One depth of a batch: a row for each colour, the rows of each graph, and the edges."""

    colours: Any
    counts: Any
    graph_offsets: Any
    members: Any
    member_counts: Any
    member_shares: Any
    adjacency: Any


class Batcher:
    """Cuts batches out of a coloured dataset, as the inputs of a traced program."""

    def __init__(self, colouring: Colouring) -> None:
        self._levels = colouring.levels
        # Each colour's row in the latest batch. Stale entries are harmless: see `_gather`.
        self._row_of = [np.zeros(len(level.size), np.int32) for level in colouring.levels]

    def cut(self, graphs: Ints) -> list[Any]:
        """The members of `_Rows`, for one depth after another."""
        inputs: list[Any] = []
        before = None
        for level, row_of in zip(self._levels, self._row_of, strict=True):
            rows = _gather(graphs, level.graph_offsets, level.colours, level.counts, row_of)
            links = None if before is None else _link(rows[0], level.offsets, level.source, before)
            inputs += *rows, links and Adjacency(*links)
            before = row_of
        return inputs


class SymbolicBatch:
    """The `Batch` that the network is traced on, which stands for whatever `Batcher` cuts.

    traced: For each layer, whether its aggregator may be handed symbols.
    """

    def __init__(self, colouring: Colouring, traced: list[bool]) -> None:
        self._colouring, self._traced, each = colouring, traced, len(_Rows._fields)
        self.inputs = each * len(colouring.levels)
        self._rows = [
            _Rows(*(Symbol(position=first + i) for i in range(each)))
            for first in range(0, self.inputs, each)
        ]

    @property
    def features(self) -> Any:
        return derive(np.ndarray.take, self._colouring.features, self._rows[0].colours, 0)

    def aggregate(self, depth: int, aggregator: Aggregator, states: Tensor) -> Any:
        size, colours = self._colouring.levels[depth - 1].size, self._rows[depth - 1].colours
        sizes = derive(np.ndarray.take, size, colours) if self._colouring.sized else None
        graph = self._rows[depth].adjacency
        return aggregation.aggregate(aggregator, states, graph, sizes, self._traced[depth - 1])

    def counts(self, depth: int) -> Any:
        return self._rows[depth].counts

    def readout(self, depth: int, states: Tensor, mean: bool) -> Any:
        rows = self._rows[depth]
        weights = rows.member_shares if mean else rows.member_counts
        return apply(primitives.pool, (states,), weights, rows.graph_offsets, rows.members)


@kernel
def _gather(
    graphs: Ints, offsets: Ints, colours: Ints, counts: Ints, row_of: Ints
) -> tuple[Ints, Floats, Ints, Ints, Floats, Floats]:
    starts = np.zeros(len(graphs) + 1, np.int64)
    for i in range(len(graphs)):
        starts[i + 1] = starts[i] + offsets[graphs[i] + 1] - offsets[graphs[i]]
    most, rows = starts[-1], np.uint64(0)
    present, totals = np.full(most + 1, -1, np.int32), np.zeros(most, np.float32)
    members = np.empty(most, np.int64)
    member_counts, shares = np.empty((most, 1), np.float32), np.empty((most, 1), np.float32)
    for i in range(len(graphs)):
        nodes, shift = 0, offsets[graphs[i]] - starts[i]
        for member in range(starts[i], starts[i + 1]):
            colour, count = colours[member + shift], counts[member + shift]
            # An entry of `row_of` holds only if that row points back at the colour.
            row = min(np.uint64(row_of[np.uint64(colour)]), rows)
            new = present[row] != colour
            row = rows if new else row
            rows += np.uint64(new)
            row_of[np.uint64(colour)], present[row] = row, colour
            totals[row] += count
            members[member], member_counts[member, 0] = row, count
            nodes += count
        for member in range(starts[i], starts[i + 1]):
            shares[member, 0] = member_counts[member, 0] / np.float32(nodes)
    return present[:rows], totals[:rows], starts, members, member_counts, shares


@kernel
def _link(
    colours: Ints, offsets: Ints, source: Ints, row_before: Ints
) -> tuple[Ints, Ints, Ints, Ints]:
    starts, centres = np.zeros(len(colours) + 1, np.int64), np.empty(len(colours), np.int64)
    for row in range(len(colours)):
        starts[row + 1] = starts[row] + offsets[colours[row] + 1] - offsets[colours[row]]
        centres[row] = row_before[source[offsets[colours[row]]]]
    index, sources = np.empty(starts[-1], np.int64), np.empty(starts[-1], np.int64)
    for row in range(len(colours)):
        shift = offsets[colours[row]] - starts[row]
        for e in range(starts[row], starts[row + 1]):
            index[np.uint64(e)] = row
            sources[np.uint64(e)] = row_before[np.uint64(source[np.uint64(e + shift)])]
    return starts, index, sources, centres
