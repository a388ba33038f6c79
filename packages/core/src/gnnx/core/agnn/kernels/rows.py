"""What lies between the dense products: the GRU's gates, the readout's last layer and biases."""

from typing import Any

from gnnx.core.arrays import Floats, Ints
from gnnx.core.kernels.simd import (
    LANES,
    broadcast,
    exp,
    if_greater,
    inlined,
    kernel,
    load,
    matrix,
    prefetch,
    splat,
    store,
    total,
)

_ROWS_AHEAD = 4


@inlined
def _sigmoid(x: Any) -> Any:
    return splat(1.0) / (exp(x * -1.0) + 1.0)


@kernel
def gate(inputs: Floats, recurrent: Floats, states: Floats, kept: Floats) -> Floats:
    """The new states of `torch.nn.GRUCell`, from its two products of `[nodes, 3 × width]`.

    kept: `[nodes, 4, width]`, filled for `gate_gradients`, or without rows.
    """
    nodes, width = states.shape
    out = matrix(nodes, width)
    for i in range(nodes):
        # Two short loops, where one long chain of exponentials would leave the processor waiting.
        for c in range(0, 2 * width, LANES):
            store(_sigmoid(load(inputs, i, c) + load(recurrent, i, c)), inputs, i, c, 2 * width)
        for c in range(0, width, LANES):
            reset, keep = load(inputs, i, c), load(inputs, i, width + c)
            memory = load(recurrent, i, 2 * width + c)
            new = _sigmoid((load(inputs, i, 2 * width + c) + reset * memory) * 2.0) * 2.0 - 1.0
            store(new + keep * (load(states, i, c) - new), out, i, c)
            if len(kept):
                store(reset, kept, i, 0, c)
                store(keep, kept, i, 1, c)
                store(new, kept, i, 2, c)
                store(memory, kept, i, 3, c)
    return out


@kernel
def gate_gradients(kept: Floats, states: Floats, gradient: Floats) -> tuple[Floats, Floats, Floats]:
    """The gradients of `gate`'s first three arguments."""
    nodes, width = states.shape
    to_inputs, to_recurrent = matrix(nodes, 3 * width), matrix(nodes, 3 * width)
    to_states, one = matrix(nodes, width), splat(1.0)
    for i in range(nodes):
        for c in range(0, width, LANES):
            for k in range(4):
                prefetch(kept, i + _ROWS_AHEAD, k, c)
            prefetch(states, i + _ROWS_AHEAD, c)
            reset, keep, new = load(kept, i, 0, c), load(kept, i, 1, c), load(kept, i, 2, c)
            slope = load(gradient, i, c)
            to_new = slope * (one - keep) * (one - new * new)
            to_keep = slope * (load(states, i, c) - new) * keep * (one - keep)
            to_reset = to_new * load(kept, i, 3, c) * reset * (one - reset)
            store(to_reset, to_inputs, i, c, width)
            store(to_reset, to_recurrent, i, c, width)
            store(to_keep, to_inputs, i, width + c, 2 * width)
            store(to_keep, to_recurrent, i, width + c, 2 * width)
            store(to_new, to_inputs, i, 2 * width + c)
            store(to_new * reset, to_recurrent, i, 2 * width + c)
            store(slope * keep, to_states, i, c)
    return to_inputs, to_recurrent, to_states


@kernel
def row_dots(a: Floats, vector: Floats) -> Floats:
    """a @ vector."""
    out = matrix(1, len(a)).reshape(-1)
    for i in range(len(a)):
        sums = splat(0.0)
        for c in range(0, len(vector), LANES):
            sums += load(a, i, c) * load(vector, c)
        out[i] = total(sums)
    return out


@kernel
def outer_where_positive(scales: Floats, vector: Floats, a: Floats) -> Floats:
    """The outer product of the scales and the vector where a > 0, and 0 elsewhere."""
    out = matrix(len(a), len(vector))
    for i in range(len(a)):
        for c in range(0, len(vector), LANES):
            value = load(vector, c) * broadcast(scales, i)
            store(if_greater(load(a, i, c), 0.0, value, 0.0), out, i, c)
    return out


@kernel
def place_with_outer(a: Floats, scales: Floats, vector: Floats, out: Floats, first: int) -> None:
    """Write a plus the outer product of the scales and the vector to out, from column `first`."""
    for i in range(len(a)):
        for c in range(0, len(vector), LANES):
            value = load(a, i, c) + load(vector, c) * broadcast(scales, i)
            store(value, out, i, first + c, first + len(vector))


@kernel
def add_with_outer(a: Floats, scales: Floats, vector: Floats, out: Floats, chosen: Ints) -> None:
    """Add a and the outer product of the scales and the vector to the chosen rows of out."""
    for i, row in enumerate(chosen):
        for c in range(0, len(vector), LANES):
            value = load(a, i, c) + load(vector, c) * broadcast(scales, i)
            store(load(out, row, c) + value, out, row, c)


@kernel
def add_scaled_rows(scales: Floats, a: Floats, out: Floats) -> None:
    """out += scales @ a. No scales count as ones."""
    for first in range(0, len(a), 16):
        for c in range(0, len(out), LANES):
            sums = load(out, c)
            for i in range(first, min(first + 16, len(a))):
                sums += load(a, i, c) * (broadcast(scales, i) if len(scales) else splat(1.0))
            store(sums, out, c)
