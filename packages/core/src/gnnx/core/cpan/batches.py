"""Batches of colours, for the CPU."""

from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from gnnx.core import primitives
from gnnx.core.arrays import Floats, Ints
from gnnx.core.cpan.colours import Colouring
from gnnx.core.kernels.simd import kernel
from gnnx.core.neighbourhoods import Neighbourhoods
from gnnx.core.primitives import Adjacency
from gnnx.core.tape import Tape
from gnnx.core.traced import TracedNeighbourhoods


class _Rows(NamedTuple):
    """The colours of one depth that a batch holds, and which of these rows each graph has."""

    colours: Ints
    counts: Floats
    graph_offsets: Ints
    members: Ints
    member_counts: Floats
    member_shares: Floats


class Batcher:
    """Cuts batches out of a coloured dataset.

    traced: For each layer, whether its aggregator may be handed traced values.
    """

    def __init__(self, colouring: Colouring, tape: Tape, traced: list[bool]) -> None:
        self.colouring, self.tape, self.traced = colouring, tape, traced
        # Each colour's row in the latest batch. Stale entries are harmless: see `_gather`.
        self.row_of = [np.zeros(len(level.size), np.int32) for level in colouring.levels]


class ColourBatch:
    """A `Batch` with one row for each colour, whose values live on the batcher's tape."""

    def __init__(self, batcher: Batcher, graphs: Ints) -> None:
        self._batcher, self._tape, levels = batcher, batcher.tape, batcher.colouring.levels
        self._rows = [
            _Rows(*_gather(graphs, level.graph_offsets, level.colours, level.counts, row_of))
            for level, row_of in zip(levels, batcher.row_of, strict=True)
        ]
        self._links = [
            Adjacency(*_link(rows.colours, level.offsets, level.source, level.centre, before))
            for rows, level, before in zip(self._rows[1:], levels[1:], batcher.row_of, strict=False)
        ]
        self._features = batcher.colouring.features.take(self._rows[0].colours, axis=0)

    @property
    def features(self) -> Any:
        return self._tape.constant(self._features)

    def neighbourhoods(self, depth: int, states: Tensor) -> Neighbourhoods:
        colouring = self._batcher.colouring

        def source_size() -> Ints | None:
            sizes = colouring.levels[depth - 1].size[self._rows[depth - 1].colours]
            return sizes if colouring.sized else None

        hood = TracedNeighbourhoods(self._tape, self._links[depth - 1], states, source_size)
        return hood if self._batcher.traced[depth - 1] else hood.under_autograd()

    def counts(self, depth: int) -> Any:
        return self._tape.constant(self._rows[depth].counts)

    def readout(self, depth: int, states: Tensor, mean: bool) -> Any:
        rows = self._rows[depth]
        weights = self._tape.constant(rows.member_shares if mean else rows.member_counts)
        where = rows.graph_offsets, rows.members
        return self._tape.apply(primitives.weighted_sum, (states, weights), *where)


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
    member_counts, shares = np.empty(most, np.float32), np.empty(most, np.float32)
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
            members[member], member_counts[member] = row, count
            nodes += count
        for member in range(starts[i], starts[i + 1]):
            shares[member] = member_counts[member] / np.float32(nodes)
    return present[:rows], totals[:rows], starts, members, member_counts, shares


@kernel
def _link(
    colours: Ints, offsets: Ints, source: Ints, centre: Ints, row_before: Ints
) -> tuple[Ints, Ints, Ints, Ints]:
    starts, centres = np.zeros(len(colours) + 1, np.int64), np.empty(len(colours), np.int64)
    for row in range(len(colours)):
        starts[row + 1] = starts[row] + offsets[colours[row] + 1] - offsets[colours[row]]
        centres[row] = row_before[centre[colours[row]]]
    index, sources = np.empty(starts[-1], np.int64), np.empty(starts[-1], np.int64)
    for row in range(len(colours)):
        shift = offsets[colours[row]] - starts[row]
        for e in range(starts[row], starts[row + 1]):
            index[np.uint64(e)] = row
            sources[np.uint64(e)] = row_before[np.uint64(source[np.uint64(e + shift)])]
    return starts, index, sources, centres
