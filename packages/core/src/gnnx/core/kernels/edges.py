"""Reductions over neighbourhoods, and their gradients.

Neighbourhood i owns the edges `offsets[i]:offsets[i + 1]`, and edge e reads row `source[e]` of x.
It stands for `repeats[e]` equal edges, and its gradients are theirs added up. Per-edge values
are `[edges, heads]`. Each `*_backward` adds to its `d_` arguments.
"""

import numpy as np

from gnnx.core.arrays import Floats, Ints
from gnnx.core.kernels.simd import (
    LANES,
    broadcast,
    if_greater,
    kernel,
    load,
    matrix,
    maximum,
    prefetch,
    splat,
    store,
    total,
)
from gnnx.core.neighbourhoods import ROUNDING

_EDGES_IN_CACHE = 256
_EDGES_AHEAD = 24
_ROWS_IN_CACHE = 64
_ROWS_AHEAD = 512


@kernel
def plain_sum(x: Floats, offsets: Ints, source: Ints, repeats: Floats) -> Floats:
    out = matrix(len(offsets) - 1, x.shape[1])
    for i in range(len(out)):
        for j in range(0, x.shape[1], LANES):
            running = splat(0)
            for e in range(np.uint64(offsets[i]), np.uint64(offsets[i + 1])):
                running += load(x, source[e], j) * broadcast(repeats, e)
            store(running, out, i, j)
    return out


@kernel
def plain_sum_backward(
    grad: Floats, offsets: Ints, source: Ints, repeats: Floats, d_x: Floats
) -> None:
    for i in range(len(grad)):
        for j in range(0, grad.shape[1], LANES):
            g = load(grad, i, j)
            for e in range(np.uint64(offsets[i]), np.uint64(offsets[i + 1])):
                store(load(d_x, source[e], j) + g * broadcast(repeats, e), d_x, source[e], j)


@kernel
def weighted_sum(
    x: Floats, weights: Floats, share: Floats, offsets: Ints, source: Ints, repeats: Floats
) -> Floats:
    """Σ (weight + share) x, with one share for each channel. An empty share counts as zeros."""
    out = matrix(len(offsets) - 1, x.shape[1])
    part, pace = x.shape[1] // weights.shape[1], len(x) / len(out)
    for head in range(np.uint64(weights.shape[1])):
        stop = np.int64(head + 1) * part
        for block in range(0, len(out), _ROWS_IN_CACHE):
            for j in range(stop - part, stop, LANES):
                extra = load(share, j)
                for i in range(block, min(block + _ROWS_IN_CACHE, len(out))):
                    prefetch(x, int(i * pace) + _ROWS_AHEAD, j)
                    first, last = np.uint64(offsets[i]), np.uint64(offsets[i + 1])
                    if first == last:
                        store(0.0, out, i, j, stop)
                        continue
                    anchor = load(x, source[first], j, stop)
                    weighted, plain = splat(0), anchor * broadcast(repeats, first)
                    mass: float = np.float64(weights[first, head] * repeats[first])
                    for e in range(first + np.uint64(1), last):
                        message = load(x, source[e], j, stop)
                        weight = weights[e, head] * repeats[e]
                        weighted += (message - anchor) * weight
                        plain += message * broadcast(repeats, e)
                        mass += weight
                    mass = 1.0 if abs(mass - 1) < ROUNDING else mass
                    store(anchor * mass + weighted + plain * extra, out, i, j, stop)
    return out


@kernel
def weighted_sum_backward(
    grad: Floats,
    x: Floats,
    weights: Floats,
    share: Floats,
    index: Ints,
    source: Ints,
    repeats: Floats,
    d_x: Floats,
    d_weights: Floats,
    d_share: Floats,
) -> None:
    part = x.shape[1] // weights.shape[1]
    for first in range(0, len(source), _EDGES_IN_CACHE):
        last = min(first + _EDGES_IN_CACHE, len(source))
        for head in range(np.uint64(weights.shape[1])):
            stop = np.int64(head + 1) * part
            for j in range(stop - part, stop, LANES):
                extra, to_share = load(share, j), load(d_share, j)
                for e in range(np.uint64(first), np.uint64(last)):
                    soon = source[min(int(e) + _EDGES_AHEAD, len(source) - 1)]
                    prefetch(x, soon, j)
                    prefetch(d_x, soon, j)
                    row, repeated = source[e], load(grad, index[e], j, stop) * broadcast(repeats, e)
                    along = repeated * load(x, row, j, stop)
                    to_share += along
                    d_weights[e, head] += total(along)
                    change = repeated * (extra + broadcast(weights, e, head))
                    store(load(d_x, row, j, stop) + change, d_x, row, j, stop)
                store(to_share, d_share, j)


@kernel
def spread(
    grad: Floats, weights: Floats, offsets: Ints, source: Ints, repeats: Floats, d_x: Floats
) -> None:
    """The gradient of `weighted_sum` for x alone."""
    part = grad.shape[1] // weights.shape[1]
    for head in range(weights.shape[1]):
        stop = (head + 1) * part
        for i in range(len(grad)):
            for j in range(stop - part, stop, LANES):
                g = load(grad, i, j, stop)
                for e in range(np.uint64(offsets[i]), np.uint64(offsets[i + 1])):
                    change = g * (weights[e, np.uint64(head)] * repeats[e])
                    store(load(d_x, source[e], j, stop) + change, d_x, source[e], j, stop)


@kernel
def highest(x: Floats, offsets: Ints, source: Ints) -> Floats:
    out = matrix(len(offsets) - 1, x.shape[1])
    for j in range(0, x.shape[1], LANES):
        for i in range(len(out)):
            first, last = np.uint64(offsets[i]), np.uint64(offsets[i + 1])
            best = splat(-np.inf if last > first else 0.0)
            for e in range(first, last):
                best = maximum(best, load(x, source[e], j))
            store(best, out, i, j)
    return out


@kernel
def highest_backward(
    grad: Floats, x: Floats, out: Floats, offsets: Ints, source: Ints, repeats: Floats, d_x: Floats
) -> None:
    for j in range(0, x.shape[1], LANES):
        for i in range(len(grad)):
            edges = range(np.uint64(offsets[i]), np.uint64(offsets[i + 1]))
            best, ties = load(out, i, j), splat(0)
            for e in edges:
                ties += if_greater(best, load(x, source[e], j), 0.0, repeats[e])
            share = load(grad, i, j) / ties
            for e in edges:
                change = if_greater(best, load(x, source[e], j), 0.0, share * repeats[e])
                store(load(d_x, source[e], j) + change, d_x, source[e], j)


@kernel
def distinct_sizes(offsets: Ints, repeats: Floats) -> tuple[Floats, Ints]:
    """`[distinct, 1]`, the sizes that occur, and each neighbourhood's place among them."""
    before = np.zeros(len(repeats) + 1, np.int64)
    for e in range(len(repeats)):
        before[e + 1] = before[e] + np.int64(repeats[e])
    places, largest = np.empty(len(offsets) - 1, np.int32), 0
    for i in range(len(places)):
        places[i] = before[offsets[i + 1]] - before[offsets[i]]
        largest = max(largest, places[i])
    after, sizes, found = np.zeros(largest + 1, np.int64), matrix(len(places), 1), 0
    for i in range(len(places)):
        if not after[places[i]]:
            sizes[found, 0] = places[i]
            found += 1
            after[places[i]] = found
        places[i] = after[places[i]] - 1
    return sizes[:found], places


@kernel
def equal_weights(offsets: Ints, repeats: Floats) -> Floats:
    """`[edges]`, one over the size of each edge's neighbourhood."""
    weights = np.empty_like(repeats)
    for i in range(len(offsets) - 1):
        edges, size = range(np.uint64(offsets[i]), np.uint64(offsets[i + 1])), 0.0
        for e in edges:
            size += repeats[e]
        for e in edges:
            weights[e] = 1 / size
    return weights
