"""Arithmetic on rows, and its gradients. Each `*_backward` adds to its `d_` arguments."""

import numpy as np

from gnnx.core.arrays import Floats, Ints
from gnnx.core.kernels.simd import (
    LANES,
    broadcast,
    if_greater,
    inlined,
    kernel,
    load,
    matrix,
    splat,
    sqrt,
    store,
    total,
)


@kernel
def zeros(rows: int, width: int) -> Floats:
    out = matrix(rows, width)
    out.reshape(-1)[:] = 0
    return out


@inlined
def _fetch(a, i, j):  # type: ignore[no-untyped-def]
    """Lanes of a, whose rows or columns repeat where it has only one."""
    row = i if len(a) > 1 else 0
    return load(a, row, j) if a.shape[1] > 1 else broadcast(a, row, 0)


@kernel
def combine(a: Floats, b: Floats, rows: int, width: int, multiply: bool) -> Floats:
    """a × b or a + b, with broadcasting."""
    out = matrix(rows, width)
    for i in range(rows):
        for j in range(0, width, LANES):
            x, y = _fetch(a, i, j), _fetch(b, i, j)
            store(x * y if multiply else x + y, out, i, j)
    return out


@kernel
def combine_backward(grad: Floats, factor: Floats, d_a: Floats) -> None:
    """Add grad × factor, summed over the axes along which a was repeated."""
    for i in range(len(grad)):
        row = i if len(d_a) > 1 else 0
        for j in range(0, grad.shape[1], LANES):
            change = load(grad, i, j) * _fetch(factor, i, j)
            if d_a.shape[1] > 1:
                store(load(d_a, row, j) + change, d_a, row, j)
            else:
                d_a[row, 0] += total(change)


@kernel
def leaky_relu(x: Floats, slope: float) -> Floats:
    out = matrix(1, len(x))[0]
    for i in range(0, len(x), LANES):
        store(if_greater(load(x, i), 0.0, load(x, i), load(x, i) * slope), out, i)
    return out


@kernel
def leaky_relu_backward(grad: Floats, x: Floats, slope: float, d_x: Floats) -> None:
    for i in range(0, len(x), LANES):
        store(load(d_x, i) + load(grad, i) * if_greater(load(x, i), 0.0, 1.0, slope), d_x, i)


@kernel
def moments(x: Floats, counts: Floats) -> Floats:
    """`[2, width]`, the mean and the variance where row i stands for `counts[i]` rows."""
    out, population = matrix(2, x.shape[1]), _population(counts)
    for j in range(0, x.shape[1], LANES):
        # Measured from the first row, the mean of equal rows is exact.
        anchor = load(x, 0, j) if len(x) else splat(0)
        shift, spread = splat(0), splat(0)
        for i in range(len(x)):
            shift += (load(x, i, j) - anchor) * broadcast(counts, i)
        mean = anchor + shift / population
        for i in range(len(x)):
            distance = load(x, i, j) - mean
            spread += distance * distance * broadcast(counts, i)
        store(mean, out, 0, j)
        store(spread / population, out, 1, j)
    return out


@kernel
def track_moments(batch: Floats, counts: Floats, momentum: float, running: Floats) -> None:
    population = _population(counts)
    if population > 1:
        for j in range(batch.shape[1]):
            running[0, j] += momentum * (batch[0, j] - running[0, j])
            unbiased = batch[1, j] * population / (population - 1)
            running[1, j] += momentum * (unbiased - running[1, j])


@kernel
def normalise(x: Floats, statistics: Floats, scale: Floats, shift: Floats, eps: float) -> Floats:
    out = matrix(*x.shape)
    for j in range(0, x.shape[1], LANES):
        mean, offset = load(statistics, 0, j), load(shift, j)
        gain = load(scale, j) / sqrt(load(statistics, 1, j) + eps)
        for i in range(len(x)):
            store((load(x, i, j) - mean) * gain + offset, out, i, j)
    return out


@kernel
def relu_normalise_backward(
    grad: Floats,
    x: Floats,
    counts: Floats,
    statistics: Floats,
    scale: Floats,
    eps: float,
    d_scale: Floats,
    d_shift: Floats,
) -> None:
    """Replace grad with the gradient before the ReLU that gave x, under x's own statistics."""
    population = _population(counts)
    for j in range(0, x.shape[1], LANES):
        mean, inverse = load(statistics, 0, j), splat(1) / sqrt(load(statistics, 1, j) + eps)
        to_shift, to_scale = splat(0), splat(0)
        for i in range(len(x)):
            to_shift += load(grad, i, j)
            to_scale += load(grad, i, j) * (load(x, i, j) - mean)
        to_scale *= inverse
        store(load(d_shift, j) + to_shift, d_shift, j)
        store(load(d_scale, j) + to_scale, d_scale, j)
        gain = load(scale, j) * inverse
        level, tilt = to_shift / population, to_scale * inverse / population
        for i in range(len(x)):
            through_statistics = (level + (load(x, i, j) - mean) * tilt) * broadcast(counts, i)
            change = (load(grad, i, j) - through_statistics) * gain
            store(if_greater(load(x, i, j), 0.0, change, 0.0), grad, i, j)


@kernel
def add_column_sums(x: Floats, out: Floats) -> None:
    for j in range(0, x.shape[1], LANES):
        running = load(out, j)
        for i in range(len(x)):
            running += load(x, i, j)
        store(running, out, j)


@kernel
def cross_entropy(logits: Floats, targets: Ints) -> tuple[float, int, Floats]:
    """The summed loss, the number of right answers, and the gradient of the mean loss."""
    loss, right, grad = 0.0, 0, np.empty_like(logits)
    for i in range(len(logits)):
        best, partition = 0, 0.0
        for c in range(logits.shape[1]):
            best = c if logits[i, c] > logits[i, best] else best
        for c in range(logits.shape[1]):
            grad[i, c] = np.exp(logits[i, c] - logits[i, best])
            partition += grad[i, c]
        for c in range(logits.shape[1]):
            grad[i, c] = (grad[i, c] / partition - (c == targets[i])) / len(logits)
        loss += np.log(partition) + logits[i, best] - logits[i, targets[i]]
        right += best == targets[i]
    return loss, right, grad


@kernel
def _population(counts: Floats) -> float:
    running = splat(0)
    for i in range(0, len(counts), LANES):
        running += load(counts, i)
    return max(1.0, float(total(running)))
