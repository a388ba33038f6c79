"""Reductions of the message MLP's hidden layer, which is computed on the fly and never stored.

On the edge from j to i, of kind k, that layer is z = ReLU(centre[i] + source[j] + kind[k]).
`parts` holds those three matrices, and `edges` the offsets, the sources and the kinds.
"""

import numpy as np

from gnnx.core.arrays import Floats, Ints
from gnnx.core.kernels.rows import zeros
from gnnx.core.kernels.simd import (
    LANES,
    Vector,
    broadcast,
    if_greater,
    inlined,
    kernel,
    load,
    matrix,
    maximum,
    prefetch,
    splat,
    store,
    total,
)

Parts = tuple[Floats, ...]
EdgeArrays = tuple[Ints, Ints, Ints]

_STRIP = 2 * LANES
_EDGES_IN_CACHE = 128
_EDGES_AHEAD = 16
_ROWS_AHEAD = 32
_FLOATS_IN_CACHE = 2**21


@inlined
def _add(vector: Vector, array: Floats, i: int, j: int) -> None:
    store(load(array, i, j) + vector, array, i, j)


@inlined
def _fetch_ahead(source: Floats, sources: Ints, first: int, last: int) -> None:
    """Ask for the rows of later edges, if there are too many rows for the cache."""
    if source.size > _FLOATS_IN_CACHE:
        for e in range(first + _EDGES_AHEAD, min(last + _EDGES_AHEAD, len(sources))):
            for c in range(0, source.shape[1], LANES):
                prefetch(source, sources[e], c)


@inlined
def _fetch_rows(parts: Parts, i: int, c: int) -> None:
    """On the way back the parts have left the cache. A small framework's rows lie together."""
    prefetch(parts[0], i + _ROWS_AHEAD, c)
    prefetch(parts[1], i + _ROWS_AHEAD, c)


@kernel
def weighted_sums(
    parts: Parts, edges: EdgeArrays, weights: Floats, pooled: bool
) -> tuple[Floats, Floats]:
    """Σ weight × z as `[heads, nodes, width]`, and Σ weight as `[heads, nodes]`.

    Pooled, the first is added up over the nodes: `[heads, 1, width]`.
    """
    (centre, source, kind), (offsets, sources, kinds) = parts, edges
    (nodes, width), heads = centre.shape, weights.shape[1]
    sums = zeros(heads, width) if pooled else matrix(heads * nodes, width)
    totals = matrix(heads, nodes)
    for i in range(nodes):
        _fetch_ahead(source, sources, offsets[i], offsets[i + 1])
        for h in range(heads):
            for c in range(0, width, _STRIP):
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
        _fetch_ahead(source, sources, offsets[i], offsets[i + 1])
        for c in range(0, centre.shape[1], LANES):
            _fetch_rows(parts, i, c)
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
def zeros_like(parts: Parts) -> Parts:
    return zeros(*parts[0].shape), zeros(*parts[1].shape), zeros(*parts[2].shape)


@kernel
def add_part_gradients(
    parts: Parts, edges: EdgeArrays, weights: Floats, vectors: Floats, to_parts: Parts
) -> None:
    """Pass on a gradient of z that is Σ weights[edge, head] × vectors[head, centre]."""
    (centre, source, kind), (offsets, sources, kinds) = parts, edges
    to_centre, to_source, to_kind = to_parts
    for i in range(len(centre)):
        if offsets[i] == offsets[i + 1]:
            continue
        row = min(i, vectors.shape[1] - 1)
        for c in range(0, centre.shape[1], LANES):
            _fetch_rows(parts, i, c)
            own, gathered, first = load(centre, i, c), splat(0.0), load(vectors, 0, row, c)
            for e in range(np.uint64(offsets[i]), np.uint64(offsets[i + 1])):
                j, k, slope = sources[e], kinds[e], first * broadcast(weights, e, 0)
                for h in range(1, len(vectors)):
                    slope += load(vectors, h, row, c) * broadcast(weights, e, h)
                slope = if_greater(own + load(source, j, c) + load(kind, k, c), 0.0, slope, 0.0)
                gathered += slope
                _add(slope, to_source, j, c)
                _add(slope, to_kind, k, c)
            _add(gathered, to_centre, i, c)


@kernel
def rows(parts: Parts, edges: EdgeArrays, index: Ints, first: int, last: int) -> Floats:
    """z itself, for a run of edges."""
    (centre, source, kind), (_, sources, kinds) = parts, edges
    out = matrix(last - first, centre.shape[1])
    for e in range(first, last):
        i, j, k = index[e], sources[e], kinds[e]
        _fetch_ahead(source, sources, e, e + 1)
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
def winner_gradients(
    parts: Parts,
    edges: EdgeArrays,
    winners: Floats,
    gradient: Floats,
    weight: Floats,
    to_weight: Floats,
) -> Parts:
    """The parts' gradients under max(z @ weightᵀ). The weight's own is added to `to_weight`.

    It takes a tile of nodes and a strip of z's columns at a time, which fit the first cache.
    """
    (centre, source, kind), (offsets, sources, kinds) = parts, edges
    to_centre, to_source, to_kind = zeros_like(parts)
    occupied = np.flatnonzero(np.diff(offsets))
    room = _EDGES_IN_CACHE + (np.diff(offsets).max() if len(occupied) else 0)
    z, to_z = matrix(room, _STRIP), matrix(room, _STRIP)
    first = last = 0
    while last < len(occupied):
        first, base = last, offsets[occupied[last]]
        while last < len(occupied) and offsets[occupied[last]] < base + _EDGES_IN_CACHE:
            last += 1
        tile = occupied[first:last]
        shape = len(weight), len(tile)
        places, slopes = np.empty(shape, np.int32), np.empty(shape, np.float32)
        for n, i in enumerate(tile):
            for c in range(0, centre.shape[1], LANES):
                _fetch_rows(parts, i, c)
                prefetch(winners, i + _ROWS_AHEAD, c)
            for channel in range(len(weight)):
                places[channel, n] = offsets[i] - base + np.int32(winners[np.uint64(i), channel])
                slopes[channel, n] = gradient[np.uint64(i), channel]
        for c in range(0, centre.shape[1], _STRIP):
            for i in tile:
                for e in range(offsets[i], offsets[i + 1]):
                    for d in (0, LANES):
                        inner = load(centre, i, c + d) + load(source, sources[e], c + d)
                        store(maximum(inner + load(kind, kinds[e], c + d), 0.0), z, e - base, d)
                        store(0.0, to_z, e - base, d)
            for channel in range(len(weight)):
                low, high = load(weight, channel, c), load(weight, channel, c + LANES)
                to_low, to_high = load(to_weight, channel, c), load(to_weight, channel, c + LANES)
                for n in range(len(tile)):
                    e, slope = places[channel, n], broadcast(slopes, channel, n)
                    to_low += load(z, e, 0, _STRIP) * slope
                    to_high += load(z, e, LANES, _STRIP) * slope
                    store(load(to_z, e, 0, _STRIP) + low * slope, to_z, e, 0, _STRIP)
                    store(load(to_z, e, LANES, _STRIP) + high * slope, to_z, e, LANES, _STRIP)
                store(to_low, to_weight, channel, c)
                store(to_high, to_weight, channel, c + LANES)
            for i in tile:
                for d in (0, LANES):
                    gathered = splat(0.0)
                    for e in range(offsets[i], offsets[i + 1]):
                        slope = if_greater(load(z, e - base, d), 0.0, load(to_z, e - base, d), 0.0)
                        gathered += slope
                        _add(slope, to_source, sources[e], c + d)
                        _add(slope, to_kind, kinds[e], c + d)
                    store(gathered, to_centre, i, c + d)
    return to_centre, to_source, to_kind
