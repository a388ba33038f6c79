"""`gnnx.core.kernels.products` for a left factor that has been through a ReLU.

Such a factor is half zeros, and neighbouring rows have them in much the same columns. These
products take a few rows at a time, and skip the columns that are zero in all of them. For finite
factors, that changes no result.
"""

import numpy as np

from gnnx.core.arrays import Floats
from gnnx.core.kernels import products
from gnnx.core.kernels.products import Tiles, fetch_next, store_rows
from gnnx.core.kernels.rows import zeros
from gnnx.core.kernels.simd import (
    LANES,
    Vector,
    borrowing,
    broadcast,
    inlined,
    kernel,
    load,
    lowest_bit,
    nonzero_lanes,
    splat,
    store,
)

Strip = tuple[Vector, Vector]

STRIP = 2 * LANES
WORD = 64
_PAIRS_IN_CACHE = 36
_MOST_COLUMNS = 512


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
def suits(columns: int, width: int) -> bool:
    """Whether zeros are skipped, for a left factor of so many columns and a result of this width.

    Fewer columns do not repay the search, and with more a strip misses the cache. Whole strips
    spare the loops a test for their end.
    """
    return WORD <= columns <= _MOST_COLUMNS and width % STRIP == 0


@kernel
def padded(b: Floats) -> Floats:
    """A right factor with an odd number of strips, so that each spreads over all cache sets."""
    strips = (b.shape[1] + STRIP - 1) // STRIP
    out = zeros(len(b), (strips | 1) * STRIP)
    for i in range(len(b)):
        for j in range(0, b.shape[1], LANES):
            store(load(b, i, j), out, i, j)
    return out


@kernel
def write_product(
    a: Floats, b: Floats, bias: Floats, floor: float, out: Floats, tiles: Tiles | None
) -> None:
    """Two rows at a time, whose sums fit the registers of AVX2. b may be `padded`."""
    if not suits(len(b), out.shape[1]):
        products.write_product(a, b, bias, floor, out, tiles)
        return
    in_use = np.empty((_PAIRS_IN_CACHE, (len(b) + WORD - 1) // WORD), np.int64)
    for block in range(0, len(a), 2 * _PAIRS_IN_CACHE):
        pairs = range(block, min(block + 2 * _PAIRS_IN_CACHE, len(a)), 2)
        for pair, i in enumerate(pairs):
            for word in range(in_use.shape[1]):
                in_use[pair, word] = columns_in_use(a, i, 2, word * WORD)
        for j in range(0, out.shape[1], STRIP):
            for pair, i in enumerate(pairs):
                if tiles is not None:
                    _fetch_next(tiles, i, j, 2)
                s0 = s1 = load(bias, j), load(bias, j + LANES)
                i1 = min(i + 1, len(a) - 1)
                for word in range(in_use.shape[1]):
                    used = in_use[pair, word]
                    while used:
                        k = word * WORD + lowest_bit(used)
                        used &= used - 1
                        strip = _strip(b, k, j)
                        s0 = plus(s0, strip, broadcast(a, i, k))
                        s1 = plus(s1, strip, broadcast(a, i1, k))
                store_rows((s0[0], s1[0]), floor, out, i, j)
                store_rows((s0[1], s1[1]), floor, out, i, j + LANES)


@borrowing
def add_centred_product(a: Floats, b: Floats, centre: Floats, out: Floats, tiles: Tiles) -> None:
    """Three rows at a time, since fewer would wait for their stores. `out` is as wide as b."""
    if not suits(len(out), b.shape[1]):
        products.add_centred_product(a, b, centre, out, tiles)
        return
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
