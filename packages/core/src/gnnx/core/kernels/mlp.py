"""Two stages of Linear, ReLU and BatchNorm, in three passes over the rows each way.

A BatchNorm needs all rows before it can normalise any, so each ends a pass. Within a pass, a tile
of rows goes through every operation while it is in the cache. The rows are cut into parts that
threads may share: see `gnnx.core.threads.in_passes`.
"""

from gnnx.core.arrays import Floats
from gnnx.core.kernels import bfloat16, products, tiles
from gnnx.core.kernels.norm import EPS, moments_of, remember
from gnnx.core.kernels.rows import zeros
from gnnx.core.kernels.simd import LANES, kernel, load, matrix, splat, sqrt, store
from gnnx.core.kernels.tiles import Bf16

Stage = tuple[Floats, ...]
WEIGHT, BIAS, SCALE, SHIFT, RUNNING = range(5)
Gradients = tuple[Floats, tuple[Floats, Floats], Floats]
"""Of x; for each part, of both weights; and for each stage and part, the sums of `tiles`."""

PASSES = 3
_FLOATS_IN_A_PART = 2**16
_MOST_PARTS = 64


@kernel
def room_for(rows: int, width: int) -> tuple[Floats, Floats]:
    """Both ReLUs' results and then the MLP's, and a tally for each stage and part.

    The size alone sets the parts, so that the number of threads changes no result.
    """
    parts = 1
    while parts < _MOST_PARTS and rows * width > parts * _FLOATS_IN_A_PART:
        parts *= 2
    states, tallies = matrix(3 * rows, width), zeros(2 * parts * 3, width)
    return states.reshape(3, rows, width), tallies.reshape(2, parts, 3, width)


@kernel
def forward(
    first: int,
    last: int,
    x: Floats,
    stages: tuple[Stage, Stage],
    counts: Floats,
    states: Floats,
    tallies: Floats,
    bf16: Bf16,
    training: bool,
) -> None:
    parts, room = tallies.shape[1], matrix(tiles.ROWS, states.shape[2])
    absent = room[:0]
    for task in range(first, last):
        done, part = divmod(task, parts)
        rows = slice(len(x) * part // parts, len(x) * (part + 1) // parts)
        inputs, affine = x[rows], absent
        if done:
            moments = running = stages[done - 1][RUNNING]
            if training:
                moments, population = moments_of(tallies[done - 1])
                if not part:
                    remember(moments, population, running)
            inputs, affine = states[done - 1, rows], _affine(moments, stages[done - 1])
        if done == 2:
            tiles.normalise(inputs, affine, states[2, rows])
            continue
        factor = _prepared(products.transposed(stages[done][WEIGHT]), bf16)
        bias, tally = stages[done][BIAS], tallies[done, part] if training else absent
        tiles.forward(
            inputs, affine, factor, bias, counts[rows], states[done, rows], tally, room, bf16
        )


@kernel
def room_for_gradients(x: Floats, tallies: Floats) -> Gradients:
    (parts, _, width), inputs = tallies.shape[1:], x.shape[1]
    return (
        matrix(len(x), inputs),
        (
            zeros(parts * width, inputs).reshape(parts, width, inputs),
            zeros(parts * width, width).reshape(parts, width, width),
        ),
        zeros(2 * parts * 3, width).reshape(tallies.shape),
    )


@kernel
def backward(
    first: int,
    last: int,
    x: Floats,
    stages: tuple[Stage, Stage],
    counts: Floats,
    states: Floats,
    tallies: Floats,
    bf16: Bf16,
    grad: Floats,
    gradients: Gradients,
) -> None:
    """For training mode. The gradient between the stages takes the place of `grad`."""
    parts, room = tallies.shape[1], matrix(2 * tiles.ROWS, grad.shape[1])
    (earlier, population), (later, _) = moments_of(tallies[0]), moments_of(tallies[1])
    (d_x, d_weights, sums), absent = gradients, room[:0]
    for task in range(first, last):
        done, part = divmod(task, parts)
        rows, stage = slice(len(x) * part // parts, len(x) * (part + 1) // parts), 2 - done
        if not done:
            tiles.add_sums(grad[rows], states[1, rows], later[0], sums[1, part])
            continue
        inputs, affine, d_inputs = x[rows], absent, d_x[rows]
        if stage:
            inputs, affine, d_inputs = states[0, rows], _affine(earlier, stages[0]), grad[rows]
        terms = _terms(later if stage else earlier, stages[stage], sums[stage], population)
        to = d_inputs, d_weights[stage][part], sums[stage, part, 2], sums[0, part]
        outputs = grad[rows], states[stage, rows], counts[rows], terms
        tiles.backward(
            inputs, affine, _prepared(stages[stage][WEIGHT], bf16), outputs, to, room, bf16
        )


@kernel
def add_gradients(gradients: Gradients, tallies: Floats, to: tuple[Stage, Stage]) -> None:
    """Add up the parts."""
    for stage in range(2):
        d_weight, d_bias, d_scale, d_shift = to[stage]
        weights, sums = gradients[1][stage], gradients[2][stage]
        moments, _ = moments_of(tallies[stage])
        for part in range(len(sums)):
            flat, own = d_weight.reshape(-1), weights[part].reshape(-1)
            for j in range(0, len(flat), LANES):
                store(load(flat, j) + load(own, j), flat, j)
            for j in range(0, len(d_bias), LANES):
                spread = sqrt(load(moments, 1, j) + EPS)
                store(load(d_shift, j) + load(sums, part, 0, j), d_shift, j)
                store(load(d_scale, j) + load(sums, part, 1, j) / spread, d_scale, j)
                store(load(d_bias, j) + load(sums, part, 2, j), d_bias, j)


@kernel
def _prepared(factor: Floats, bf16: Bf16) -> Floats:
    if bf16 is None:
        return factor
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
