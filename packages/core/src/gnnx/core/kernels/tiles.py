"""One stage of `mlp` on a run of rows, a tile at a time. An array without rows is absent.

affine: `[3, width]`, the mean, gain and shift of the BatchNorm that the inputs have yet to go
    through.
factor: The Linear's weights, laid out for the product.
terms: `[4, width]`, the mean and gain of the stage's own BatchNorm, and the level and tilt of what
    each node takes back through its moments.
sums: Σ grad and Σ grad × (active − mean), which make those terms, and then `d_bias`.
"""

from typing import Literal

import numpy as np

from gnnx.core.arrays import Floats
from gnnx.core.kernels import bfloat16, products, sparse
from gnnx.core.kernels.norm import add_to_tally
from gnnx.core.kernels.rows import add_column_sums
from gnnx.core.kernels.simd import (
    LANES,
    borrowing,
    broadcast,
    if_greater,
    load,
    maximum,
    prefetch,
    splat,
    store,
)

Bf16 = Literal[True] | None
"""Two types to Numba, so that it compiles one branch only."""

ROWS = 72


@borrowing
def forward(
    x: Floats,
    affine: Floats,
    factor: Floats,
    bias: Floats,
    floor: float,
    counts: Floats,
    active: Floats,
    tally: Floats,
    room: Floats,
    bf16: Bf16,
) -> None:
    """Write the result to `active`, and add it to the tally. A floor of 0 is the ReLU."""
    for first in range(0, len(x), ROWS):
        rows = slice(first, first + ROWS)
        inputs, out = x[rows], active[rows]
        if len(affine):
            inputs = room[: len(out)] if len(factor) else out
            _normalise(x[rows], affine, inputs)
        if not len(factor):
            _rectify(inputs, bias, out)
        elif bf16 is not None:
            bfloat16.write_product(inputs, factor, bias, floor, out, (x[rows], out))
        elif len(affine):  # the inputs have the zeros of the ReLU before
            sparse.write_product(inputs, factor, bias, floor, out, (x[rows], out))
        else:
            products.write_product(inputs, factor, bias, floor, out, (x[rows], out))
        if len(tally):
            add_to_tally(out, counts[rows], tally)


@borrowing
def backward(
    x: Floats,
    affine: Floats,
    weights: tuple[Floats, Floats],
    outputs: tuple[Floats, ...],
    to: tuple[Floats, ...],
    room: tuple[Floats, Floats],
    bf16: Bf16,
) -> None:
    """Write `d_x`, and add to the rest of `to`. Its `d_bias` must be zeros, and its sums are x's.

    Without terms there is no ReLU. `d_x` may be `grad`, except for a product alone.
    weights: The Linear's, and the factor made of them.
    room: For a tile, and zeros like the weights.
    """
    (grad, active, counts, terms), (d_x, d_weight, d_bias, sums) = outputs, to
    (weight, factor), centre = weights, affine[0] if len(affine) else d_bias[:0]
    centred = room[1] if len(affine) else d_weight
    for first in range(0, len(x), ROWS):
        rows = slice(first, first + ROWS)
        out, inner = d_x[rows], grad[rows]
        if not len(weight):
            if len(terms):
                _before_relu(inner, active[rows], counts[rows], terms, out, d_bias, True)
            else:
                _add_sums(inner, x[rows], centre, sums)
            continue
        if len(terms):
            inner = room[0][: len(out)]
            _before_relu(grad[rows], active[rows], counts[rows], terms, inner, d_bias, False)
        else:
            add_column_sums(inner, d_bias)
        # Each product fetches a share of the next tile, which is more than one could hide.
        early, late = (grad[rows], active[rows]), (x[rows], out)
        if bf16 is not None:
            bfloat16.add_centred_product(inner, x[rows], centre, centred, early)
            bfloat16.write_product(inner, factor, centre[:0], -np.inf, out, late)
        elif len(terms):  # the gradient has the zeros of this ReLU
            sparse.add_centred_product(inner, x[rows], centre, centred, early)
            sparse.write_product(inner, factor, centre[:0], -np.inf, out, late)
        else:
            products.add_centred_product(inner, x[rows], centre, centred, early)
            products.write_product(inner, factor, centre[:0], -np.inf, out, late)
    if len(affine):
        _through_affine(centred, d_bias, affine, weight, d_weight, sums)


@borrowing
def _through_affine(
    centred: Floats, d_bias: Floats, affine: Floats, weight: Floats, d_weight: Floats, sums: Floats
) -> None:
    """`d_weight` and the sums follow from `centred`, innerᵀ @ (x − mean), which is then cleared."""
    for j in range(0, weight.shape[1], LANES):
        gain, shift, plain, weighted = load(affine, 1, j), load(affine, 2, j), splat(0), splat(0)
        for i in range(len(weight)):
            row, total = load(centred, i, j), broadcast(d_bias, i)
            store(load(d_weight, i, j) + row * gain + total * shift, d_weight, i, j)
            store(0.0, centred, i, j)
            plain += load(weight, i, j) * total
            weighted += load(weight, i, j) * row
        store(load(sums, 0, j) + plain, sums, 0, j)
        store(load(sums, 1, j) + weighted, sums, 1, j)


@borrowing
def _normalise(active: Floats, affine: Floats, out: Floats) -> None:
    for first in range(0, len(active), 8):  # so few rows that memory is read almost in order
        for j in range(0, active.shape[1], LANES):
            mean, gain, shift = load(affine, 0, j), load(affine, 1, j), load(affine, 2, j)
            for i in range(first, min(first + 8, len(active))):
                store((load(active, i, j) - mean) * gain + shift, out, i, j)


@borrowing
def _rectify(x: Floats, bias: Floats, out: Floats) -> None:
    for i in range(len(x)):
        for j in range(0, len(bias), LANES):
            prefetch(x, len(x) + i, j)
            store(maximum(load(x, i, j) + load(bias, j), 0.0), out, i, j)


@borrowing
def _add_sums(grad: Floats, active: Floats, means: Floats, sums: Floats) -> None:
    for j in range(0, grad.shape[1], LANES):
        mean, plain, weighted = load(means, j), splat(0), splat(0)
        for i in range(len(grad)):
            plain += load(grad, i, j)
            weighted += load(grad, i, j) * (load(active, i, j) - mean)
        store(load(sums, 0, j) + plain, sums, 0, j)
        store(load(sums, 1, j) + weighted, sums, 1, j)


@borrowing
def _before_relu(
    grad: Floats,
    active: Floats,
    counts: Floats,
    terms: Floats,
    out: Floats,
    d_bias: Floats,
    fetch: bool,
) -> None:
    """fetch: Whether to ask for the next tile, where no product follows that would."""
    for j in range(0, grad.shape[1], LANES):
        mean, gain, level = load(terms, 0, j), load(terms, 1, j), load(terms, 2, j)
        tilt, to_bias = load(terms, 3, j), splat(0)
        for i in range(len(grad)):
            if fetch:
                prefetch(grad, len(grad) + i, j)
                prefetch(active, len(grad) + i, j)
            value = load(active, i, j)
            through_moments = (level + (value - mean) * tilt) * broadcast(counts, i)
            change = if_greater(value, 0.0, (load(grad, i, j) - through_moments) * gain, 0.0)
            store(change, out, i, j)
            to_bias += change
        store(load(d_bias, j) + to_bias, d_bias, j)
