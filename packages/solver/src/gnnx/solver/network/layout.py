"""A framework's neighbourhoods as rectangles, over which NumPy takes maxima quickly."""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from gnnx.argumentation import Framework
from gnnx.argumentation.clock import time_left
from gnnx.core.arrays import Floats, Ints, offsets_of
from gnnx.solver.network.weights import KINDS

ROWS = 768
"""Arguments times samples in a block, whose work then stays in the cache."""

GATHERED = 4096
"""Messages in a rectangle, for the same reason."""

_HEIGHTS = np.unique(np.ceil(1.4 ** np.arange(64)).astype(np.int64))


class Rectangle(NamedTuple):
    """slots: `[columns]`, each `KINDS * argument + kind`, with arguments counted within the block.

    sources: `[height, columns]`, each slot's messages. A short column repeats its last one.
    """

    slots: Ints
    sources: Ints


class Block(NamedTuple):
    arguments: slice
    rectangles: list[Rectangle]


@dataclass(frozen=True, eq=False)
class Layout:
    """together: The samples that are run side by side.

    facts: `[arguments, FACTS]`, whether it has a neighbour of each kind, and attacks itself.
    component: `[arguments]`, numbered from zero and in rising order.
    """

    together: int
    blocks: list[Block]
    facts: Floats
    component: Ints


def layout_of(framework: Framework, component: Ints, together: int, deadline: float) -> Layout:
    loops = framework.attacks[:, 0] == framework.attacks[:, 1]
    counts, sources = _slots(framework.size, framework.attacks[~loops], deadline)
    facts = np.zeros((framework.size, KINDS + 1), np.float32)
    facts[:, :KINDS] = counts.reshape(-1, KINDS) > 0
    facts[framework.attacks[loops, 0], KINDS] = 1
    starts, blocks = offsets_of(counts), []
    cuts = [*range(0, framework.size, max(ROWS // together, 1)), framework.size]
    for first, last in pairwise(cuts):
        time_left(deadline)
        own = slice(KINDS * first, KINDS * last)
        rectangles = _rectangles(starts[own], counts[own], sources, GATHERED // together)
        blocks.append(Block(slice(first, last), rectangles))
    return Layout(together, blocks, facts, component)


def _slots(size: int, attacks: Ints, deadline: float) -> tuple[Ints, Ints]:
    """The size of each slot, and the slots' messages one after another."""
    attacker, target = attacks.T.astype(np.int64)
    keys = np.concatenate([2 * (target * size + attacker), 2 * (attacker * size + target) + 1])
    keys.sort()
    time_left(deadline)
    pairs, kinds = keys >> 1, keys & 1
    repeated = np.diff(pairs, prepend=-1) == 0
    kinds[:-1][repeated[1:]] = 2
    (centre, source), kinds = np.divmod(pairs[~repeated], size), kinds[~repeated]
    time_left(deadline)
    slots = KINDS * centre + kinds
    keys = np.sort(slots << 32 | KINDS * source + kinds)
    return np.bincount(slots, minlength=KINDS * size), keys & 0xFFFFFFFF


def _rectangles(starts: Ints, counts: Ints, sources: Ints, most: int) -> list[Rectangle]:
    rungs, rectangles = np.where(counts, _HEIGHTS.searchsorted(counts), -1), []
    for rung in np.unique(rungs[rungs >= 0]):
        alike = np.flatnonzero(rungs == rung)
        height = counts[alike].max()
        for slots in np.array_split(alike, min(len(alike), -(-len(alike) * height // most))):
            places = np.minimum(np.arange(height)[:, None], counts[slots] - 1)
            rectangles.append(Rectangle(slots, sources[starts[slots] + places]))
    return rectangles
