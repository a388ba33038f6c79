"""Matrix products for narrow matrices, where a BLAS call costs more than its arithmetic.

Equal rows give bit-equal results wherever they stand, which BLAS does not promise.
"""

from typing import Any

from gnnx.core.arrays import Floats
from gnnx.core.kernels.simd import (
    LANES,
    borrowing,
    broadcast,
    inlined,
    kernel,
    load,
    matrix,
    maximum,
    prefetch,
    splat,
    store,
)

Tiles = tuple[Floats, ...]
"""Runs of rows whose successors are wanted next. A product fetches them while it computes."""

_ROWS_IN_CACHE = 64


@inlined
def fetch_next(tiles: Tiles, i: int, j: int, rows: int) -> None:
    for tile in tiles:
        for row in range(rows):
            prefetch(tile, len(tile) + i + row, j)


@inlined
def _six_rows(a: Floats, b: Floats, i: int, j: int, span: range, centre: Any, start: Any) -> Any:
    """start + a[i : i + 6, span] @ (b[span, j : j + LANES] − centre), where None is zeros."""
    end = len(a) - 1
    i1, i2, i3 = min(i + 1, end), min(i + 2, end), min(i + 3, end)
    i4, i5 = min(i + 4, end), min(i + 5, end)
    s0 = s1 = s2 = s3 = s4 = s5 = start
    for k in span:
        row = load(b, k, j)
        if centre is not None:
            row -= centre
        s0 += row * broadcast(a, i, k)
        s1 += row * broadcast(a, i1, k)
        s2 += row * broadcast(a, i2, k)
        s3 += row * broadcast(a, i3, k)
        s4 += row * broadcast(a, i4, k)
        s5 += row * broadcast(a, i5, k)
    return s0, s1, s2, s3, s4, s5


@kernel
def product(a: Floats, b: Floats, bias: Floats, floor: float) -> Floats:
    """max(a @ b + bias, floor). An empty bias counts as zeros."""
    out = matrix(len(a), b.shape[1])
    write_product(a, b, bias, floor, out, None)
    return out


@borrowing
def write_product(
    a: Floats, b: Floats, bias: Floats, floor: float, out: Floats, tiles: Tiles | None
) -> None:
    for i in range(0, len(a), 6):
        for j in range(0, out.shape[1], LANES):
            if tiles is not None:
                fetch_next(tiles, i, j, 6)
            sums = _six_rows(a, b, i, j, range(len(b)), None, load(bias, j))
            store_rows(sums, floor, out, i, j)


@borrowing
def add_product(a: Floats, b: Floats, out: Floats) -> None:
    """out += a @ b."""
    for first in range(0, len(b), _ROWS_IN_CACHE):
        span = range(first, min(first + _ROWS_IN_CACHE, len(b)))
        for i in range(0, len(out), 6):
            for j in range(0, b.shape[1], LANES):
                add_rows(_six_rows(a, b, i, j, span, None, splat(0)), out, i, j)


@borrowing
def add_transposed_product(a: Floats, b: Floats, out: Floats) -> None:
    """out += aᵀ @ b."""
    add_product(a.T, b, out)


@borrowing
def add_centred_product(a: Floats, b: Floats, centre: Floats, out: Floats, tiles: Tiles) -> None:
    """out += aᵀ @ (b − centre), for one tile of rows. An empty centre counts as zeros."""
    each = -(len(b) // -((len(out) + 5) // 6))
    for i in range(0, len(out), 6):
        for j in range(0, b.shape[1], LANES):
            fetch_next(tiles, i // 6 * each, j, each)
            add_rows(_six_rows(a.T, b, i, j, range(len(b)), load(centre, j), splat(0)), out, i, j)


@inlined
def store_rows(sums: Any, floor: float, out: Floats, i: int, j: int) -> None:
    for r in range(len(sums)):
        if i + r < len(out):
            store(maximum(sums[r], floor), out, i + r, j)


@inlined
def add_rows(sums: Any, out: Floats, i: int, j: int) -> None:
    for r in range(len(sums)):
        if i + r < len(out):
            store(load(out, i + r, j) + sums[r], out, i + r, j)


@kernel
def transposed(a: Floats) -> Floats:
    out = matrix(a.shape[1], len(a))
    for i in range(len(a)):
        for j in range(a.shape[1]):
            out[j, i] = a[i, j]
    return out
