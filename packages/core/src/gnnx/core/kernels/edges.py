"""Reductions over neighbourhoods, and their gradients.

Neighbourhood i owns the edges `offsets[i]:offsets[i + 1]`, and edge e reads row `source[e]` of x.
Per-edge values are `[edges, heads]`. Each `*_backward` adds to its `d_` arguments.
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
    splat,
    store,
    total,
)
from gnnx.core.neighbourhoods import ROUNDING


@kernel
def plain_sum(x: Floats, offsets: Ints, source: Ints) -> Floats:
    out = matrix(len(offsets) - 1, x.shape[1])
    for j in range(0, x.shape[1], LANES):
        for i in range(len(out)):
            running = splat(0)
            for e in range(np.uint64(offsets[i]), np.uint64(offsets[i + 1])):
                running += load(x, source[e], j)
            store(running, out, i, j)
    return out


@kernel
def plain_sum_backward(grad: Floats, offsets: Ints, source: Ints, d_x: Floats) -> None:
    for j in range(0, grad.shape[1], LANES):
        for i in range(len(grad)):
            g = load(grad, i, j)
            for e in range(np.uint64(offsets[i]), np.uint64(offsets[i + 1])):
                store(load(d_x, source[e], j) + g, d_x, source[e], j)


@kernel
def weighted_sum(x: Floats, weights: Floats, share: Floats, offsets: Ints, source: Ints) -> Floats:
    """Σ (weight + share) x, with one share for each channel. An empty share counts as zeros."""
    out = matrix(len(offsets) - 1, x.shape[1])
    part = x.shape[1] // weights.shape[1]
    for head in range(np.uint64(weights.shape[1])):
        stop = np.int64(head + 1) * part
        for j in range(stop - part, stop, LANES):
            extra = load(share, j)
            for i in range(len(out)):
                first, last = np.uint64(offsets[i]), np.uint64(offsets[i + 1])
                anchor = load(x, source[first], j, stop) if last > first else splat(0)
                weighted, plain, mass = splat(0), splat(0), 0.0
                for e in range(first, last):
                    message = load(x, source[e], j, stop)
                    weighted += (message - anchor) * broadcast(weights, e, head)
                    plain += message
                    mass += weights[e, head]
                mass = 1.0 if abs(mass - 1) < ROUNDING else mass
                store(anchor * mass + weighted + plain * extra, out, i, j, stop)
    return out


@kernel
def weighted_sum_backward(
    grad: Floats,
    x: Floats,
    weights: Floats,
    share: Floats,
    offsets: Ints,
    source: Ints,
    d_x: Floats,
    d_weights: Floats,
    d_share: Floats,
) -> None:
    part = x.shape[1] // weights.shape[1]
    for head in range(np.uint64(weights.shape[1])):
        stop = np.int64(head + 1) * part
        for j in range(stop - part, stop, LANES):
            extra, to_share = load(share, j), load(d_share, j)
            for i in range(len(grad)):
                g = load(grad, i, j, stop)
                for e in range(np.uint64(offsets[i]), np.uint64(offsets[i + 1])):
                    row = source[e]
                    along = g * load(x, row, j, stop)
                    to_share += along
                    d_weights[e, head] += total(along)
                    change = g * (extra + broadcast(weights, e, head))
                    store(load(d_x, row, j, stop) + change, d_x, row, j, stop)
            store(to_share, d_share, j)


@kernel
def spread(grad: Floats, weights: Floats, offsets: Ints, source: Ints, d_x: Floats) -> None:
    """The gradient of `weighted_sum` for x alone."""
    part = grad.shape[1] // weights.shape[1]
    for head in range(weights.shape[1]):
        stop = (head + 1) * part
        for j in range(stop - part, stop, LANES):
            for i in range(len(grad)):
                g = load(grad, i, j, stop)
                for e in range(np.uint64(offsets[i]), np.uint64(offsets[i + 1])):
                    change = g * broadcast(weights, e, head)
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
    grad: Floats, x: Floats, out: Floats, offsets: Ints, source: Ints, d_x: Floats
) -> None:
    for j in range(0, x.shape[1], LANES):
        for i in range(len(grad)):
            edges = range(np.uint64(offsets[i]), np.uint64(offsets[i + 1]))
            best, ties = load(out, i, j), splat(0)
            for e in edges:
                ties += if_greater(best, load(x, source[e], j), 0.0, 1.0)
            share = load(grad, i, j) / ties
            for e in edges:
                change = if_greater(best, load(x, source[e], j), 0.0, share)
                store(load(d_x, source[e], j) + change, d_x, source[e], j)
