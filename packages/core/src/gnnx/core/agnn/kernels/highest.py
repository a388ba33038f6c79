"""The largest message of each channel, and its gradients. The terms are those of `hidden`."""

import numpy as np

from gnnx.core.agnn.kernels.hidden import (
    ROWS_AHEAD,
    EdgeArrays,
    Parts,
    add_to,
    fetch_ahead,
    fetch_rows,
    zeros_like,
)
from gnnx.core.arrays import Floats, Ints
from gnnx.core.kernels import bfloat16, sparse
from gnnx.core.kernels.rows import zeros
from gnnx.core.kernels.simd import (
    LANES,
    borrowing,
    broadcast,
    if_greater,
    kernel,
    load,
    matrix,
    maximum,
    prefetch,
    splat,
    store,
)
from gnnx.core.kernels.sparse import STRIP
from gnnx.core.kernels.tiles import Bf16

_RUN = 48
"""Edges at a time: whole tiles of both kinds of product."""
_EDGES_IN_CACHE = 64


@kernel
def highest_messages(
    parts: Parts, edges: EdgeArrays, index: Ints, factor: Floats, bias: Floats, bf16: Bf16
) -> tuple[Floats, Floats]:
    """Each channel's maximum of z @ factor + bias, and its winner, both `[nodes, width]`.

    A winner is the place in its neighbourhood of the first edge to reach the maximum. An empty
    neighbourhood has zeros, and undefined winners.
    """
    nodes, width = parts[0].shape
    highest, winners = zeros(nodes, width), matrix(nodes, width)
    all_z, all_messages = matrix(_RUN, width), matrix(_RUN, width)
    for first in range(0, len(index), _RUN):
        z, messages = all_z[: len(index) - first], all_messages[: len(index) - first]
        _write_hidden(parts, edges, index, first, z)
        if bf16 is None:
            sparse.write_product(z, factor, bias, -np.inf, messages, None)
        else:
            bfloat16.write_sparse_product(z, factor, bias, messages)
        _keep_highest(messages, edges[0], index, first, highest, winners)
    return highest, winners


@borrowing
def _write_hidden(parts: Parts, edges: EdgeArrays, index: Ints, first: int, out: Floats) -> None:
    (centre, source, kind), (_, sources, kinds) = parts, edges
    for e in range(first, first + len(out)):
        i, j, k = index[e], sources[e], kinds[e]
        fetch_ahead(source, sources, e, e + 1)
        for c in range(0, centre.shape[1], LANES):
            z = maximum(load(centre, i, c) + load(source, j, c) + load(kind, k, c), 0.0)
            store(z, out, e - first, c)


@borrowing
def _keep_highest(
    messages: Floats, offsets: Ints, index: Ints, first: int, highest: Floats, winners: Floats
) -> None:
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
    z, to_z = matrix(room, STRIP), matrix(room, STRIP)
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
                fetch_rows(parts, i, c)
                prefetch(winners, i + ROWS_AHEAD, c)
            for channel in range(len(weight)):
                places[channel, n] = offsets[i] - base + np.int32(winners[np.uint64(i), channel])
                slopes[channel, n] = gradient[np.uint64(i), channel]
        for c in range(0, centre.shape[1], STRIP):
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
                    to_low += load(z, e, 0, STRIP) * slope
                    to_high += load(z, e, LANES, STRIP) * slope
                    store(load(to_z, e, 0, STRIP) + low * slope, to_z, e, 0, STRIP)
                    store(load(to_z, e, LANES, STRIP) + high * slope, to_z, e, LANES, STRIP)
                store(to_low, to_weight, channel, c)
                store(to_high, to_weight, channel, c + LANES)
            for i in tile:
                for d in (0, LANES):
                    gathered = splat(0.0)
                    for e in range(offsets[i], offsets[i + 1]):
                        slope = if_greater(load(z, e - base, d), 0.0, load(to_z, e - base, d), 0.0)
                        gathered += slope
                        add_to(slope, to_source, sources[e], c + d)
                        add_to(slope, to_kind, kinds[e], c + d)
                    store(gathered, to_centre, i, c + d)
    return to_centre, to_source, to_kind
