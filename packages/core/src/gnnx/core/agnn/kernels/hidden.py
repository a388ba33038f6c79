"""Reductions of the message MLP's hidden layer, which is computed on the fly and never stored.

On the edge from j to i, of kind k, that layer is z = ReLU(centre[i] + source[j] + kind[k]).
`parts` holds those three matrices, and `edges` the offsets, the sources and the kinds.
"""

import numpy as np

from gnnx.core.arrays import Floats, Ints
from gnnx.core.kernels.simd import (
    LANES,
    broadcast,
    if_greater,
    inlined,
    kernel,
    load,
    matrix,
    maximum,
    splat,
    store,
    total,
)

Parts = tuple[Floats, Floats, Floats]
EdgeArrays = tuple[Ints, Ints, Ints]


@inlined
def _add(vector, array, i, j):  # type: ignore[no-untyped-def]
    store(load(array, i, j) + vector, array, i, j)


@kernel
def _zeros(rows: int, width: int) -> Floats:
    out = matrix(rows, width)
    out.reshape(-1)[:] = 0
    return out


@kernel
def weighted_sums(
    parts: Parts, edges: EdgeArrays, weights: Floats, pooled: bool
) -> tuple[Floats, Floats]:
    """Σ weight × z as `[heads, nodes, width]`, and Σ weight as `[heads, nodes]`.

    Pooled, the first is added up over the nodes: `[heads, 1, width]`.
    """
    (centre, source, kind), (offsets, sources, kinds) = parts, edges
    (nodes, width), heads = centre.shape, weights.shape[1]
    sums = _zeros(heads, width) if pooled else matrix(heads * nodes, width)
    totals = matrix(heads, nodes)
    for i in range(nodes):
        for h in range(heads):
            for c in range(0, width, 2 * LANES):
                d = c + LANES
                left, right = load(centre, i, c), load(centre, i, d)
                low, high, weight_total = splat(0.0), splat(0.0), np.float32(0)
                for e in range(np.uint64(offsets[i]), np.uint64(offsets[i + 1])):
                    j, k, weight = sources[e], kinds[e], weights[e, h]
                    low += maximum(left + load(source, j, c) + load(kind, k, c), 0.0) * weight
                    high += maximum(right + load(source, j, d) + load(kind, k, d), 0.0) * weight
                    weight_total += weight
                if pooled:
                    _add(low, sums, h, c)
                    _add(high, sums, h, d)
                else:
                    store(low, sums, h * nodes + i, c)
                    store(high, sums, h * nodes + i, d)
                totals[h, i] = weight_total
    return sums.reshape(heads, 1 if pooled else nodes, width), totals


@kernel
def dots(parts: Parts, edges: EdgeArrays, vectors: Floats, shifts: Floats) -> Floats:
    """`[edges, heads]`: z · vectors[head, centre] + shifts[head, centre].

    Here and below, vectors of `[heads, 1, width]` serve all centres.
    """
    (centre, source, kind), (offsets, sources, kinds) = parts, edges
    out = matrix(len(sources), len(vectors))
    for i in range(len(centre)):
        row = min(i, vectors.shape[1] - 1)
        for e in range(np.uint64(offsets[i]), np.uint64(offsets[i + 1])):
            j, k = sources[e], kinds[e]
            for h in range(0, len(vectors), 2):
                g = min(h + 1, len(vectors) - 1)
                first = second = splat(0.0)
                for c in range(0, centre.shape[1], LANES):
                    z = maximum(load(centre, i, c) + load(source, j, c) + load(kind, k, c), 0.0)
                    first += z * load(vectors, h, row, c)
                    second += z * load(vectors, g, row, c)
                out[e, h] = total(first) + shifts[h, i]
                out[e, g] = total(second) + shifts[g, i]
    return out


@kernel
def part_gradients(parts: Parts, edges: EdgeArrays, weights: Floats, vectors: Floats) -> Parts:
    """The parts' gradients, where that of z is Σ weights[edge, head] × vectors[head, centre]."""
    (centre, source, kind), (offsets, sources, kinds) = parts, edges
    nodes, width = centre.shape
    to_centre, to_source = matrix(nodes, width), _zeros(len(source), width)
    to_kind = _zeros(len(kind), width)
    for i in range(nodes):
        row = min(i, vectors.shape[1] - 1)
        for c in range(0, width, LANES):
            own, gathered, first = load(centre, i, c), splat(0.0), load(vectors, 0, row, c)
            for e in range(np.uint64(offsets[i]), np.uint64(offsets[i + 1])):
                j, k, slope = sources[e], kinds[e], first * broadcast(weights, e, 0)
                for h in range(1, len(vectors)):
                    slope += load(vectors, h, row, c) * broadcast(weights, e, h)
                slope = if_greater(own + load(source, j, c) + load(kind, k, c), 0.0, slope, 0.0)
                gathered += slope
                _add(slope, to_source, j, c)
                _add(slope, to_kind, k, c)
            store(gathered, to_centre, i, c)
    return to_centre, to_source, to_kind


@kernel
def rows(parts: Parts, edges: EdgeArrays, index: Ints, first: int, last: int) -> Floats:
    """z itself, for a run of edges."""
    (centre, source, kind), (_, sources, kinds) = parts, edges
    out = matrix(last - first, centre.shape[1])
    for e in range(first, last):
        i, j, k = index[e], sources[e], kinds[e]
        for c in range(0, centre.shape[1], LANES):
            z = maximum(load(centre, i, c) + load(source, j, c) + load(kind, k, c), 0.0)
            store(z, out, e - first, c)
    return out


@kernel
def keep_highest(
    messages: Floats, offsets: Ints, index: Ints, first: int, highest: Floats, winners: Floats
) -> None:
    """Fold the messages of a run of edges into each channel's maximum.

    A winner is the place in its neighbourhood of the first edge to reach the maximum.
    """
    last = first + len(messages)
    for i in range(index[first], index[last - 1] + 1):
        start, stop = max(offsets[i], first), min(offsets[i + 1], last)
        if start == stop:
            continue
        for c in range(0, messages.shape[1], LANES):
            best, winner = load(messages, start - first, c), splat(0.0)
            if start > offsets[i]:
                best, winner = load(highest, i, c), load(winners, i, c)
            place = splat(start - offsets[i])
            for e in range(start, stop):
                message = load(messages, e - first, c)
                winner = if_greater(message, best, place, winner)
                best = maximum(best, message)
                place += 1.0
            store(best, highest, i, c)
            store(winner, winners, i, c)


@kernel
def _by_winner(offsets: Ints, winners: Floats, gradient: Floats) -> tuple[Ints, Ints, Floats]:
    """Sort the channels, and their gradients, by the edge that won them."""
    ends = np.zeros(offsets[-1] + 2, np.uint32)
    channels, slopes = np.empty(winners.size, np.uint32), np.empty(winners.size, np.float32)
    for i in range(len(winners)):
        if offsets[i] == offsets[i + 1]:
            continue
        own = ends[offsets[i] + 1 : offsets[i + 1] + 1]
        for c in range(winners.shape[1]):
            own[np.uint32(winners[i, c])] += 1
        filled = ends[offsets[i]]
        for place in range(len(own)):
            own[place], filled = filled, np.uint32(filled + own[place])
        for c in range(winners.shape[1]):
            winner = np.uint32(winners[i, c])
            slot = own[winner]
            channels[slot], slopes[slot], own[winner] = c, gradient[i, c], slot + 1
    return ends, channels, slopes


@kernel
def winner_gradients(
    parts: Parts,
    edges: EdgeArrays,
    winners: Floats,
    gradient: Floats,
    weight: Floats,
    to_weight: Floats,
) -> Parts:
    """The parts' gradients under max(z @ weightᵀ). The weight's own is added to `to_weight`."""
    (centre, source, kind), (offsets, sources, kinds) = parts, edges
    nodes, width = centre.shape
    to_centre, to_source = matrix(nodes, width), _zeros(len(source), width)
    to_kind = _zeros(len(kind), width)
    ends, channels, slopes = _by_winner(offsets, winners, gradient)
    strip, to_strip = matrix(len(weight), LANES), matrix(len(weight), LANES)
    for c in range(0, width, LANES):  # one strip of the weight at a time fits the first cache
        for channel in range(len(weight)):
            store(load(weight, channel, c), strip, channel, 0)
            store(load(to_weight, channel, c), to_strip, channel, 0)
        for i in range(nodes):
            own, gathered = load(centre, i, c), splat(0.0)
            for e in range(offsets[i], offsets[i + 1]):
                j, k, slope = sources[e], kinds[e], splat(0.0)
                z = maximum(own + load(source, j, c) + load(kind, k, c), 0.0)
                for slot in range(ends[e], ends[e + 1]):
                    channel, share = channels[slot], broadcast(slopes, slot)
                    slope += load(strip, channel, 0, LANES) * share
                    grown = load(to_strip, channel, 0, LANES) + z * share
                    store(grown, to_strip, channel, 0, LANES)
                slope = if_greater(z, 0.0, slope, 0.0)
                gathered += slope
                _add(slope, to_source, j, c)
                _add(slope, to_kind, k, c)
            store(gathered, to_centre, i, c)
        for channel in range(len(weight)):
            store(load(to_strip, channel, 0), to_weight, channel, c)
    return to_centre, to_source, to_kind
