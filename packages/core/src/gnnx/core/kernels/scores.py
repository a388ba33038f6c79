"""Per-edge scores and their softmax, with gradients. The layout is that of `edges`."""

import numpy as np

from gnnx.core.arrays import Floats, Ints
from gnnx.core.kernels.simd import (
    LANES,
    broadcast,
    exp,
    if_greater,
    kernel,
    load,
    splat,
    store,
    total,
)

_LARGEST = np.finfo(np.float32).max
_TAME = np.float32(30)
"""Scores of at most this size need no shift before `exp`."""


@kernel
def softmax(scores: Floats, offsets: Ints, repeats: Floats) -> Floats:
    weights, heads = scores.copy(), np.uint64(scores.shape[1])
    flat, wild = weights.reshape(-1), False
    for e in range(len(flat)):
        wild |= abs(flat[e]) > _TAME
    for i in range(len(offsets) - 1 if wild else 0):
        for head in range(heads):
            edges, top = range(np.uint64(offsets[i]), np.uint64(offsets[i + 1])), -_LARGEST
            for e in edges:
                weights[e, head] = max(min(weights[e, head], _LARGEST), -_LARGEST)
                top = max(top, weights[e, head])
            for e in edges:
                weights[e, head] -= top
    for e in range(0, len(flat), LANES):
        store(exp(load(flat, e)), flat, e)
    for i in range(len(offsets) - 1):
        for head in range(heads):
            edges, mass = range(np.uint64(offsets[i]), np.uint64(offsets[i + 1])), 0.0
            for e in edges:
                mass += weights[e, head] * repeats[e]
            inverse = 1 / mass
            for e in edges:
                weights[e, head] *= inverse
    return weights


@kernel
def softmax_backward(
    grad: Floats, weights: Floats, offsets: Ints, repeats: Floats, d_scores: Floats
) -> None:
    for i in range(len(offsets) - 1):
        for head in range(np.uint64(weights.shape[1])):
            edges, expected = range(np.uint64(offsets[i]), np.uint64(offsets[i + 1])), np.float32(0)
            for e in edges:
                expected += grad[e, head] * weights[e, head]
            for e in edges:
                d_scores[e, head] += weights[e, head] * (grad[e, head] - repeats[e] * expected)


@kernel
def pair_linear(
    x: Floats,
    affine: Floats,
    u: Floats,
    v: Floats,
    centre: Ints,
    index: Ints,
    source: Ints,
    slope: float,
) -> Floats:
    """LeakyReLU(centre · u + source · v), for u and v of `[width, heads]` and a slope above 0.

    The rows of x go through the affine first: see `tiles`.
    """
    out = np.empty((len(source), u.shape[1]), np.float32)
    as_centre, as_source = np.empty(len(x), np.float32), np.empty(len(x), np.float32)
    for head in range(np.uint64(u.shape[1])):
        u_head, v_head = _column(u, head), _column(v, head)
        for row in range(len(x)):
            with_u, with_v = splat(0), splat(0)
            for j in range(0, x.shape[1], LANES):
                mean, gain, shift = load(affine, 0, j), load(affine, 1, j), load(affine, 2, j)
                state = (load(x, row, j) - mean) * gain + shift
                with_u += state * load(u_head, j)
                with_v += state * load(v_head, j)
            as_centre[row], as_source[row] = total(with_u), total(with_v)
        for e in range(len(source)):
            middle = np.uint64(centre[np.uint64(index[e])])
            out[e, head] = as_centre[middle] + as_source[np.uint64(source[e])]
    flat = out.reshape(-1)
    for e in range(0, len(flat), LANES):
        store(load(flat, e) * if_greater(load(flat, e), 0.0, 1.0, slope), flat, e)
    return out


@kernel
def pair_linear_backward(
    grad: Floats,
    out: Floats,
    x: Floats,
    affine: Floats,
    u: Floats,
    v: Floats,
    centre: Ints,
    index: Ints,
    source: Ints,
    slope: float,
    d_x: Floats,
    sums: Floats,
    d_u: Floats,
    d_v: Floats,
) -> None:
    before = np.empty_like(grad)
    after, score, flat = grad.reshape(-1), out.reshape(-1), before.reshape(-1)
    for e in range(0, len(flat), LANES):
        store(load(after, e) * if_greater(load(score, e), 0.0, 1.0, slope), flat, e)
    for head in range(np.uint64(u.shape[1])):
        as_centre, as_source = np.zeros(len(x), np.float32), np.zeros(len(x), np.float32)
        for e in range(len(source)):
            as_centre[np.uint64(centre[np.uint64(index[e])])] += before[e, head]
            as_source[np.uint64(source[e])] += before[e, head]
        u_head, v_head = _column(u, head), _column(v, head)
        for j in range(0, x.shape[1], LANES):
            u_part, v_part, to_u, to_v = load(u_head, j), load(v_head, j), splat(0), splat(0)
            mean, all_a, all_b = load(affine, 0, j), splat(0), splat(0)
            for row in range(len(x)):
                a, b = broadcast(as_centre, row), broadcast(as_source, row)
                to_u += a * (load(x, row, j) - mean)
                to_v += b * (load(x, row, j) - mean)
                all_a, all_b = all_a + a, all_b + b
                store(load(d_x, row, j) + a * u_part + b * v_part, d_x, row, j)
            store(load(sums, 0, 0, j) + all_a * u_part + all_b * v_part, sums, 0, 0, j)
            store(load(sums, 0, 1, j) + to_u * u_part + to_v * v_part, sums, 0, 1, j)
            store(to_u * load(affine, 1, j) + all_a * load(affine, 2, j), u_head, j)
            store(to_v * load(affine, 1, j) + all_b * load(affine, 2, j), v_head, j)
        for j in range(x.shape[1]):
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


@kernel
def _column(a: Floats, column: int) -> Floats:
    out = np.empty(len(a), np.float32)
    for row in range(len(a)):
        out[row] = a[row, column]
    return out
