"""The primitives of a CPAN layer, which pass their rows on before the last BatchNorm.

Whatever reads those rows normalises them on the way, so they need not be written a second time.
Only training has a gradient. See `gnnx.core.primitives` for the conventions.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from gnnx.core.arrays import Floats, Ints
from gnnx.core.kernels import bfloat16, mlp, readout
from gnnx.core.kernels.simd import matrix
from gnnx.core.primitives import Result, Unsettled, as_unsettled, returns_first_gradient
from gnnx.core.threads import in_passes

NO_WEIGHT = np.zeros((0, 0), np.float32)


@returns_first_gradient
def perceptron(x: Floats, *operands: Any) -> tuple[Unsettled, Callable[..., Floats]]:
    """See `gnnx.core.cpan.norm`. With `NO_WEIGHT` first, x is that product, and is overwritten."""
    *weights, first_running, second_running, counts, training, bf16 = operands
    stages = (*weights[:4], first_running), (*weights[4:], second_running)
    rows, width, projected = len(counts), len(weights[1]), weights[0] is NO_WEIGHT
    inputs = width if projected else weights[0].shape[1]
    if x.shape != (rows, inputs):
        raise ValueError(f"expected [{rows}, {inputs}], got {list(x.shape)}")
    states = x, x if projected else matrix(rows, width), matrix(rows, width)
    tallies, sums, affine = mlp.room_for(rows, width)
    parts = tallies.shape[1]
    shared = 2, parts, states, stages, counts, tallies, _short(bf16)
    in_passes(mlp.forward, *shared, training, affine)

    def backward(grad: Floats, *to: Floats) -> Floats:
        assert training
        d_x = grad if projected else matrix(rows, inputs)
        spares = _spares(weights[0], parts), _spares(weights[4], parts)
        in_passes(mlp.backward, *shared, (d_x, grad), sums, spares, (to[:4], to[4:]))
        return d_x

    return Unsettled(states[2], affine, sums[1]), backward


@returns_first_gradient
def project(x: Unsettled, weight: Floats, bf16: bool) -> Result:
    """`x @ weight.T`, for a square weight. With `NO_WEIGHT`, x itself as a matrix."""
    out, parts = matrix(*x.shape), len(x.sums)
    shared = 1, parts, *x, weight, _short(bf16)
    in_passes(mlp.project, *shared, out)

    def backward(grad: Floats, d_weight: Floats) -> Floats:
        d_x = grad if weight is NO_WEIGHT else matrix(*x.shape)
        to = (d_x, grad), _spares(weight, parts), d_weight
        in_passes(mlp.project_backward, *shared, *to)
        return d_x

    return out, backward


def read_out(
    states: Floats | Unsettled, offsets: Ints, members: Ints, counts: Floats, mean: bool
) -> Result:
    """See `gnnx.core.kernels.readout`."""
    x = as_unsettled(states)
    out, distances = readout.forward(x.active, x.affine, offsets, members, counts, mean)

    def backward(grad: Floats, d_x: Floats) -> None:
        readout.backward(grad, distances, offsets, members, counts, mean, d_x, x.sums)

    return out, backward


def _short(bf16: bool) -> bool | None:
    return (bf16 and bfloat16.SUPPORTED) or None


def _spares(weight: Floats, parts: int) -> Floats:
    return np.zeros((parts - 1, *weight.shape), np.float32)
