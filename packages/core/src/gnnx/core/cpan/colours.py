"""Weisfeiler-Leman colours, by which a batch computes each distinct state once.

Nodes of one colour after l rounds have one state after l layers of a pure aggregator. So the
network runs on colours: those of each depth have their neighbourhoods among those of the depth
before. Giving every node a colour of its own describes the uncompressed graphs.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gnnx.core.arrays import Floats, Ints, offsets_of
from gnnx.core.cpan.features import Encoding
from gnnx.core.data import Graphs
from gnnx.core.kernels.hashing import hash_neighbourhoods, hash_rows, number_hashes
from gnnx.core.kernels.simd import kernel

_NOT_WORTH_IT = 0.9
"""The share of nodes with features of their own above which colours cannot help."""


class Links(NamedTuple):
    """The neighbourhoods of a level's members, the centre first, as members of the level before.

    Entry e belongs to member `index[e]`, and stands for `repeats[e]` neighbours, or for
    that much weight.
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
    likeness = _likeness(offsets, around)

    def level(colours: Ints, distinct: int, before: Ints | None) -> tuple[Level, Ints]:
        """Also return each node's member. before: Those of the level before."""
        graph_offsets, nodes, counts, places = _members(colours, node_offsets, distinct)
        members = np.arange(len(nodes), dtype=np.int32)
        # With a graph's members in order of length, the processor foresees where their loops end.
        lengths = np.diff(_merge(nodes, offsets, around, places if before is None else before)[0])
        graph = np.repeat(np.arange(len(graphs)), np.diff(graph_offsets))
        # Likeness breaks the ties.
        keys = graph << 32 | lengths.clip(max=255) << 24 | likeness[nodes]
        order, rank = np.argsort(keys, kind="stable"), np.empty_like(members)
        nodes, rank[order] = nodes[order], members
        if before is None:
            links = Links(graph_offsets, members, members, np.ones(len(nodes), np.float32))
        else:
            starts, index, source, repeats = _merge(nodes, offsets, around, before)
            links = Links(starts[graph_offsets], index, source, repeats)
        found = Level(distinct, graph_offsets, colours[nodes], counts[order], size[nodes], links)
        return found, rank[places]

    if compress:
        keys = np.hstack([encoding.keys(graphs), size[:, None] * np.int64(sized)])
        colours, examples = number_hashes(hash_rows(keys))
    if stable := not compress or len(examples) > _NOT_WORTH_IT * len(size):
        colours = examples = np.arange(len(size), dtype=np.int32)
        sized = True
    features = encoding.encode(graphs, examples)
    latest, places = level(colours, len(examples), None)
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
def _likeness(offsets: Ints, around: Ints) -> Ints:
    """Three bytes for each node: the logarithms of its numbers of walks of 1, 2 and 3 steps.

    Nodes that are close in this order tend to have the same zeros, which `kernels.sparse` skips.
    """
    walks, likeness = np.ones(len(offsets) - 1), np.zeros(len(offsets) - 1, np.int32)
    for _ in range(3):
        shorter = walks.copy()
        for node in range(len(walks)):
            walks[node] = 0
            for e in range(offsets[node], offsets[node + 1]):
                walks[node] += shorter[around[e]]
            likeness[node] = likeness[node] << 8 | min(255, int(8 * np.log2(walks[node])))
    return likeness


@kernel
def _members(colours: Ints, node_offsets: Ints, distinct: int) -> tuple[Ints, Ints, Ints, Ints]:
    """Where each graph's members start, a node and the count of each, and each node's member."""
    starts, latest = np.zeros(len(node_offsets), np.int64), np.full(distinct, -1, np.int32)
    nodes, counts, places = np.empty_like(colours), np.zeros_like(colours), np.empty_like(colours)
    filled = 0
    for graph in range(len(node_offsets) - 1):
        for node in range(node_offsets[graph], node_offsets[graph + 1]):
            if latest[colours[node]] < starts[graph]:
                latest[colours[node]], nodes[filled] = filled, node
                filled += 1
            places[node] = latest[colours[node]]
            counts[places[node]] += 1
        starts[graph + 1] = filled
    return starts, nodes[:filled], counts[:filled], places


@kernel
def _merge(
    nodes: Ints, offsets: Ints, around: Ints, before: Ints
) -> tuple[Ints, Ints, Ints, Floats]:
    """Where the entries of each of these nodes start, and then the entries, as in `Links`."""
    most = (offsets[nodes + 1] - offsets[nodes]).sum()
    starts, latest = np.zeros(len(nodes) + 1, np.int64), np.full(len(before), -1)
    index, source = np.empty(most, np.int32), np.empty(most, np.int32)
    repeats, filled = np.empty(most, np.int32), 0
    for member, node in enumerate(nodes):
        for neighbour in around[offsets[node] : offsets[node + 1]]:
            if latest[before[neighbour]] < starts[member]:
                latest[before[neighbour]] = filled
                index[filled], source[filled], repeats[filled] = member, before[neighbour], 0
                filled += 1
            repeats[latest[before[neighbour]]] += 1
        starts[member + 1] = filled
    return (
        starts,
        index[:filled].copy(),
        source[:filled].copy(),
        repeats[:filled].astype(np.float32),
    )
