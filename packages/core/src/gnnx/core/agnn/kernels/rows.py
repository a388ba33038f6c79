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
def gate(gates: Floats, recurrent: Floats, states: Floats, memories: Floats) -> Floats:
    """The new states of `torch.nn.GRUCell`, from its two products of `[nodes, 3 × width]`.

    gates: The product of the inputs. It is left holding the gates.
    memories: Filled with what the reset gate scales, unless it has no rows.
    """
    nodes, width = states.shape
    out = matrix(nodes, width)
    for i in range(nodes):
        # Two short loops, where one long chain of exponentials would leave the processor waiting.
        for c in range(0, 2 * width, LANES):
            store(_sigmoid(load(gates, i, c) + load(recurrent, i, c)), gates, i, c, 2 * width)
        for c in range(0, width, LANES):
            reset, keep = load(gates, i, c), load(gates, i, width + c)
            memory = load(recurrent, i, 2 * width + c)
            new = _sigmoid((load(gates, i, 2 * width + c) + reset * memory) * 2.0) * 2.0 - 1.0
            store(new + keep * (load(states, i, c) - new), out, i, c)
            if len(memories):
                prefetch(memories, i + _ROWS_AHEAD, c)
                prefetch(out, i + _ROWS_AHEAD, c)
                store(new, gates, i, 2 * width + c)
                store(memory, memories, i, c)
    return out


@kernel
def gate_gradients(gates: Floats, memories: Floats, states: Floats, gradient: Floats) -> Floats:
    """Return the states' gradient, and overwrite what `gate` left with the gradients of the inputs'
    product and of the memories.
    """
    nodes, width = states.shape
    to_states, one = matrix(nodes, width), splat(1.0)
    for i in range(nodes):
        for c in range(0, width, LANES):
            for first in range(0, 3 * width, width):
                prefetch(gates, i + _ROWS_AHEAD, first + c)
            prefetch(memories, i + _ROWS_AHEAD, c)
            prefetch(states, i + _ROWS_AHEAD, c)
            reset, keep = load(gates, i, c), load(gates, i, width + c)
            new, slope = load(gates, i, 2 * width + c), load(gradient, i, c)
            to_new = slope * (one - keep) * (one - new * new)
            to_keep = slope * (load(states, i, c) - new) * keep * (one - keep)
            store(to_new * load(memories, i, c) * reset * (one - reset), gates, i, c, width)
            store(to_keep, gates, i, width + c, 2 * width)
            store(to_new, gates, i, 2 * width + c)
            store(to_new * reset, memories, i, c)
            store(slope * keep, to_states, i, c)
    return to_states


@kernel
def row_dots(a: Floats, vectors: Floats) -> Floats:
    """vectors @ aᵀ."""
    out = matrix(len(vectors), len(a))
    for i in range(len(a)):
        for v in range(len(vectors)):
            sums = splat(0.0)
            for c in range(0, a.shape[1], LANES):
                sums += load(a, i, c) * load(vectors, v, c)
            out[v, i] = total(sums)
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
