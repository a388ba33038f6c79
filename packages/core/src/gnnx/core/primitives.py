"""Differentiable operations on float32 arrays, over the CPU kernels.

A primitive takes its differentiable inputs and then its constants, and returns its result with a
function `backward(grad, *gradients)`. That adds to one gradient for each differentiable input,
unless it is in one of the two sets at the end.
Both torch's autograd (`fused`) and a traced program (`tracing`) run them.
The kernels do not check bounds, so whatever a plugin hands in is checked here.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch

from gnnx.core.arrays import Floats, Ints
from gnnx.core.kernels import edges, norm, products, rows, scores

Result = tuple[Floats, Callable[..., Floats | None]]
Primitive = Callable[..., tuple[Any, Callable[..., Floats | None]]]
Given = TypeVar("Given", bound=Primitive)

NOTHING = np.zeros(0, np.float32)
"""A bias or a share that is absent."""
_NO_SUMS = np.zeros((1, 3, 0), np.float32)
_ALL_ROWS = np.zeros(0, np.int32)


class Adjacency(NamedTuple):
    """The members of `Edges` of the same names. The offsets are int64, and the rest int32.

    repeats: `[edges]`, how many equal edges each one stands for.
    """

    offsets: Ints
    source: Ints
    repeats: Floats
    index: Ints  # type: ignore[assignment]
    centre: Ints


class Unsettled(NamedTuple):
    """Rows that have yet to go through a BatchNorm. Their gradient is that of the rows after it.

    affine, sums: See `gnnx.core.kernels.tiles`. There are sums for each part of the rows, and
        whatever adds to the gradient adds to them too.
    """

    active: Floats
    affine: Floats
    sums: Floats

    @property
    def shape(self) -> tuple[int, ...]:
        return self.active.shape


def as_unsettled(x: Floats | Unsettled) -> Unsettled:
    return x if isinstance(x, Unsettled) else Unsettled(x, _unchanged(x.shape[1]), _NO_SUMS)


def take_rows(x: Floats, chosen: Ints) -> Result:
    def backward(grad: Floats, d_x: Floats) -> None:
        rows.add_to_rows(grad, chosen, d_x)

    return rows.take(x, chosen), backward


def plain_sum(x: Floats, graph: Adjacency) -> Result:
    def backward(grad: Floats, d_x: Floats) -> None:
        edges.plain_sum_backward(grad, graph.offsets, graph.source, graph.repeats, d_x)

    return edges.plain_sum(x, graph.offsets, graph.source, graph.repeats), backward


def weighted_sum(x: Floats, weights: Floats, share: Floats, graph: Adjacency) -> Result:
    """`sum(weights) + share * sum()`, for a share of `[width]`, `[1]` or `[0]`."""
    w, width = _per_edge(weights, graph, "weights", x.shape[1]), x.shape[1]
    if len(share) not in (0, 1, width):
        raise ValueError(f"expected a factor of [{width}], got {list(share.shape)}")
    shares = share.repeat(width) if len(share) == 1 else share
    where = graph.source, graph.repeats

    def backward(grad: Floats, d_x: Floats, d_weights: Floats, d_share: Floats = NOTHING) -> None:
        pooled = len(d_share) == 1
        d_shares = np.zeros(width, np.float32) if pooled else d_share
        to = d_x, d_weights.reshape(w.shape), d_shares
        edges.weighted_sum_backward(grad, x, w, shares, graph.index, *where, *to)
        if pooled:
            d_share += d_shares.sum()

    return edges.weighted_sum(x, w, shares, graph.offsets, *where), backward


def fixed_sum(x: Floats, weights: Floats, graph: Adjacency) -> Result:
    """`sum(weights)`, for weights that need no gradient."""
    w = _per_edge(weights, graph, "weights", x.shape[1])
    where = graph.offsets, graph.source, graph.repeats

    def backward(grad: Floats, d_x: Floats) -> None:
        edges.spread(grad, w, *where, d_x)

    return edges.weighted_sum(x, w, NOTHING, *where), backward


def mean(x: Floats, graph: Adjacency) -> Result:
    return fixed_sum(x, edges.equal_weights(graph.offsets, graph.repeats), graph)


def highest(x: Floats, graph: Adjacency) -> Result:
    out = edges.highest(x, graph.offsets, graph.source)

    def backward(grad: Floats, d_x: Floats) -> None:
        edges.highest_backward(grad, x, out, graph.offsets, graph.source, graph.repeats, d_x)

    return out, backward


def softmax(values: Floats, graph: Adjacency) -> Result:
    where = graph.offsets, graph.repeats
    w = scores.softmax(_per_edge(values, graph, "scores"), *where)

    def backward(grad: Floats, d_values: Floats) -> None:
        scores.softmax_backward(grad.reshape(w.shape), w, *where, d_values.reshape(w.shape))

    return w.reshape(values.shape), backward


def pair_linear(
    states: Floats | Unsettled, u: Floats, v: Floats, graph: Adjacency, slope: float = 1.0
) -> Result:
    """Followed by a LeakyReLU of that slope."""
    x, affine, sums = as_unsettled(states)
    if u.shape != v.shape or u.ndim not in (1, 2) or len(u) != x.shape[1]:
        raise ValueError(
            f"expected u and v of [{x.shape[1]}] or [{x.shape[1]}, heads], "
            f"got {list(u.shape)} and {list(v.shape)}"
        )
    shape = len(u), -1
    where = graph.centre, graph.index, graph.source
    operands = x, affine, u.reshape(shape), v.reshape(shape), *where, slope
    out = scores.pair_linear(*operands)

    def backward(grad: Floats, d_x: Floats, d_u: Floats, d_v: Floats) -> None:
        to = d_x, sums, d_u.reshape(shape), d_v.reshape(shape)
        scores.pair_linear_backward(grad.reshape(out.shape), out, *operands, *to)

    return (out if u.ndim == 2 else out[:, 0]), backward


def pair_dot(a: Floats, b: Floats, graph: Adjacency, states: Floats) -> Result:
    sources = len(states)
    if a.ndim != 2 or len(a) != len(graph.centre) or b.shape != (sources, a.shape[1]):
        raise ValueError(
            f"expected a of [{len(graph.centre)}, n] and b of [{sources}, n], "
            f"got {list(a.shape)} and {list(b.shape)}"
        )

    def backward(grad: Floats, d_a: Floats, d_b: Floats) -> None:
        scores.pair_dot_backward(grad, a, b, graph.offsets, graph.source, d_a, d_b)

    return scores.pair_dot(a, b, graph.index, graph.source), backward


def combine(a: Floats, b: Floats, multiply: bool, chosen: Ints = _ALL_ROWS) -> Result:
    """a × b or a + b, for up to two axes, with broadcasting. chosen: Which rows of b to take."""
    taken = b.shape if chosen is _ALL_ROWS else (len(chosen), b.shape[1])
    shape = taken if a.shape == taken else np.broadcast_shapes(a.shape, taken)
    x, y = _as_matrix(a), _as_matrix(b)
    height, width = (1,) * (2 - len(shape)) + shape
    if len(chosen) not in (0, height):
        chosen = chosen.repeat(height)

    def backward(grad: Floats, d_a: Floats, d_b: Floats | None = None) -> None:
        to = d_a.reshape(x.shape), y[:0] if d_b is None else d_b.reshape(y.shape)
        rows.combine_backward(grad.reshape(height, width), x, y, chosen, multiply, *to)

    return rows.combine(x, y, chosen, height, width, multiply).reshape(shape), backward


def leaky_relu(x: Floats, slope: float) -> Result:
    def backward(grad: Floats, d_x: Floats) -> None:
        rows.leaky_relu_backward(grad.ravel(), x.ravel(), slope, d_x.ravel())

    return rows.leaky_relu(x.ravel(), slope).reshape(x.shape), backward


def dropout(x: Floats, p: float) -> Result:
    kept = (torch.rand(x.shape).numpy() >= p) * np.float32(1 / (1 - p))

    def backward(grad: Floats, d_x: Floats) -> None:
        d_x += grad * kept

    return x * kept, backward


def matmul(a: Floats, b: Floats) -> Result:
    inner, _ = b.shape
    _check_product(a, inner)

    def backward(grad: Floats, d_a: Floats, d_b: Floats) -> None:
        products.add_product(grad, products.transposed(b), d_a)
        products.add_transposed_product(a, grad, d_b)

    return products.product(a, b, NOTHING, -np.inf), backward


def linear(x: Floats, weight: Floats, bias: Floats) -> Result:
    _, inner = weight.shape
    _check_product(x, inner)

    def backward(grad: Floats, d_x: Floats, d_weight: Floats, d_bias: Floats) -> None:
        products.add_product(grad, weight, d_x)
        products.add_transposed_product(grad, x, d_weight)
        rows.add_column_sums(grad, d_bias)

    return products.product(x, products.transposed(weight), bias, -np.inf), backward


def normalise(x: Floats, counts: Floats, running: Floats, training: bool) -> Result:
    """See `gnnx.core.cpan.norm`. Only training has a gradient."""
    out, moments = norm.normalise(x, counts, running, training)

    def backward(grad: Floats, d_x: Floats) -> None:
        assert training
        norm.normalise_backward(grad, out, counts, moments, d_x)

    return out, backward


def side_by_side(*parts: Floats) -> Result:
    def backward(grad: Floats, *d_parts: Floats) -> None:
        start = 0
        for d_part in d_parts:
            d_part += grad[:, start : (start := start + d_part.shape[1])]

    return np.concatenate(parts, axis=1), backward


LAST_GRADIENT_OPTIONAL = {weighted_sum, combine}
"""Their `backward` saves work if it is not given the last input's gradient."""
FIRST_GRADIENT_RETURNED: set[Primitive] = set()
"""Their `backward` takes no gradient for the first input but returns one, which needs no zeros."""


def returns_first_gradient(primitive: Given) -> Given:
    FIRST_GRADIENT_RETURNED.add(primitive)
    return primitive


@cache
def _unchanged(width: int) -> Floats:
    return np.array([[0], [1], [0]], np.float32).repeat(width, 1)


def _as_matrix(a: Floats) -> Floats:
    return a if a.ndim == 2 else a.reshape(1, a.size)


def _per_edge(values: Floats, graph: Adjacency, what: str, width: int = 0) -> Floats:
    count = len(graph.source)
    if values.shape == (count,):
        return values.reshape(count, 1)
    if values.ndim != 2 or len(values) != count or width % values.shape[1]:
        raise ValueError(
            f"expected {what} of [edges] or [edges, heads], for {count} edges and heads that "
            f"divide the width, got {list(values.shape)}"
        )
    return values


def _check_product(a: Floats, inner: int) -> None:
    if a.shape[1:] != (inner,):
        raise ValueError(f"expected rows of width {inner}, got {list(a.shape)}")
