"""Linear, ReLU and BatchNorm in one, where row i stands for `counts[i]` equal rows.

`bf16` is True or None, which are different types to Numba, so that it compiles one branch only.
"""

from typing import Literal

import numpy as np

from gnnx.core.arrays import Floats
from gnnx.core.kernels import bfloat16
from gnnx.core.kernels.products import add_product, add_transposed_product, product, transposed
from gnnx.core.kernels.rows import add_column_sums, zeros
from gnnx.core.kernels.simd import (
    LANES,
    broadcast,
    if_greater,
    kernel,
    load,
    matrix,
    splat,
    sqrt,
    store,
    total,
)

MOMENTUM = 0.1
EPS = 1e-5
READOUT_EPS = 1.0
"""The count of a rare label has next to no variance, and must not be magnified."""
_ROWS_IN_CACHE = 48


@kernel
def forward(
    x: Floats,
    weight: Floats,
    bias: Floats,
    scale: Floats,
    shift: Floats,
    counts: Floats,
    running: Floats,
    training: bool,
    bf16: Literal[True] | None,
) -> tuple[Floats, Floats, Floats]:
    """Return the result, the ReLU's result, and its mean and variance as `[2, width]`."""
    if bf16 is None:
        active = product(x, transposed(weight), bias, 0.0)
    else:
        active = bfloat16.product(x, bfloat16.paired_rows(transposed(weight)), bias, 0.0)
    moments = _measure(active, counts, running) if training else running
    out = matrix(len(x), len(weight))
    for j in range(0, len(weight), LANES):
        mean, offset = load(moments, 0, j), load(shift, j)
        gain = load(scale, j) / sqrt(load(moments, 1, j) + EPS)
        for i in range(len(x)):
            store((load(active, i, j) - mean) * gain + offset, out, i, j)
    return out, active, moments


@kernel
def backward(
    grad: Floats,
    x: Floats,
    weight: Floats,
    scale: Floats,
    counts: Floats,
    active: Floats,
    moments: Floats,
    bf16: Literal[True] | None,
    d_x: Floats,
    d_weight: Floats,
    d_bias: Floats,
    d_scale: Floats,
    d_shift: Floats,
) -> None:
    """For training mode. Adds to the `d_` arguments."""
    population, terms = _population(counts), matrix(3, len(weight))
    for j in range(0, len(weight), LANES):
        mean, inverse = load(moments, 0, j), splat(1) / sqrt(load(moments, 1, j) + EPS)
        to_shift, to_scale = splat(0), splat(0)
        for i in range(len(x)):
            to_shift += load(grad, i, j)
            to_scale += load(grad, i, j) * (load(active, i, j) - mean)
        store(load(d_shift, j) + to_shift, d_shift, j)
        store(load(d_scale, j) + to_scale * inverse, d_scale, j)
        store(load(scale, j) * inverse, terms, 0, j)
        store(to_shift / population, terms, 1, j)
        store(to_scale * inverse * inverse / population, terms, 2, j)
    room = matrix(_ROWS_IN_CACHE, len(weight))
    if bf16 is not None:
        paired, no_bias = bfloat16.paired_rows(weight), zeros(1, x.shape[1])[0]
    for first in range(0, len(x), _ROWS_IN_CACHE):
        last = min(first + _ROWS_IN_CACHE, len(x))
        inner = room[: last - first]
        for j in range(0, len(weight), LANES):
            mean, gain = load(moments, 0, j), load(terms, 0, j)
            level, tilt = load(terms, 1, j), load(terms, 2, j)
            for i in range(first, last):
                value = load(active, i, j)
                through_moments = (level + (value - mean) * tilt) * broadcast(counts, i)
                change = (load(grad, i, j) - through_moments) * gain
                store(if_greater(value, 0.0, change, 0.0), inner, i - first, j)
        if bf16 is None:
            add_product(inner, weight, d_x[first:last])
            add_transposed_product(inner, x[first:last], d_weight)
        else:
            to_x = bfloat16.product(inner, paired, no_bias, -np.inf)
            for i in range(first, last):
                for j in range(0, x.shape[1], LANES):
                    store(load(d_x, i, j) + load(to_x, i - first, j), d_x, i, j)
            bfloat16.add_transposed_product(inner, x[first:last], d_weight)
        add_column_sums(inner, d_bias)


@kernel
def normalise(x: Floats, counts: Floats, running: Floats, training: bool) -> tuple[Floats, Floats]:
    """The readouts' BatchNorm, without weights. Also return the mean and the variance."""
    moments, out = _measure(x, counts, running) if training else running, matrix(*x.shape)
    for j in range(0, x.shape[1], LANES):
        mean, inverse = load(moments, 0, j), splat(1) / sqrt(load(moments, 1, j) + READOUT_EPS)
        for i in range(len(x)):
            store((load(x, i, j) - mean) * inverse, out, i, j)
    return out, moments


@kernel
def normalise_backward(
    grad: Floats, out: Floats, counts: Floats, moments: Floats, d_x: Floats
) -> None:
    population = _population(counts)
    for j in range(0, out.shape[1], LANES):
        level, tilt = splat(0), splat(0)
        inverse = splat(1) / sqrt(load(moments, 1, j) + READOUT_EPS)
        for i in range(len(out)):
            level += load(grad, i, j)
            tilt += load(grad, i, j) * load(out, i, j)
        for i in range(len(out)):
            through_moments = (level + load(out, i, j) * tilt) * broadcast(counts, i) / population
            store(load(d_x, i, j) + (load(grad, i, j) - through_moments) * inverse, d_x, i, j)


@kernel
def _measure(x: Floats, counts: Floats, running: Floats) -> Floats:
    moments, population = matrix(2, x.shape[1]), _population(counts)
    momentum, unbias = MOMENTUM * (population > 1), population / max(1.0, population - 1)
    for j in range(0, x.shape[1], LANES):
        # Measured from the first row, the mean of equal rows is exact.
        anchor = load(x, 0, j) if len(x) else splat(0)
        drift, squares = splat(0), splat(0)
        for i in range(len(x)):
            drift += (load(x, i, j) - anchor) * broadcast(counts, i)
        mean = anchor + drift / population
        for i in range(len(x)):
            distance = load(x, i, j) - mean
            squares += distance * distance * broadcast(counts, i)
        variance, old_mean, old = squares / population, load(running, 0, j), load(running, 1, j)
        store(mean, moments, 0, j)
        store(variance, moments, 1, j)
        store(old_mean + (mean - old_mean) * momentum, running, 0, j)
        store(old + (variance * unbias - old) * momentum, running, 1, j)
    return moments


@kernel
def _population(counts: Floats) -> float:
    running = splat(0)
    for i in range(0, len(counts), LANES):
        running += load(counts, i)
    return max(1.0, float(total(running)))
