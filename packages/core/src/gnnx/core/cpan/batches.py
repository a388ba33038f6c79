"""Batches of colours, for the CPU."""

from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from gnnx.core.arrays import Floats, Ints
from gnnx.core.cpan.colours import Colouring
from gnnx.core.cpan.norm import WeightedSum, unsettled
from gnnx.core.cpan.primitives import Unsettled, read_out
from gnnx.core.kernels.simd import kernel
from gnnx.core.plugins import Aggregator
from gnnx.core.primitives import Adjacency
from gnnx.core.tracing import aggregation
from gnnx.core.tracing.symbols import Symbol, apply, derive

_u = np.uint64
"""An unsigned index spares Numba its test for counting from the end."""


class _Rows(NamedTuple):
    """One depth of a batch: a row for each colour, the rows of each graph, and the edges."""

    colours: Any
    counts: Any
    graph_offsets: Any
    members: Any
    member_counts: Any
    adjacency: Any


class Batcher:
    """Cuts batches out of a coloured dataset, as the inputs of a traced program."""

    def __init__(self, colouring: Colouring) -> None:
        self._levels = colouring.levels
        # Each colour's latest row. Rows are counted on across batches, so that nothing needs
        # clearing: a number below the batch's first is stale. The last entry is the next number.
        self._row_of = [np.arange(len(level.size) + 1) for level in colouring.levels]

    def cut(self, graphs: Ints) -> list[Any]:
        """The members of `_Rows`, for one depth after another."""
        inputs: list[Any] = []
        before = None
        for level, row_of in zip(self._levels, self._row_of, strict=True):
            rows = _gather(graphs, level.graph_offsets, level.colours, level.counts, row_of)
            table = level.offsets, level.source, level.repeats
            links = before and Adjacency(*_link(rows[0], *table, *before))
            inputs += *rows, links
            before = row_of, len(rows[0])
        return inputs


class SymbolicBatch:
    """The `Batch` that the network is traced on, which stands for whatever `Batcher` cuts.

    traced: For each layer, whether its aggregator may be handed symbols.
    linear: For each layer, whether its aggregator `weighs_whole_rows`.
    """

    def __init__(self, colouring: Colouring, traced: list[bool], linear: list[bool]) -> None:
        self._colouring, self._traced, self._linear = colouring, traced, linear
        each = len(_Rows._fields)
        self.inputs = each * len(colouring.levels)
        self._rows = [
            _Rows(*(Symbol(position=first + i) for i in range(each)))
            for first in range(0, self.inputs, each)
        ]

    @property
    def features(self) -> Any:
        return derive(np.ndarray.take, self._colouring.features, self._rows[0].colours, 0)

    @property
    def graph_counts(self) -> Any:
        return derive(lambda at: np.ones(len(at) - 1, np.float32), self._rows[0].graph_offsets)

    def aggregate(self, depth: int, aggregator: Aggregator, states: Any) -> Any:
        size, colours = self._colouring.levels[depth - 1].size, self._rows[depth - 1].colours
        sizes = derive(np.ndarray.take, size, colours) if self._colouring.sized else None
        graph = self._rows[depth].adjacency
        out = aggregation.aggregate(aggregator, states, graph, sizes, self._traced[depth - 1])
        return WeightedSum(out, states) if depth > 1 and self._linear[depth - 1] else out

    def counts(self, depth: int) -> Any:
        return self._rows[depth].counts

    def readout(self, depth: int, states: Tensor, mean: bool) -> Any:
        rows = self._rows[depth]
        if depth:
            held = unsettled(states)
        else:
            unchanged = np.float32([[0], [1], [0]]).repeat(self._colouring.features.shape[1], 1)
            held = derive(Unsettled, states, unchanged, None)
        return apply(read_out, (held,), rows.graph_offsets, rows.members, rows.member_counts, mean)


@kernel
def _gather(
    graphs: Ints, offsets: Ints, colours: Ints, counts: Ints, row_of: Ints
) -> tuple[Ints, Floats, Ints, Ints, Floats]:
    starts = np.zeros(len(graphs) + 1, np.int64)
    for i in range(len(graphs)):
        starts[i + 1] = starts[i] + offsets[graphs[i] + 1] - offsets[graphs[i]]
    most, first, rows = starts[-1], row_of[-1], 0
    present, totals = np.empty(most, np.int32), np.zeros(most, np.float32)
    members, member_counts = np.empty(most, np.int64), np.empty(most, np.float32)
    for i in range(len(graphs)):
        span, shift = range(_u(starts[i]), _u(starts[i + 1])), _u(offsets[graphs[i]] - starts[i])
        # A graph lists each colour once, so its rows can be looked up before any is assigned.
        for member in span:
            members[member] = row_of[_u(colours[member + shift])] - first
        for member in span:
            new = members[member] < 0
            members[member] += new * (rows - members[member])  # a branch here would mispredict
            rows += new
        for member in span:
            row, colour = members[member], colours[member + shift]
            row_of[_u(colour)], present[_u(row)] = first + row, colour
            totals[_u(row)] += np.float32(counts[member + shift])
        for member in span:
            member_counts[member] = counts[member + shift]
    row_of[-1] += rows
    return present[:rows], totals[:rows], starts, members, member_counts


@kernel
def _link(
    colours: Ints, offsets: Ints, source: Ints, repeats: Ints, row_before: Ints, rows_before: int
) -> tuple[Ints, Ints, Floats, Ints, Ints]:
    first = row_before[-1] - rows_before
    starts, shifts = np.zeros(len(colours) + 1, np.int64), np.empty(len(colours), np.int64)
    filled = 0
    for row in range(len(colours)):
        shifts[row] = offsets[_u(colours[row])] - filled
        filled = offsets[_u(colours[row] + 1)] - shifts[row]
        starts[row + 1] = filled
    # One loop over all edges, because a loop for each row would mispredict its end.
    index, sources, row = np.zeros(filled, np.int64), np.empty(filled, np.int64), 0
    for later in range(1, len(colours)):
        index[_u(starts[later])] = 1  # every neighbourhood holds at least its centre
    counts = np.empty(filled, np.float32)
    for e in range(filled):
        row += index[e]
        index[e] = row
        entry = _u(e + shifts[_u(row)])
        sources[e], counts[e] = row_before[_u(source[entry])] - first, repeats[entry]
    centres = np.empty(len(colours), np.int64)
    for row in range(len(colours)):
        centres[row] = sources[_u(starts[row])]
    return starts, sources, counts, index, centres
