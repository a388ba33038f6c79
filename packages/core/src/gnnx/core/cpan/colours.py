"""Weisfeiler-Leman colours, by which a batch computes each distinct state once.

Nodes of one colour after l rounds have one state after l layers of a pure aggregator. So the
network runs on colours: those of each depth have their neighbourhoods among those of the depth
before. Giving every node a colour of its own describes the uncompressed graphs.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gnnx.core.arrays import Floats, Ints, offsets_of, spans
from gnnx.core.cpan.features import Encoding
from gnnx.core.data import Graphs
from gnnx.core.kernels.hashing import hash_neighbourhoods, hash_rows, number_hashes
from gnnx.core.kernels.simd import kernel

_NOT_WORTH_IT = 0.9
"""The share of nodes with features of their own above which colours cannot help."""


class Links(NamedTuple):
    """The neighbourhoods of a level's members, the centre first, as members of the level before.

    Entry e belongs to member `index[e]`, and stands for `repeats[e]` neighbours.
    Graph g has the entries `graph_offsets[g]:graph_offsets[g + 1]`.
    """

    graph_offsets: Ints
    index: Ints  # type: ignore[assignment]
    source: Ints
    repeats: Floats

    def apart(self) -> "Links":
        """With an entry for each neighbour, as anything but a trace needs them."""
        if (self.repeats == 1).all():
            return self
        counts = self.repeats.astype(np.int32)
        index, source = self.index.repeat(counts), self.source.repeat(counts)
        ones = np.ones(len(index), np.float32)
        return Links(offsets_of(counts)[self.graph_offsets], index, source, ones)


class Level(NamedTuple):
    """One depth. A member is the nodes of one colour in one graph.

    distinct: The number of colours.
    graph_offsets: Where each graph's members start.
    colours, counts, size: For each member, its colour, its nodes and their cardinality.
    """

    distinct: int
    graph_offsets: Ints
    colours: Ints
    counts: Ints
    size: Ints
    links: Links


@dataclass(frozen=True, eq=False)
class Colouring:
    """features: `[colours, width]` for depth 0. sized: Whether those colours fix `size` too.

    The links of depth 0 lead from each member to itself alone.
    """

    features: Floats
    levels: tuple[Level, ...]
    sized: bool


def colour(
    graphs: Graphs, encoding: Encoding, layers: int, *, compress: bool, sized: bool = True
) -> Colouring:
    offsets, around = closed_neighbourhoods(graphs)
    size, node_offsets = np.diff(offsets).astype(np.int32), graphs.node_offsets.astype(np.int64)

    def level(colours: Ints, distinct: int, before: Ints | None) -> tuple[Level, Ints]:
        """Also return each node's member. before: Those of the level before."""
        graph_offsets, first, counts, places = _tally(colours, node_offsets, distinct)
        members = np.arange(len(first), dtype=np.int32)
        if before is None:
            order = _by_length(size[first], graph_offsets)
            links = Links(graph_offsets, members, members, np.ones(len(first), np.float32))
        else:
            sources = before[around[spans(offsets, first)]]
            order, links = _linked(sources, offsets_of(size[first]), graph_offsets)
        rank, first = np.empty_like(members), first[order]
        rank[order] = members
        found = Level(distinct, graph_offsets, colours[first], counts[order], size[first], links)
        return found, rank[places]

    if compress:
        keys = np.hstack([encoding.keys(graphs), size[:, None] * np.int64(sized)])
        colours, examples = number_hashes(hash_rows(keys))
    if stable := not compress or len(examples) > _NOT_WORTH_IT * len(size):
        colours = examples = np.arange(len(size), dtype=np.int32)
        sized = True
    features, (latest, places) = (
        encoding.encode(graphs, examples),
        level(colours, len(examples), None),
    )
    levels, repeating = [latest], False
    for _ in range(layers):
        if not stable:
            colours, examples = number_hashes(hash_neighbourhoods(colours, offsets, around))
            stable = len(examples) == latest.distinct
        if not repeating:
            before = places
            latest, places = level(colours, len(examples), before)
            repeating = stable and np.array_equal(before, places)
        levels.append(latest)
    return Colouring(features, tuple(levels), sized)


def _linked(sources: Ints, offsets: Ints, graph_offsets: Ints) -> tuple[Ints, Links]:
    """Merge each member's equal sources. Also return the new order of the members."""
    offsets, first, repeats, _ = _tally(sources, offsets, int(sources.max(initial=0)) + 1)
    order = _by_length(np.diff(offsets), graph_offsets)
    entries = spans(offsets, order)
    index = np.arange(len(order), dtype=np.int32).repeat(np.diff(offsets)[order])
    merged = sources[first[entries]], repeats[entries].astype(np.float32)
    return order, Links(offsets[graph_offsets], index, *merged)


def _by_length(lengths: Ints, graph_offsets: Ints) -> Ints:
    """With each graph's members in this order, the processor foresees where their loops end."""
    graph = np.repeat(np.arange(len(graph_offsets) - 1), np.diff(graph_offsets))
    return np.argsort(graph << 32 | lengths, kind="stable")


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
def _tally(values: Ints, offsets: Ints, distinct: int) -> tuple[Ints, Ints, Ints, Ints]:
    """Group the equal values in each run, in the order of their appearance.

    Return the offsets of the runs' groups, each group's first position and size, and each
    position's group.
    """
    starts, after = np.zeros(len(offsets), np.int64), np.zeros(distinct, np.int32)
    first, counts = np.empty(len(values), np.int32), np.zeros(len(values), np.int32)
    groups, filled = np.empty(len(values), np.int32), 0
    for run in range(len(offsets) - 1):
        for at in range(offsets[run], offsets[run + 1]):
            if after[values[at]] <= starts[run]:
                first[filled] = at
                filled += 1
                after[values[at]] = filled
            groups[at] = after[values[at]] - 1
            counts[groups[at]] += 1
        starts[run + 1] = filled
    return starts, first[:filled], counts[:filled], groups
