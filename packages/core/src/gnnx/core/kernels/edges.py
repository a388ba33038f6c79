"""Reductions over neighbourhoods, and their gradients.

Neighbourhood i owns the edges `offsets[i]:offsets[i + 1]`, and edge e reads row `source[e]` of x.
Per-edge values are `[edges, heads]`. Each `*_backward` adds to its `d_` arguments.
"""

import numpy as np

from gnnx.core.arrays import Floats, Ints
from gnnx.core.kernels.simd import (
    LANES,
    broadcast,
    exp,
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

_LARGEST = np.finfo(np.float32).max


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
def weighted_sum(x: Floats, weights: Floats, offsets: Ints, source: Ints) -> Floats:
    out = matrix(len(offsets) - 1, x.shape[1])
    part = x.shape[1] // weights.shape[1]
    for head in range(weights.shape[1]):
        stop = (head + 1) * part
        for j in range(head * part, stop, LANES):
            for i in range(len(out)):
                first, last = np.uint64(offsets[i]), np.uint64(offsets[i + 1])
                anchor = load(x, source[first], j, stop) if last > first else splat(0)
                running, mass = splat(0), 0.0
                for e in range(first, last):
                    running += (load(x, source[e], j, stop) - anchor) * broadcast(weights, e, head)
                    mass += weights[e, np.uint64(head)]
                mass = 1.0 if abs(mass - 1) < ROUNDING else mass
                store(anchor * mass + running, out, i, j, stop)
    return out


@kernel
def weighted_sum_backward(
    grad: Floats,
    x: Floats,
    weights: Floats,
    offsets: Ints,
    source: Ints,
    d_x: Floats,
    d_weights: Floats,
) -> None:
    part = x.shape[1] // weights.shape[1]
    for head in range(weights.shape[1]):
        stop = (head + 1) * part
        for j in range(head * part, stop, LANES):
            for i in range(len(grad)):
                g = load(grad, i, j, stop)
                for e in range(np.uint64(offsets[i]), np.uint64(offsets[i + 1])):
                    row = source[e]
                    d_weights[e, head] += total(g * load(x, row, j, stop))
                    change = g * broadcast(weights, e, head)
                    store(load(d_x, row, j, stop) + change, d_x, row, j, stop)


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


@kernel
def softmax(scores: Floats, index: Ints, nodes: int) -> Floats:
    """Loops run over all edges at once: a loop per neighbourhood mispredicts its end each time."""
    weights, heads = np.empty_like(scores), np.uint64(scores.shape[1])
    top = np.full((nodes, scores.shape[1]), -_LARGEST, np.float32)
    for head in range(heads):
        for e in range(len(index)):
            i = np.uint64(index[e])
            top[i, head] = max(top[i, head], min(scores[e, head], _LARGEST))
        for e in range(len(index)):
            score = max(min(scores[e, head], _LARGEST), -_LARGEST)
            weights[e, head] = score - top[np.uint64(index[e]), head]
    flat = weights.reshape(-1)
    for e in range(0, len(flat), LANES):
        store(exp(load(flat, e)), flat, e)
    totals = np.zeros_like(top)
    for head in range(heads):
        for e in range(len(index)):
            totals[np.uint64(index[e]), head] += weights[e, head]
        for e in range(len(index)):
            weights[e, head] /= totals[np.uint64(index[e]), head]
    return weights


@kernel
def softmax_backward(
    grad: Floats, weights: Floats, index: Ints, nodes: int, d_scores: Floats
) -> None:
    for head in range(np.uint64(weights.shape[1])):
        expected = np.zeros(nodes, np.float32)
        for e in range(len(index)):
            expected[np.uint64(index[e])] += grad[e, head] * weights[e, head]
        for e in range(len(index)):
            d_scores[e, head] += weights[e, head] * (grad[e, head] - expected[np.uint64(index[e])])


@kernel
def pair_linear(x: Floats, u: Floats, v: Floats, centre: Ints, index: Ints, source: Ints) -> Floats:
    """u and v are `[width, heads]`, and neighbourhood i has its centre at row `centre[i]`."""
    out = np.empty((len(source), u.shape[1]), np.float32)
    as_centre, as_source = np.empty(len(x), np.float32), np.empty(len(x), np.float32)
    for head in range(np.uint64(u.shape[1])):
        u_head, v_head = u[:, head].copy(), v[:, head].copy()
        for row in range(len(x)):
            with_u, with_v = splat(0), splat(0)
            for j in range(0, x.shape[1], LANES):
                with_u += load(x, row, j) * load(u_head, j)
                with_v += load(x, row, j) * load(v_head, j)
            as_centre[row], as_source[row] = total(with_u), total(with_v)
        for e in range(len(source)):
            middle = np.uint64(centre[np.uint64(index[e])])
            out[e, head] = as_centre[middle] + as_source[np.uint64(source[e])]
    return out


@kernel
def pair_linear_backward(
    grad: Floats,
    x: Floats,
    u: Floats,
    v: Floats,
    centre: Ints,
    index: Ints,
    source: Ints,
    d_x: Floats,
    d_u: Floats,
    d_v: Floats,
) -> None:
    width = x.shape[1]
    for head in range(np.uint64(u.shape[1])):
        as_centre, as_source = np.zeros(len(x), np.float32), np.zeros(len(x), np.float32)
        for e in range(len(source)):
            as_centre[np.uint64(centre[np.uint64(index[e])])] += grad[e, head]
            as_source[np.uint64(source[e])] += grad[e, head]
        u_head, v_head = u[:, head].copy(), v[:, head].copy()
        for j in range(0, width, LANES):
            u_part, v_part, to_u, to_v = load(u_head, j), load(v_head, j), splat(0), splat(0)
            for row in range(len(x)):
                a, b = broadcast(as_centre, row), broadcast(as_source, row)
                to_u += a * load(x, row, j)
                to_v += b * load(x, row, j)
                store(load(d_x, row, j) + a * u_part + b * v_part, d_x, row, j)
            store(to_u, u_head, j)
            store(to_v, v_head, j)
        for j in range(width):
            d_u[j, head] += u_head[j]
            d_v[j, head] += v_head[j]


@kernel
def pair_dot(a: Floats, b: Floats, index: Ints, source: Ints) -> Floats:
    out = np.empty(len(source), np.float32)
    for e in range(len(source)):
        running = splat(0)
        for j in range(0, a.shape[1], LANES):
            running += load(a, index[e], j) * load(b, source[e], j)
        out[e] = total(running)
    return out


@kernel
def pair_dot_backward(
    grad: Floats, a: Floats, b: Floats, offsets: Ints, source: Ints, d_a: Floats, d_b: Floats
) -> None:
    for j in range(0, a.shape[1], LANES):
        for i in range(len(a)):
            centre, running = load(a, i, j), splat(0)
            for e in range(np.uint64(offsets[i]), np.uint64(offsets[i + 1])):
                g = broadcast(grad, e)
                running += g * load(b, source[e], j)
                store(load(d_b, source[e], j) + g * centre, d_b, source[e], j)
            store(load(d_a, i, j) + running, d_a, i, j)
