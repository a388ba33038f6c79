"""`gnnx.core.kernels.products` with factors rounded to bfloat16, and sums in float32.

AVX-512's `vdpbf16ps` multiplies two pairs in each lane, so it does twice the work of a float32
instruction. A pair is held in the bits of one float32. Element k of the summed axis is paired with
element k + half, which takes no shuffle. Call these kernels only where `SUPPORTED`.
"""

from typing import Any

import numpy as np
from llvmlite import binding, ir

from gnnx.core.arrays import Floats
from gnnx.core.kernels.products import Tiles, add_rows, fetch_next, store_rows
from gnnx.core.kernels.simd import (
    FEATURES,
    LANES,
    VECTOR_TYPE,
    Call,
    broadcast,
    inlined,
    kernel,
    load,
    lowered,
    lowest_bit,
    matrix,
    splat,
    store,
)
from gnnx.core.kernels.sparse import WORD, columns_in_use

SUPPORTED = "+avx512bf16" in FEATURES
_ROWS_IN_CACHE = 128

binding.initialize_native_asmparser()


def _integers(values: Any) -> Any:
    return ir.VectorType(ir.IntType(32), len(values))(list(values))


@lowered(VECTOR_TYPE)
def _pair(call: Call) -> Any:
    """`_pair(a, b)`: the upper 16 bits of both, rounded to the nearest."""
    build, half = call.build, _integers([0x8000] * LANES)
    a, b = (build.add(build.bitcast(call.vector(i), half.type), half) for i in range(2))
    upper = build.and_(a, _integers([-0x10000] * LANES))
    lower = build.lshr(b, _integers([16] * LANES))
    return build.bitcast(build.or_(upper, lower), call.vector(0).type)


@lowered(VECTOR_TYPE)
def _add_pairs(call: Call) -> Any:
    """`_add_pairs(sums, a, b)`: adds each lane's dot product of two pairs."""
    # Assembly, because the types of LLVM's intrinsic differ between the versions that Numba uses.
    build, register = call.build, ir.VectorType(ir.FloatType(), 16)
    kind, vectors = ir.FunctionType(register, [register] * 3), list(map(call.vector, range(3)))
    halves = []
    for first in (0, 16):
        lanes = _integers(range(first, first + 16))
        operands = [build.shuffle_vector(vector, vector, lanes) for vector in vectors]
        halves.append(build.asm(kind, "vdpbf16ps $3, $2, $0", "=v,0,v,v", operands, False))
    return build.shuffle_vector(*halves, _integers(range(LANES)))


@inlined
def _plus(sums: Any, a: Floats, i: int, k: int, row: Any) -> Any:
    """sums + a[i : i + 8, k] ⊗ row. The rows of a must all exist."""
    return (
        _add_pairs(sums[0], row, broadcast(a, i, k)),
        _add_pairs(sums[1], row, broadcast(a, i + 1, k)),
        _add_pairs(sums[2], row, broadcast(a, i + 2, k)),
        _add_pairs(sums[3], row, broadcast(a, i + 3, k)),
        _add_pairs(sums[4], row, broadcast(a, i + 4, k)),
        _add_pairs(sums[5], row, broadcast(a, i + 5, k)),
        _add_pairs(sums[6], row, broadcast(a, i + 6, k)),
        _add_pairs(sums[7], row, broadcast(a, i + 7, k)),
    )


@inlined
def _eight(start: Any) -> Any:
    return start, start, start, start, start, start, start, start


@inlined
def _pair_columns(a: Floats, i: int, tile: Floats) -> None:
    for r in range(8):
        row, half = min(i + r, len(a) - 1), tile.shape[1]
        for k in range(0, half, LANES):
            store(_pair(load(a, row, k), load(a, row, k + half)), tile, r, k)


@kernel
def paired_rows(a: Floats, centre: Floats | None = None) -> Floats:
    """Half as many rows. They are padded, so that a column does not crowd into few cache sets."""
    half = (len(a) + 1) // 2
    out = matrix(half, (a.shape[1] + 31) // 32 * 32 + 16)
    for i in range(half):
        for j in range(0, a.shape[1], LANES):
            less = splat(0) if centre is None else load(centre, j)
            partner = load(a, i + half, j) - less if i + half < len(a) else splat(0)
            store(_pair(load(a, i, j) - less, partner), out, i, j)
    return out


@kernel
def product(a: Floats, paired: Floats, bias: Floats, floor: float) -> Floats:
    """max(a @ b + bias, floor), given `paired_rows(b)`. The bias sets the result's width."""
    out = matrix(len(a), len(bias))
    write_product(a, paired, bias, floor, out, None)
    return out


@kernel
def write_product(
    a: Floats, paired: Floats, bias: Floats, floor: float, out: Floats, tiles: Tiles | None
) -> None:
    tile = matrix(8, len(paired))
    for i in range(0, len(a), 8):
        _pair_columns(a, i, tile)
        for j in range(0, out.shape[1], LANES):
            if tiles is not None:
                fetch_next(tiles, i, j, 8)
            sums = _eight(load(bias, j))
            for k in range(len(paired)):
                sums = _plus(sums, tile, 0, k, load(paired, k, j))
            store_rows(sums, floor, out, i, j)


@kernel
def write_sparse_product(a: Floats, paired: Floats, bias: Floats, out: Floats) -> None:
    """a @ b + bias, without the pairs of columns that are zero in eight rows. See `sparse`."""
    tile, in_use = matrix(8, len(paired)), np.empty(-(len(paired) // -WORD), np.int64)
    for i in range(0, len(a), 8):
        _pair_columns(a, i, tile)
        for word in range(len(in_use)):
            in_use[word] = columns_in_use(tile, 0, 8, word * WORD)
        for j in range(0, out.shape[1], LANES):
            sums = _eight(load(bias, j))
            for word, used in enumerate(in_use):
                while used:
                    k = word * WORD + lowest_bit(used)
                    used &= used - 1
                    sums = _plus(sums, tile, 0, k, load(paired, k, j))
            store_rows(sums, -np.inf, out, i, j)


@kernel
def add_transposed_product(a: Floats, b: Floats, out: Floats) -> None:
    """out += aᵀ @ b."""
    for first in range(0, len(a), _ROWS_IN_CACHE):
        rows = slice(first, first + _ROWS_IN_CACHE)
        add_centred_product(a[rows], b[rows], out[0, :0], out, (b[rows],))


@kernel
def add_centred_product(a: Floats, b: Floats, centre: Floats, out: Floats, tiles: Tiles) -> None:
    columns, rows = paired_rows(a).T, paired_rows(b, centre)
    each = -(len(b) // -((len(out) + 7) // 8))
    for i in range(0, len(out), 8):
        for j in range(0, b.shape[1], LANES):
            fetch_next(tiles, i // 8 * each, j, each)
            sums = _eight(splat(0))
            for k in range(len(rows)):
                sums = _plus(sums, columns, i, k, load(rows, k, j))
            add_rows(sums, out, i, j)
