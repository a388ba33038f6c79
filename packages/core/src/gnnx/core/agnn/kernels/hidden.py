"""Reductions of the message MLP's hidden layer, which is computed on the fly and never stored.

On the edge from j to i, of kind k, that layer is z = ReLU(centre[i] + source[j] + kind[k]).
`parts` holds those three matrices, and `edges` the offsets, the sources and the kinds.
"""

import numpy as np

from gnnx.core.arrays import Floats, Ints
from gnnx.core.kernels.rows import zeros
from gnnx.core.kernels.simd import (
    LANES,
    Vector,
    broadcast,
    if_greater,
    inlined,
    kernel,
    load,
    matrix,
    maximum,
    prefetch,
    splat,
    store,
    total,
)
from gnnx.core.kernels.sparse import STRIP, plus

Parts = tuple[Floats, ...]
EdgeArrays = tuple[Ints, Ints, Ints]

ALL_NODES = np.zeros(0, np.int64)
_EDGES_AHEAD = 16
ROWS_AHEAD = 32
_FLOATS_IN_CACHE = 2**21


@inlined
def add_to(vector: Vector, array: Floats, i: int, j: int) -> None:
    store(load(array, i, j) + vector, array, i, j)


@inlined
def fetch_ahead(source: Floats, sources: Ints, first: int, last: int) -> None:
    """Ask for the rows of later edges, if there are too many rows for the cache."""
    if source.size > _FLOATS_IN_CACHE:
        for e in range(first + _EDGES_AHEAD, min(last + _EDGES_AHEAD, len(sources))):
            for c in range(0, source.shape[1], LANES):
                prefetch(source, sources[e], c)


@inlined
def fetch_rows(parts: Parts, i: int, c: int) -> None:
    """On the way back the parts have left the cache. A small framework's rows lie together."""
    prefetch(parts[0], i + ROWS_AHEAD, c)
    prefetch(parts[1], i + ROWS_AHEAD, c)


@inlined
def _next_heads(h: int, heads: int) -> tuple[int, int, int]:
    """Four heads share each z. Where there are fewer, the last stands in for the others."""
    return min(h + 1, heads - 1), min(h + 2, heads - 1), min(h + 3, heads - 1)


@kernel
def weighted_sums(
    parts: Parts, edges: EdgeArrays, weights: Floats, chosen: Ints, pooled: bool
) -> tuple[Floats, Floats]:
    """Σ weight × z as `[heads, nodes, width]`, and Σ weight as `[heads, nodes]`.

    Only the chosen nodes have rows, here and in `add_part_gradients`. `ALL_NODES` is empty.
    Pooled, the first is added up over the nodes: `[heads, 1, width]`.
    """
    (centre, source, kind), (offsets, sources, kinds) = parts, edges
    nodes, width, heads = len(chosen) or len(centre), centre.shape[1], weights.shape[1]
    sums = zeros(heads, width) if pooled else matrix(heads * nodes, width)
    totals = matrix(heads, nodes)
    for row in range(nodes):
        i = chosen[row] if len(chosen) else row
        fetch_ahead(source, sources, offsets[i], offsets[i + 1])
        own = range(np.uint64(offsets[i]), np.uint64(offsets[i + 1]))
        for h in range(0, heads, 4):
            h1, h2, h3 = _next_heads(h, heads)
            for c in range(0, width, STRIP):
                d = c + LANES
                left, right = load(centre, i, c), load(centre, i, d)
                s0 = s1 = s2 = s3 = splat(0.0), splat(0.0)
                for e in own:
                    j, k = sources[e], kinds[e]
                    low = maximum(left + load(source, j, c) + load(kind, k, c), 0.0)
                    high = maximum(right + load(source, j, d) + load(kind, k, d), 0.0)
                    s0 = plus(s0, (low, high), broadcast(weights, e, h))
                    if heads > 1:
                        s1 = plus(s1, (low, high), broadcast(weights, e, h1))
                        s2 = plus(s2, (low, high), broadcast(weights, e, h2))
                        s3 = plus(s3, (low, high), broadcast(weights, e, h3))
                for n in range(min(4, heads - h)):
                    low, high = (s0, s1, s2, s3)[n]
                    if pooled:
                        add_to(low, sums, h + n, c)
                        add_to(high, sums, h + n, d)
                    else:
                        store(low, sums, (h + n) * nodes + row, c)
                        store(high, sums, (h + n) * nodes + row, d)
        for h in range(heads):
            weight_total = np.float32(0)
            for e in own:
                weight_total += weights[e, h]
            totals[h, row] = weight_total
    return sums.reshape(heads, 1 if pooled else nodes, width), totals


@kernel
def dots(parts: Parts, edges: EdgeArrays, vectors: Floats, shifts: Floats) -> Floats:
    """`[edges, heads]`: z · vectors[head, centre] + shifts[head, centre].

    Here and below, vectors of `[heads, 1, width]` serve all centres.
    """
    (centre, source, kind), (offsets, sources, kinds) = parts, edges
    out = matrix(len(sources), len(vectors))
    for i in range(len(centre)):
        row = min(i, vectors.shape[1] - 1)
        fetch_ahead(source, sources, offsets[i], offsets[i + 1])
        for c in range(0, centre.shape[1], LANES):
            fetch_rows(parts, i, c)
        for e in range(np.uint64(offsets[i]), np.uint64(offsets[i + 1])):
            j, k = sources[e], kinds[e]
            for h in range(0, len(vectors), 4):
                h1, h2, h3 = _next_heads(h, len(vectors))
                s0 = s1 = s2 = s3 = splat(0.0)
                for c in range(0, centre.shape[1], LANES):
                    z = maximum(load(centre, i, c) + load(source, j, c) + load(kind, k, c), 0.0)
                    s0 += z * load(vectors, h, row, c)
                    s1 += z * load(vectors, h1, row, c)
                    s2 += z * load(vectors, h2, row, c)
                    s3 += z * load(vectors, h3, row, c)
                out[e, h], out[e, h1] = total(s0) + shifts[h, i], total(s1) + shifts[h1, i]
                out[e, h2], out[e, h3] = total(s2) + shifts[h2, i], total(s3) + shifts[h3, i]
    return out


@kernel
def zeros_like(parts: Parts) -> Parts:
    return zeros(*parts[0].shape), zeros(*parts[1].shape), zeros(*parts[2].shape)


@kernel
def add_part_gradients(
    parts: Parts, edges: EdgeArrays, weights: Floats, chosen: Ints, vectors: Floats, to_parts: Parts
) -> None:
    """Pass on a gradient of z that is Σ weights[edge, head] × vectors[head, centre]."""
    (centre, source, kind), (offsets, sources, kinds) = parts, edges
    to_centre, to_source, to_kind = to_parts
    for n in range(len(chosen) or len(centre)):
        i = chosen[n] if len(chosen) else n
        row = min(n, vectors.shape[1] - 1)
        if offsets[i] == offsets[i + 1]:
            continue
        for h in range(0, len(vectors), 4):
            h1, h2, h3 = _next_heads(h, len(vectors))
            for c in range(0, centre.shape[1], LANES):
                fetch_rows(parts, i, c)
                own, gathered, v0 = load(centre, i, c), splat(0.0), load(vectors, h, row, c)
                v1 = load(vectors, h1, row, c) if h1 > h else splat(0.0)
                v2 = load(vectors, h2, row, c) if h2 > h1 else splat(0.0)
                v3 = load(vectors, h3, row, c) if h3 > h2 else splat(0.0)
                for e in range(np.uint64(offsets[i]), np.uint64(offsets[i + 1])):
                    j, k, slope = sources[e], kinds[e], v0 * broadcast(weights, e, h)
                    if len(vectors) > 1:
                        slope += v1 * broadcast(weights, e, h1)
                        slope += v2 * broadcast(weights, e, h2) + v3 * broadcast(weights, e, h3)
                    slope = if_greater(own + load(source, j, c) + load(kind, k, c), 0.0, slope, 0.0)
                    gathered += slope
                    add_to(slope, to_source, j, c)
                    add_to(slope, to_kind, k, c)
                add_to(gathered, to_centre, i, c)
