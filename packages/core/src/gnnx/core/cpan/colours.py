"""Weisfeiler-Leman colours, by which a batch computes each distinct state once.

Nodes of one colour after l rounds have one state after l layers of a pure aggregator. So the
network runs on colours: those of each depth have their neighbourhoods among those of the depth
before. Giving every node a colour of its own describes the uncompressed graphs.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from gnnx.core.arrays import Floats, Ints, offsets_of, spans
from gnnx.core.cpan.features import Encoding
from gnnx.core.data import Graphs
from gnnx.core.kernels.hashing import hash_neighbourhoods, hash_rows, number_hashes
from gnnx.core.kernels.simd import kernel

_NOT_WORTH_IT = 0.9
"""The share of nodes with features of their own above which colours cannot help."""


class Level(NamedTuple):
    """The colours of one depth.

    size: `[colours]`, the cardinality of a colour's neighbourhood.
    offsets, source, repeats: Its members, the centre first, as colours of the depth before.
    graph_offsets, colours, counts: The colours in each graph, and how many nodes have each.
    """

    size: Ints
    offsets: Ints
    source: Ints
    repeats: Ints
    graph_offsets: Ints
    colours: Ints
    counts: Ints


@dataclass(frozen=True, eq=False)
class Colouring:
    """features: `[colours, width]` for depth 0. sized: Whether those colours fix `size` too."""

    features: Floats
    levels: tuple[Level, ...]
    sized: bool

    @cached_property
    def merged(self) -> "Colouring":
        """With one entry for all the neighbours of a colour, which only a trace can be run on."""
        levels = [self.levels[0]]
        for before, level in pairwise(self.levels):
            again = level is before and len(levels) > 1
            levels.append(levels[-1] if again else _merge(level, len(before.size)))
        return replace(self, levels=tuple(levels))


def _merge(level: Level, colours_before: int) -> Level:
    offsets, source, repeats = _tally(level.source, level.offsets, colours_before)
    # With each graph's rows in order of length, the processor foresees where their loops end.
    graph = np.repeat(np.arange(len(level.graph_offsets) - 1), np.diff(level.graph_offsets))
    order = np.argsort(graph << 32 | np.diff(offsets)[level.colours], kind="stable")
    rows = level.graph_offsets, level.colours[order], level.counts[order]
    return Level(level.size, offsets, source, repeats, *rows)


def colour(
    graphs: Graphs, encoding: Encoding, layers: int, *, compress: bool, sized: bool = True
) -> Colouring:
    offsets, members = closed_neighbourhoods(graphs)
    size, node_offsets = np.diff(offsets), graphs.node_offsets.astype(np.int64)

    def level(colours: Ints, examples: Ints, before: Ints) -> Level:
        return Level(
            size[examples],
            offsets_of(size[examples]),
            before[members[spans(offsets, examples)]],
            np.ones(size[examples].sum(), np.int32),
            *_tally(colours, node_offsets, len(examples)),
        )

    if compress:
        keys = np.hstack([encoding.keys(graphs), size[:, None] * sized])
        colours, examples = number_hashes(hash_rows(keys))
    if not compress or len(examples) > _NOT_WORTH_IT * len(size):
        nodes = np.arange(len(size), dtype=np.int32)
        levels = [level(nodes, nodes, nodes)] * (layers + 1)
        return Colouring(encoding.encode(graphs, nodes), tuple(levels), sized=True)
    features, levels = encoding.encode(graphs, examples), [level(colours, examples, colours)]
    stable = False
    for _ in range(layers):
        if not stable:
            before = colours
            colours, examples = number_hashes(hash_neighbourhoods(before, offsets, members))
            stable, latest = len(examples) == len(levels[-1].size), level(colours, examples, before)
        levels.append(latest)
    return Colouring(features, tuple(levels), sized)


def closed_neighbourhoods(graphs: Graphs) -> tuple[Ints, Ints]:
    """The offsets and members of each Ñ(i) = N(i) ∪ {i}, which holds i once, and first."""
    return _close(graphs.edge_offsets.astype(np.int64), graphs.neighbours.astype(np.int32))


@kernel
def _close(offsets: Ints, neighbours: Ints) -> tuple[Ints, Ints]:
    closed = np.zeros(len(offsets), np.int64)
    members, filled = np.empty(len(neighbours) + len(offsets), np.int32), 0
    for node in range(len(offsets) - 1):
        members[filled] = node
        filled += 1
        for e in range(offsets[node], offsets[node + 1]):
            members[filled] = neighbours[e]
            filled += neighbours[e] != node
        closed[node + 1] = filled
    return closed, members[:filled]


@kernel
def _tally(colours: Ints, node_offsets: Ints, distinct: int) -> tuple[Ints, Ints, Ints]:
    """The colours in each run of nodes, in the order of their appearance, with their counts."""
    offsets, after = np.zeros(len(node_offsets), np.int64), np.zeros(distinct, np.int64)
    present, counts, filled = np.empty_like(colours), np.zeros(len(colours), np.int32), 0
    for graph in range(len(node_offsets) - 1):
        for node in range(node_offsets[graph], node_offsets[graph + 1]):
            if after[colours[node]] <= offsets[graph]:
                present[filled] = colours[node]
                filled += 1
                after[colours[node]] = filled
            counts[after[colours[node]] - 1] += 1
        offsets[graph + 1] = filled
    return offsets, present[:filled].copy(), counts[:filled].copy()
