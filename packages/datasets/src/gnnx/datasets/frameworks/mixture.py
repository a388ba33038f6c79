"""What the solver's network learns from: undecided components of many kinds of framework."""

from collections.abc import Iterator, Mapping
from functools import partial
from math import inf
from typing import NamedTuple
from zlib import crc32

import numpy as np

from gnnx.argumentation import UNDECIDED, Framework, grounded_labelling
from gnnx.argumentation.parts import parts_of
from gnnx.datasets.frameworks import families, varied
from gnnx.datasets.frameworks.labelled import Instance
from gnnx.datasets.frameworks.parallel import counted, in_parallel
from gnnx.datasets.frameworks.shapes import shape_key

BLOCK = 50


class Share(NamedTuple):
    """How often a family is drawn, and its sizes, which are uniform in their logarithm."""

    weight: float
    family: varied.Family
    smallest: int
    largest: int


TRAINING = (
    Share(26, families.erdos_renyi, 16, 34),
    Share(16, families.watts_strogatz, 16, 34),
    Share(13, families.afgen, 16, 40),
    Share(16, families.stable, 16, 40),
    Share(3, families.scc, 10, 40),
    Share(1, families.erdos_renyi, 34, 80),
    Share(1, families.watts_strogatz, 34, 110),
    Share(2, families.afgen, 40, 120),
    Share(5, families.stable, 40, 200),
    Share(2, families.scc, 40, 140),
    Share(2, families.grounded, 40, 140),
    Share(2, families.barabasi_albert, 20, 120),
    Share(6, varied.sparse, 10, 140),
    Share(3, varied.dense, 8, 70),
    Share(3, varied.hubs, 15, 250),
    Share(3, varied.ring, 10, 120),
    Share(2, varied.grid, 12, 160),
    Share(3, varied.roads, 15, 250),
    Share(4, varied.circuit, 12, 200),
    Share(4, varied.assumptions, 12, 140),
    Share(7, varied.blocks, 12, 140),
    Share(5, varied.communities, 16, 160),
)

BEYOND = (
    Share(4, varied.geometric, 30, 200),
    Share(4, varied.camps, 30, 200),
    Share(3, varied.preferences, 30, 150),
    Share(1, families.erdos_renyi, 80, 110),
    Share(1, families.watts_strogatz, 110, 130),
    Share(1, families.afgen, 120, 130),
    Share(2, families.stable, 200, 350),
    Share(1, families.scc, 140, 300),
    Share(1, varied.sparse, 140, 220),
    Share(1, varied.hubs, 250, 500),
    Share(1, varied.ring, 120, 200),
    Share(1, varied.grid, 160, 400),
    Share(1, varied.roads, 250, 600),
    Share(1, varied.circuit, 200, 500),
    Share(1, varied.assumptions, 140, 300),
    Share(2, varied.blocks, 140, 200),
    Share(1, varied.communities, 160, 400),
)
"""Outside the training distribution: three other families, and the known ones at larger sizes."""

PARTS = {"train": (TRAINING, 200_000), "validation": (BEYOND, 500), "test": (BEYOND, 100)}


def draw(parts: Mapping[str, tuple[tuple[Share, ...], int]]) -> list[Instance]:
    """For each named part, the components of so many draws. No shape comes twice in all of them."""
    drawn: dict[int, Instance] = {}
    for name, (shares, draws) in parts.items():
        blocks = range(draws // BLOCK)
        results = in_parallel(partial(_draw_block, name, shares), blocks)
        for found in counted(results, f"Drawing {name}", len(blocks)):
            for key, family, component in found:
                drawn.setdefault(key, Instance(f"{name}/{len(drawn):06}", family, component))
    return list(drawn.values())


def _draw_block(
    name: str, shares: tuple[Share, ...], block: int
) -> list[tuple[int, str, Framework]]:
    rng = np.random.default_rng([crc32(name.encode()), block])
    weights = np.array([share.weight for share in shares])
    found = []
    for chosen in rng.choice(len(shares), BLOCK, p=weights / weights.sum()):
        _, family, smallest, largest = shares[chosen]
        attacks = family(rng, round(smallest * (largest / smallest) ** rng.random()))
        title = family.__name__.replace("_", "-")
        found += [(key, title, component) for key, component in _undecided(attacks)]
    return found


def _undecided(attacks: families.Matrix) -> Iterator[tuple[int, Framework]]:
    whole = Framework(len(attacks), np.argwhere(attacks).astype(np.int32, order="C"))
    for part in parts_of(whole, grounded_labelling(whole) == UNDECIDED, inf, single=True):
        yield shape_key(attacks[np.ix_(part.positions, part.positions)]), part.framework
