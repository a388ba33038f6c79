"""Arithmetic on rows, and its gradients. Each `*_backward` adds to its `d_` arguments."""

from typing import Any

import numpy as np

from gnnx.core.arrays import Floats, Ints
from gnnx.core.kernels.simd import (
    LANES,
    borrowing,
    broadcast,
    if_greater,
    inlined,
    kernel,
    load,
    matrix,
    prefetch,
    store,
    total,
)

_ROWS_AHEAD = 32


@kernel
def zeros(rows: int, width: int) -> Floats:
    out = matrix(rows, width)
    out.reshape(-1)[:] = 0
    return out


@kernel
def take(x: Floats, chosen: Ints) -> Floats:
    out = matrix(len(chosen), x.shape[1])
    for i in range(len(chosen)):
        for j in range(0, x.shape[1], LANES):
            store(load(x, chosen[i], j), out, i, j)
    return out


@kernel
def add_to_rows(x: Floats, chosen: Ints, out: Floats) -> None:
    for i in range(len(chosen)):
        for j in range(0, x.shape[1], LANES):
            store(load(out, chosen[i], j) + load(x, i, j), out, chosen[i], j)


@inlined
def _fetch(a: Floats, i: int, j: int) -> Any:
    """Lanes of a, whose rows or columns repeat where it has only one."""
    row = i if len(a) > 1 else 0
    return load(a, row, j) if a.shape[1] > 1 else broadcast(a, row, 0)


@inlined
def _add_back(change: Any, d_a: Floats, i: int, j: int) -> None:
    """The gradient of `_fetch`."""
    row = i if len(d_a) > 1 else 0
    if d_a.shape[1] > 1:
        store(load(d_a, row, j) + change, d_a, row, j)
    else:
        d_a[row, 0] += total(change)


@kernel
def combine(a: Floats, b: Floats, chosen: Ints, rows: int, width: int, multiply: bool) -> Floats:
    """a × b or a + b, with broadcasting. If any rows are chosen, `b[chosen]` takes b's place."""
    out = matrix(rows, width)
    for i in range(rows):
        for j in range(0, width, LANES):
            x, y = _fetch(a, i, j), _fetch(b, chosen[i] if len(chosen) else i, j)
            store(x * y if multiply else x + y, out, i, j)
    return out


@kernel
def combine_backward(
    grad: Floats, a: Floats, b: Floats, chosen: Ints, multiply: bool, d_a: Floats, d_b: Floats
) -> None:
    """`d_b` may be left without rows."""
    for i in range(len(grad)):
        row = chosen[i] if len(chosen) else i
        for j in range(0, grad.shape[1], LANES):
            prefetch(a, i + _ROWS_AHEAD, j)
            g = load(grad, i, j)
            _add_back(g * _fetch(b, row, j) if multiply else g, d_a, i, j)
            if len(d_b):
                _add_back(g * _fetch(a, i, j) if multiply else g, d_b, row, j)


@kernel
def leaky_relu(x: Floats, slope: float) -> Floats:
    out = np.empty_like(x)
    for i in range(0, len(x), LANES):
        store(if_greater(load(x, i), 0.0, load(x, i), load(x, i) * slope), out, i)
    return out


@kernel
def leaky_relu_backward(grad: Floats, x: Floats, slope: float, d_x: Floats) -> None:
    for i in range(0, len(x), LANES):
        store(load(d_x, i) + load(grad, i) * if_greater(load(x, i), 0.0, 1.0, slope), d_x, i)


@borrowing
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
