"""BatchNorm, where row i stands for `counts[i]` equal rows.

A tally is `[3, width]`: the mean, the summed squares of the distances from it, and the population.
Moments are `[2, width]`: the mean and the variance.
"""

from gnnx.core.arrays import Floats
from gnnx.core.kernels.rows import zeros
from gnnx.core.kernels.simd import (
    LANES,
    borrowing,
    broadcast,
    kernel,
    load,
    matrix,
    maximum,
    splat,
    sqrt,
    store,
    total,
)

MOMENTUM = 0.1
EPS = 1e-5
READOUT_EPS = 1.0
"""The count of a rare label has next to no variance, and must not be magnified."""


@borrowing
def add_to_tally(x: Floats, counts: Floats, tally: Floats) -> None:
    """Distances are measured from near the new mean, so that their squares do not cancel."""
    before, added = tally[2, 0], splat(0)
    for i in range(0, len(counts), LANES):
        added += load(counts, i)
    population = before + total(added)
    for j in range(0, x.shape[1] if population else 0, LANES):
        # From the first row, the mean of equal rows is exact.
        mean = old = load(tally, 0, j) if before else load(x, 0, j)
        if population > 2 * before:
            drift = splat(0)
            for i in range(len(x)):
                drift += (load(x, i, j) - old) * broadcast(counts, i)
            mean = old + drift / population
        drift = (old - mean) * before
        squares = drift * (old - mean)
        for i in range(len(x)):
            distance = load(x, i, j) - mean
            weighted = distance * broadcast(counts, i)
            drift += weighted
            squares += weighted * distance
        move = drift / population
        store(mean + move, tally, 0, j)
        store(load(tally, 1, j) + maximum(squares - drift * move, 0.0), tally, 1, j)
        store(population, tally, 2, j)


@kernel
def moments_of(tallies: Floats) -> tuple[Floats, float]:
    """Those of all the rows in `[parts, 3, width]`, and their population."""
    whole = zeros(3, tallies.shape[2])
    add_to_tally(tallies[:, 0].copy(), tallies[:, 2, 0].copy(), whole)
    population = max(1.0, whole[2, 0])
    for j in range(0, whole.shape[1], LANES):
        squares = load(whole, 1, j)
        for part in range(len(tallies)):
            squares += load(tallies, part, 1, j)
        store(squares / population, whole, 1, j)
    return whole[:2], population


@kernel
def remember(moments: Floats, population: float, running: Floats) -> None:
    momentum, unbias = MOMENTUM * (population > 1), population / max(1.0, population - 1)
    for j in range(0, moments.shape[1], LANES):
        mean, variance = load(running, 0, j), load(running, 1, j)
        store(mean + (load(moments, 0, j) - mean) * momentum, running, 0, j)
        store(variance + (load(moments, 1, j) * unbias - variance) * momentum, running, 1, j)


@kernel
def normalise(x: Floats, counts: Floats, running: Floats, training: bool) -> tuple[Floats, Floats]:
    """The readouts' BatchNorm, without weights. Also return the moments."""
    moments, out = running, matrix(*x.shape)
    if training:
        tally = zeros(3, x.shape[1])
        add_to_tally(x, counts, tally)
        moments, population = moments_of(tally.reshape(1, *tally.shape))
        remember(moments, population, running)
    for j in range(0, x.shape[1], LANES):
        mean, inverse = load(moments, 0, j), splat(1) / sqrt(load(moments, 1, j) + READOUT_EPS)
        for i in range(len(x)):
            store((load(x, i, j) - mean) * inverse, out, i, j)
    return out, moments


@kernel
def normalise_backward(
    grad: Floats, out: Floats, counts: Floats, moments: Floats, d_x: Floats
) -> None:
    population = max(1.0, counts.sum())
    for j in range(0, out.shape[1], LANES):
        level, tilt = splat(0), splat(0)
        inverse = splat(1) / sqrt(load(moments, 1, j) + READOUT_EPS)
        for i in range(len(out)):
            level += load(grad, i, j)
            tilt += load(grad, i, j) * load(out, i, j)
        for i in range(len(out)):
            through_moments = (level + load(out, i, j) * tilt) * broadcast(counts, i) / population
            store(load(d_x, i, j) + (load(grad, i, j) - through_moments) * inverse, d_x, i, j)
