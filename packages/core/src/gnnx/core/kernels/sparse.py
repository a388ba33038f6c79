"""`gnnx.core.kernels.products` for a left factor that has been through a ReLU.

Such a factor is half zeros, and neighbouring rows have them in much the same columns. These
products take a few rows at a time, and skip the columns that are zero in all of them. For finite
factors, that changes no result.
"""

from gnnx.core.arrays import Floats
from gnnx.core.kernels.products import Tiles, fetch_next, store_rows
from gnnx.core.kernels.simd import (
    LANES,
    Vector,
    borrowing,
    broadcast,
    inlined,
    load,
    lowest_bit,
    nonzero_lanes,
    splat,
    store,
)

Strip = tuple[Vector, Vector]

STRIP = 2 * LANES
WORD = 64
_ROWS_IN_CACHE = 72


@inlined
def columns_in_use(a: Floats, i: int, rows: int, first: int) -> int:
    """A bit for each of `WORD` columns from the first, clear if it is zero in the rows from i."""
    used = 0
    for k in range(0, WORD, LANES):
        for r in range(rows):
            used |= nonzero_lanes(load(a, min(i + r, len(a) - 1), first + k)) << k
    return used


@inlined
def plus(sums: Strip, strip: Strip, weight: Vector) -> Strip:
    return sums[0] + strip[0] * weight, sums[1] + strip[1] * weight


@borrowing
def suits(b: Floats) -> bool:
    """The functions below take only whole strips, so that their loops need not test for an end."""
    return bool(b.shape[1] % STRIP == 0)


@borrowing
def write_product(
    a: Floats, b: Floats, bias: Floats, floor: float, out: Floats, tiles: Tiles | None
) -> None:
    """Two rows at a time, whose sums fit the registers of AVX2."""
    for block in range(0, len(a), _ROWS_IN_CACHE):
        for j in range(0, b.shape[1], STRIP):
            for i in range(block, min(block + _ROWS_IN_CACHE, len(a)), 2):
                if tiles is not None:
                    _fetch_next(tiles, i, j, 2)
                s0, s1 = _two_rows(a, b, i, j, (load(bias, j), load(bias, j + LANES)))
                store_rows((s0[0], s1[0]), floor, out, i, j)
                store_rows((s0[1], s1[1]), floor, out, i, j + LANES)


@borrowing
def add_centred_product(a: Floats, b: Floats, centre: Floats, out: Floats, tiles: Tiles) -> None:
    """Three rows at a time, since fewer would wait for their stores."""
    for j in range(0, b.shape[1], STRIP):
        for i in range(0, len(a), 3):
            _fetch_next(tiles, i, j, 3)
            i1, i2 = min(i + 1, len(a) - 1), min(i + 2, len(a) - 1)
            b0, b1 = _centred(b, centre, i, j), _centred(b, centre, i + 1, j)
            b2 = _centred(b, centre, i + 2, j)
            for first in range(0, len(out), WORD):
                used = columns_in_use(a, i, 3, first)
                while used:
                    k = first + lowest_bit(used)
                    used &= used - 1
                    sums = plus(_strip(out, k, j), b0, broadcast(a, i, k))
                    sums = plus(sums, b1, broadcast(a, i1, k))
                    low, high = plus(sums, b2, broadcast(a, i2, k))
                    store(low, out, k, j, j + LANES)
                    store(high, out, k, j + LANES, j + STRIP)


@inlined
def _two_rows(a: Floats, b: Floats, i: int, j: int, start: Strip) -> tuple[Strip, Strip]:
    """start + a[i : i + 2] @ b[:, j : j + STRIP]."""
    s0, s1, i1 = start, start, min(i + 1, len(a) - 1)
    for first in range(0, len(b), WORD):
        used = columns_in_use(a, i, 2, first)
        while used:
            k = first + lowest_bit(used)
            used &= used - 1
            strip = _strip(b, k, j)
            s0, s1 = plus(s0, strip, broadcast(a, i, k)), plus(s1, strip, broadcast(a, i1, k))
    return s0, s1


@inlined
def _strip(a: Floats, i: int, j: int) -> Strip:
    return load(a, i, j, j + LANES), load(a, i, j + LANES, j + STRIP)


@inlined
def _centred(b: Floats, centre: Floats, i: int, j: int) -> Strip:
    """Zeros past the last row."""
    if i >= len(b):
        return splat(0), splat(0)
    low, high = _strip(b, i, j)
    return low - load(centre, j), high - load(centre, j + LANES)


@inlined
def _fetch_next(tiles: Tiles, i: int, j: int, rows: int) -> None:
    fetch_next(tiles, i, j, rows)
    fetch_next(tiles, i, j + LANES, rows)
