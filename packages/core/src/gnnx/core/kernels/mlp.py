"""Two stages of Linear, ReLU and BatchNorm, in one pass over the rows for each.

A BatchNorm needs all rows before it can normalise any, so it is left to whatever reads them next.
Within a pass, a tile of rows goes through every operation while it is in the cache. The rows are
cut into parts that threads may share: see `gnnx.core.threads.in_passes`. The terms are
those of `tiles`.
"""

import numpy as np

from gnnx.core.arrays import Floats
from gnnx.core.kernels import bfloat16, products, sparse, tiles
from gnnx.core.kernels.norm import EPS, moments_of, remember
from gnnx.core.kernels.rows import zeros
from gnnx.core.kernels.simd import (
    LANES,
    borrowing,
    if_greater,
    kernel,
    load,
    matrix,
    splat,
    sqrt,
    store,
)
from gnnx.core.kernels.tiles import Bf16

Stage = tuple[Floats, ...]
WEIGHT, BIAS, SCALE, SHIFT, RUNNING = range(5)

_FLOATS_IN_A_PART = 2**16
_MOST_PARTS = 64
_FAR = 4.0
"""How far a normalised column's mean may lie from the zeros."""


@kernel
def room_for(rows: int, width: int) -> tuple[Floats, Floats, Floats]:
    """For each stage and part a tally and sums, and then the second stage's affine.

    The size alone sets the parts, so that the number of threads changes no result.
    """
    parts = 1
    while parts < _MOST_PARTS and rows * width > parts * _FLOATS_IN_A_PART:
        parts *= 2
    both = zeros(4 * parts * 3, width).reshape(2, 2, parts, 3, width)
    return both[0], both[1], zeros(3, width)


@kernel
def forward(
    first: int,
    last: int,
    states: tuple[Floats, Floats, Floats],
    stages: tuple[Stage, Stage],
    counts: Floats,
    tallies: Floats,
    bf16: Bf16,
    training: bool,
    last_affine: Floats,
) -> None:
    """states: The input, and room for the result of each ReLU."""
    parts, room = tallies.shape[1], matrix(tiles.ROWS, last_affine.shape[1])
    absent = room[:0]
    for done in range(first // parts, (last - 1) // parts + 1):
        own, affine = _share(first, last, done, parts), absent
        if done:
            moments = running = stages[done - 1][RUNNING]
            if training:
                moments, population = moments_of(tallies[done - 1])
                if not own.start:
                    remember(moments, population, running)
            affine = _affine(moments, stages[done - 1])
        if done == 2:
            _add(affine, last_affine)
            break
        factor, bias = _prepared(stages[done][WEIGHT], True, bf16), stages[done][BIAS]
        affine, bias = _keeping_zeros(affine, factor, bias, bf16)
        for part in own:
            rows, tally = _rows(len(counts), part, parts), tallies[done, part, : 3 * training]
            x, out = states[done][rows], states[done + 1][rows]
            tiles.forward(x, affine, factor, bias, 0.0, counts[rows], out, tally, room, bf16)


@kernel
def backward(
    first: int,
    last: int,
    states: tuple[Floats, Floats, Floats],
    stages: tuple[Stage, Stage],
    counts: Floats,
    tallies: Floats,
    bf16: Bf16,
    grads: tuple[Floats, Floats],
    sums: Floats,
    spares: tuple[Floats, Floats],
    to: tuple[Stage, Stage],
) -> None:
    """For training mode. The second stage's sums must be complete.

    grads: Room for the input's gradient, and the result's, which is overwritten.
    spares: For each stage, zeros like its weights for each part but the first.
    """
    parts, room = tallies.shape[1], _room_for_backward(sums.shape[3])
    (earlier, population), (later, _) = moments_of(tallies[0]), moments_of(tallies[1])
    for done in range(first // parts, (last - 1) // parts + 1):
        own, stage = _share(first, last, done, parts), 1 - done
        if done == 2:
            _join(earlier, sums[0], spares[0], to[0])
            _join(later, sums[1], spares[1], to[1])
            break
        affine = _affine(earlier, stages[0])[: 3 * stage]
        terms = _terms(later if stage else earlier, stages[stage], sums[stage], population)
        weights = stages[stage][WEIGHT], _prepared(stages[stage][WEIGHT], False, bf16)
        for part in own:
            rows = _rows(len(counts), part, parts)
            d_weight = spares[stage][part - 1] if part else to[stage][WEIGHT]
            outputs = grads[1][rows], states[stage + 1][rows], counts[rows], terms
            into = grads[stage][rows], d_weight, sums[stage, part, 2], sums[0, part]
            tiles.backward(states[stage][rows], affine, weights, outputs, into, room, bf16)


@kernel
def project(
    first: int,
    last: int,
    active: Floats,
    affine: Floats,
    sums: Floats,
    weight: Floats,
    bf16: Bf16,
    out: Floats,
) -> None:
    """A BatchNorm that was left, and then a Linear without a bias, or nothing."""
    factor, room = _prepared(weight, True, bf16), matrix(tiles.ROWS, active.shape[1])
    none = affine[0, :0]
    affine, bias = _keeping_zeros(affine, factor, none, bf16)
    for part in _share(first, last, 0, len(sums)):
        rows = _rows(len(out), part, len(sums))
        x = active[rows]
        tiles.forward(x, affine, factor, bias, -np.inf, none, out[rows], room[:0], room, bf16)


@kernel
def project_backward(
    first: int,
    last: int,
    active: Floats,
    affine: Floats,
    sums: Floats,
    weight: Floats,
    bf16: Bf16,
    grads: tuple[Floats, Floats],
    spares: Floats,
    d_weight: Floats,
) -> None:
    """The arguments are like those of `backward`."""
    weights, parts = (weight, _prepared(weight, False, bf16)), len(sums)
    room, totals = _room_for_backward(active.shape[1]), zeros(parts, active.shape[1])
    for part in _share(first, last, 0, parts):
        rows = _rows(len(active), part, parts)
        outputs = grads[1][rows], active[rows], affine[0, :0], affine[:0]
        into = grads[0][rows], spares[part - 1] if part else d_weight, totals[part], sums[part]
        tiles.backward(active[rows], affine, weights, outputs, into, room, bf16)
    if last > parts:
        for spare in spares:
            _add(spare, d_weight)


@kernel
def _room_for_backward(width: int) -> tuple[Floats, Floats]:
    return matrix(tiles.ROWS, width), zeros(width, width)


@borrowing
def _share(first: int, last: int, done: int, parts: int) -> range:
    """The parts of one pass among the tasks from first to last."""
    return range(max(0, first - done * parts), min(parts, last - done * parts))


@borrowing
def _rows(rows: int, part: int, parts: int) -> slice:
    return slice(rows * part // parts, rows * (part + 1) // parts)


@borrowing
def _add(x: Floats, out: Floats) -> None:
    for i in range(len(x)):
        for j in range(0, x.shape[1], LANES):
            store(load(out, i, j) + load(x, i, j), out, i, j)


@kernel
def _join(moments: Floats, sums: Floats, spares: Floats, to: Stage) -> None:
    for spare in spares:
        _add(spare, to[WEIGHT])
    for j in range(0, moments.shape[1], LANES):
        spread = sqrt(load(moments, 1, j) + EPS)
        for part in range(len(sums)):
            store(load(to[SHIFT], j) + load(sums, part, 0, j), to[SHIFT], j)
            store(load(to[SCALE], j) + load(sums, part, 1, j) / spread, to[SCALE], j)
            store(load(to[BIAS], j) + load(sums, part, 2, j), to[BIAS], j)


@kernel
def _prepared(weight: Floats, transpose: bool, bf16: Bf16) -> Floats:
    factor = products.transposed(weight) if transpose else weight
    if bf16 is None:
        return sparse.padded(factor) if len(factor) > sparse.WORD else factor
    return bfloat16.paired_rows(factor)


@kernel
def _affine(moments: Floats, stage: Stage) -> Floats:
    affine = matrix(3, moments.shape[1])
    for j in range(0, moments.shape[1], LANES):
        store(load(moments, 0, j), affine, 0, j)
        store(load(stage[SCALE], j) / sqrt(load(moments, 1, j) + EPS), affine, 1, j)
        store(load(stage[SHIFT], j), affine, 2, j)
    return affine


@kernel
def _keeping_zeros(
    affine: Floats, factor: Floats, bias: Floats, bf16: Bf16
) -> tuple[Floats, Floats]:
    """An affine and a bias to the same effect, but the ReLU's zeros reach the product as zeros.

    A column far from zero is still centred. It has few zeros, and its terms would cancel.
    """
    if bf16 is not None or not len(affine) or not sparse.suits(len(factor), affine.shape[1]):
        return affine, bias
    kept, moved = zeros(3, affine.shape[1]), matrix(1, affine.shape[1])
    for j in range(0, affine.shape[1], LANES):
        mean, gain = load(affine, 0, j), load(affine, 1, j)
        distance = mean * gain
        centre = if_greater(distance * distance, _FAR**2, mean, 0.0)
        store(centre, kept, 0, j)
        store(gain, kept, 1, j)
        store((centre - mean) * gain + load(affine, 2, j), moved, 0, j)
    return kept, products.product(moved, factor, bias, -np.inf)[0]


@kernel
def _terms(moments: Floats, stage: Stage, sums: Floats, population: float) -> Floats:
    terms = matrix(4, moments.shape[1])
    for j in range(0, moments.shape[1], LANES):
        plain, weighted, variance = splat(0), splat(0), load(moments, 1, j) + EPS
        for part in range(len(sums)):
            plain += load(sums, part, 0, j)
            weighted += load(sums, part, 1, j)
        store(load(moments, 0, j), terms, 0, j)
        store(load(stage[SCALE], j) / sqrt(variance), terms, 1, j)
        store(plain / population, terms, 2, j)
        store(weighted / variance / population, terms, 3, j)
    return terms
