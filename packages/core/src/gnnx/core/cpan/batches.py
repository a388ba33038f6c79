"""Batches of colours, for the CPU."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gnnx.core.arrays import Floats, Ints, offsets_of
from gnnx.core.cpan.colours import Level, Links
from gnnx.core.kernels.simd import LANES, borrowing, kernel, prefetch
from gnnx.core.primitives import Adjacency

_u = np.uint64
"""An unsigned index spares Numba its test for counting from the end."""


class Rows(NamedTuple):
    """One depth of a batch: a row for each colour, the rows of each graph, and the edges.

    examples: For each row, one of the level's members.
    """

    examples: Any
    counts: Any
    graph_offsets: Any
    members: Any
    member_counts: Any
    adjacency: Any


class Batcher:
    """Cuts batches out of a coloured dataset, as the inputs of a traced program."""

    def __init__(self, levels: Sequence[Level]) -> None:
        self._levels = levels
        # Each colour's latest row. Rows are counted on across batches, so that nothing needs
        # clearing: a number below the batch's first is stale. The last entry is the next number.
        self._row_of = [np.arange(level.distinct + 1) for level in levels]

    def cut(self, graphs: Ints) -> list[Any]:
        """The members of `Rows`, for one depth after another."""
        inputs: list[Any] = []
        before = None
        for level, row_of in zip(self._levels, self._row_of, strict=True):
            rows = _gather(graphs, level.graph_offsets, level.colours, level.counts, row_of)
            own = level.graph_offsets, rows[2], rows[3]
            links = before and Adjacency(*_link(graphs, *level.links, *own, *before, len(rows[0])))
            inputs += *rows, links
            before = own
        return inputs


def adjacency_of(links: Links) -> Adjacency:
    """The neighbourhoods of all members at once."""
    offsets = offsets_of(np.bincount(links.index))
    return Adjacency(offsets, links.source, links.repeats, links.index, links.source[offsets[:-1]])


@borrowing
def _fetch(table: Any, offsets: Ints, graphs: Ints, i: int) -> None:
    """Start to bring the first entries of `graphs[i]` into the cache."""
    if i < len(graphs):
        start = offsets[graphs[i]]
        for at in range(start, min(offsets[graphs[i] + 1], start + 256), LANES):
            prefetch(table, at)


@kernel
def _gather(
    graphs: Ints, offsets: Ints, colours: Ints, counts: Ints, row_of: Ints
) -> tuple[Ints, Floats, Ints, Ints, Floats]:
    starts = np.zeros(len(graphs) + 1, np.int64)
    for i in range(len(graphs)):
        starts[i + 1] = starts[i] + offsets[graphs[i] + 1] - offsets[graphs[i]]
    most, first, rows = starts[-1], row_of[-1], 0
    examples, totals = np.empty(most, np.int32), np.zeros(most, np.float32)
    members, member_counts = np.empty(most, np.int32), np.empty(most, np.float32)
    for i in range(len(graphs)):
        span, shift = range(_u(starts[i]), _u(starts[i + 1])), _u(offsets[graphs[i]] - starts[i])
        _fetch(colours, offsets, graphs, i + 1)
        _fetch(counts, offsets, graphs, i + 1)
        for member in span:
            colour, count = _u(colours[member + shift]), np.float32(counts[member + shift])
            if row_of[colour] < first:
                row_of[colour], examples[_u(rows)] = first + rows, member + shift
                rows += 1
            row = row_of[colour] - first
            members[member], member_counts[member] = row, count
            totals[_u(row)] += count
    row_of[-1] += rows
    return examples[:rows], totals[:rows], starts, members, member_counts


@kernel
def _link(
    graphs: Ints,
    entries: Ints,
    index: Ints,
    source: Ints,
    repeats: Floats,
    offsets: Ints,
    starts: Ints,
    rows: Ints,
    offsets_before: Ints,
    starts_before: Ints,
    rows_before: Ints,
    count: int,
) -> tuple[Ints, Ints, Floats, Ints, Ints]:
    """Each row takes its neighbourhood from the first graph that has its colour."""
    most = 1
    for graph in graphs:
        most += entries[graph + 1] - entries[graph]
    owners, sources = np.empty(most, np.int32), np.empty(most, np.int32)
    counts, filled = np.empty(most, np.float32), _u(0)
    for i, graph in enumerate(graphs):
        shift, shift_before = starts[i] - offsets[graph], starts_before[i] - offsets_before[graph]
        _fetch(index, entries, graphs, i + 1)
        _fetch(source, entries, graphs, i + 1)
        _fetch(repeats, entries, graphs, i + 1)
        first_new = owners[filled - _u(1)] + 1 if filled else 0
        # One loop over all entries, because a loop for each row would mispredict its end.
        for e in range(_u(entries[graph]), _u(entries[graph + 1])):
            owner = rows[_u(index[e] + shift)]
            owners[filled], counts[filled] = owner, repeats[e]
            sources[filled] = rows_before[_u(source[e] + shift_before)]
            filled += _u(owner >= first_new)
    ends, centres = np.zeros(count + 1, np.int64), np.empty(count, np.int32)
    for e in range(filled):
        ends[_u(owners[e] + 1)] = e + _u(1)  # every neighbourhood holds at least its centre
    for row in range(count):
        centres[row] = sources[_u(ends[row])]
    return ends, sources[:filled], counts[:filled], owners[:filled], centres
