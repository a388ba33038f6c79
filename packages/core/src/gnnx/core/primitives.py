"""Differentiable operations on float32 arrays, over the CPU kernels.

A primitive takes its differentiable inputs and then its constants, and returns its result with a
function `backward(grad, *gradients)`. That adds to one gradient for each differentiable input, and
may overwrite `grad`. Both torch's autograd (`fused`) and the trainer's tape (`tape`) run them.
The kernels do not check bounds, so whatever a plugin hands in is checked here.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gnnx.core.arrays import Floats, Ints
from gnnx.core.kernels import edges, products, rows

Result = tuple[Floats, Callable[..., None]]
Primitive = Callable[..., Result]

_NO_BIAS = np.zeros(0, np.float32)
_ONE = np.ones((1, 1), np.float32)


class Adjacency(NamedTuple):
    """The members of `Edges` of the same names, as int64 arrays."""

    offsets: Ints
    index: Ints  # type: ignore[assignment]
    source: Ints
    centre: Ints


def plain_sum(x: Floats, offsets: Ints, source: Ints) -> Result:
    def backward(grad: Floats, d_x: Floats) -> None:
        edges.plain_sum_backward(grad, offsets, source, d_x)

    return edges.plain_sum(x, offsets, source), backward


def weighted_sum(x: Floats, weights: Floats, offsets: Ints, source: Ints) -> Result:
    w = _per_edge(weights, source, "weights")
    if x.shape[1] % w.shape[1]:
        raise ValueError(f"{w.shape[1]} heads do not divide a width of {x.shape[1]}")

    def backward(grad: Floats, d_x: Floats, d_weights: Floats) -> None:
        edges.weighted_sum_backward(grad, x, w, offsets, source, d_x, d_weights.reshape(w.shape))

    return edges.weighted_sum(x, w, offsets, source), backward


def highest(x: Floats, offsets: Ints, source: Ints) -> Result:
    out = edges.highest(x, offsets, source)

    def backward(grad: Floats, d_x: Floats) -> None:
        edges.highest_backward(grad, x, out, offsets, source, d_x)

    return out.copy(), backward


def softmax(scores: Floats, index: Ints, nodes: int) -> Result:
    w = edges.softmax(_per_edge(scores, index, "scores"), index, nodes)

    def backward(grad: Floats, d_scores: Floats) -> None:
        edges.softmax_backward(grad.reshape(w.shape), w, index, nodes, d_scores.reshape(w.shape))

    return w.reshape(scores.shape).copy(), backward


def pair_linear(x: Floats, u: Floats, v: Floats, graph: Adjacency) -> Result:
    if u.shape != v.shape or u.ndim not in (1, 2) or len(u) != x.shape[1]:
        raise ValueError(
            f"expected u and v of [{x.shape[1]}] or [{x.shape[1]}, heads], "
            f"got {list(u.shape)} and {list(v.shape)}"
        )
    shape = len(u), -1
    operands = x, u.reshape(shape), v.reshape(shape), graph.centre, graph.index, graph.source
    out = edges.pair_linear(*operands)

    def backward(grad: Floats, d_x: Floats, d_u: Floats, d_v: Floats) -> None:
        edges.pair_linear_backward(
            grad.reshape(out.shape), *operands, d_x, d_u.reshape(shape), d_v.reshape(shape)
        )

    return out.reshape(len(out), *u.shape[1:]), backward


def pair_dot(a: Floats, b: Floats, graph: Adjacency, sources: int) -> Result:
    if a.ndim != 2 or len(a) != len(graph.centre) or b.shape != (sources, a.shape[1]):
        raise ValueError(
            f"expected a of [{len(graph.centre)}, n] and b of [{sources}, n], "
            f"got {list(a.shape)} and {list(b.shape)}"
        )

    def backward(grad: Floats, d_a: Floats, d_b: Floats) -> None:
        edges.pair_dot_backward(grad, a, b, graph.offsets, graph.source, d_a, d_b)

    return edges.pair_dot(a, b, graph.index, graph.source), backward


def combine(a: Floats, b: Floats, multiply: bool) -> Result:
    """a × b or a + b, for up to two axes, with broadcasting."""
    shape = a.shape if a.shape == b.shape else np.broadcast(a, b).shape
    x, y = _as_matrix(a), _as_matrix(b)
    grid = (1, 1, *shape)[-2:]

    def backward(grad: Floats, d_a: Floats, d_b: Floats) -> None:
        grad = grad.reshape(grid)
        rows.combine_backward(grad, y if multiply else _ONE, d_a.reshape(x.shape))
        rows.combine_backward(grad, x if multiply else _ONE, d_b.reshape(y.shape))

    return rows.combine(x, y, grid[0], grid[1], multiply).reshape(shape), backward


def leaky_relu(x: Floats, slope: float) -> Result:
    def backward(grad: Floats, d_x: Floats) -> None:
        rows.leaky_relu_backward(grad.ravel(), x.ravel(), slope, d_x.ravel())

    return rows.leaky_relu(x.ravel(), slope).reshape(x.shape), backward


def matmul(a: Floats, b: Floats) -> Result:
    _check_product(a, b.shape[0])

    def backward(grad: Floats, d_a: Floats, d_b: Floats) -> None:
        products.add_product(grad, products.transposed(b), d_a)
        products.add_transposed_product(a, grad, d_b)

    return products.product(a, b, _NO_BIAS, -np.inf), backward


def linear(x: Floats, weight: Floats, bias: Floats, floor: float = -np.inf) -> Result:
    """max(x Wᵀ + b, floor). The gradient through the floor is left to the caller."""
    _check_product(x, weight.shape[1])

    def backward(grad: Floats, d_x: Floats, d_weight: Floats, d_bias: Floats) -> None:
        products.add_product(grad, weight, d_x)
        products.add_transposed_product(grad, x, d_weight)
        rows.add_column_sums(grad, d_bias)

    return products.product(x, products.transposed(weight), bias, floor), backward


def linear_relu_norm(
    x: Floats,
    weight: Floats,
    bias: Floats,
    scale: Floats,
    shift: Floats,
    counts: Floats,
    running: Floats,
    training: bool,
    momentum: float,
    eps: float,
) -> Result:
    """See `gnnx.core.cpan.norm`. Only training has a gradient."""
    active, linear_backward = linear(x, weight, bias, 0.0)
    statistics = rows.moments(active, counts) if training else running
    if training:
        rows.track_moments(statistics, counts, momentum, running)

    def backward(
        grad: Floats,
        d_x: Floats,
        d_weight: Floats,
        d_bias: Floats,
        d_scale: Floats,
        d_shift: Floats,
    ) -> None:
        assert training
        rows.relu_normalise_backward(grad, active, counts, statistics, scale, eps, d_scale, d_shift)
        linear_backward(grad, d_x, d_weight, d_bias)

    return rows.normalise(active, statistics, scale, shift, eps), backward


def side_by_side(*parts: Floats) -> Result:
    def backward(grad: Floats, *d_parts: Floats) -> None:
        start = 0
        for d_part in d_parts:
            d_part += grad[:, start : (start := start + d_part.shape[1])]

    return np.concatenate(parts, axis=1), backward


def _as_matrix(a: Floats) -> Floats:
    return a if a.ndim == 2 else a.reshape(1, a.size)


def _per_edge(values: Floats, source: Ints, what: str) -> Floats:
    if values.ndim not in (1, 2) or len(values) != len(source):
        raise ValueError(
            f"expected {what} of [{len(source)}] or [{len(source)}, heads], one row for each edge, "
            f"got {list(values.shape)}"
        )
    return values if values.ndim == 2 else values.reshape(-1, 1)


def _check_product(a: Floats, inner: int) -> None:
    if a.shape[1] != inner:
        raise ValueError(f"expected rows of width {inner}, got {list(a.shape)}")
