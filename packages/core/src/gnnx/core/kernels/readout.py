"""Each graph's sum or mean of rows that have yet to go through a BatchNorm.

Graph g holds `counts[m]` nodes of the row `members[m]`, for m in `offsets[g]:offsets[g + 1]`.
See `tiles` for the other arguments.
"""

import numpy as np

from gnnx.core.arrays import Floats, Ints
from gnnx.core.kernels.rows import zeros
from gnnx.core.kernels.simd import LANES, broadcast, kernel, load, splat, store


@kernel
def forward(
    active: Floats, affine: Floats, offsets: Ints, members: Ints, counts: Floats, mean: bool
) -> tuple[Floats, Floats]:
    """Also return each graph's mean distance from the BatchNorm's mean, for `backward`."""
    out, distances = (
        zeros(len(offsets) - 1, active.shape[1]),
        zeros(len(offsets) - 1, active.shape[1]),
    )
    for g in range(len(out)):
        span = range(np.uint64(offsets[g]), np.uint64(offsets[g + 1]))
        nodes = _nodes(counts, offsets, g)
        for j in range(0, active.shape[1] if nodes else 0, LANES):
            # Measured from the first row, so that the mean of equal rows is exact.
            anchor, rest = load(active, members[span.start], j), splat(0)
            for m in span:
                rest += (load(active, members[m], j) - anchor) * broadcast(counts, m)
            anchor, gain = anchor - load(affine, 0, j), load(affine, 1, j)
            state = anchor * gain + load(affine, 2, j)
            store(state + rest * gain / nodes if mean else state * nodes + rest * gain, out, g, j)
            store(anchor + rest / nodes, distances, g, j)
    return out, distances


@kernel
def backward(
    grad: Floats,
    distances: Floats,
    offsets: Ints,
    members: Ints,
    counts: Floats,
    mean: bool,
    d_states: Floats,
    sums: Floats,
) -> None:
    """Add to the gradient of the normalised rows, and to the first part's sums."""
    for g in range(len(grad)):
        nodes = _nodes(counts, offsets, g)
        for j in range(0, grad.shape[1] if nodes else 0, LANES):
            each = load(grad, g, j) / (nodes if mean else 1)
            for m in range(np.uint64(offsets[g]), np.uint64(offsets[g + 1])):
                change = each * broadcast(counts, m)
                store(load(d_states, members[m], j) + change, d_states, members[m], j)
            store(load(sums, 0, 0, j) + each * nodes, sums, 0, 0, j)
            store(load(sums, 0, 1, j) + each * nodes * load(distances, g, j), sums, 0, 1, j)


@kernel
def _nodes(counts: Floats, offsets: Ints, g: int) -> int:
    nodes = 0
    for m in range(np.uint64(offsets[g]), np.uint64(offsets[g + 1])):
        nodes += int(counts[m])
    return nodes
