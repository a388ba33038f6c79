"""Drawing PBBG sets: seven families, connected, and no shape twice."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from zlib import crc32

import numpy as np

from gnnx.argumentation import Framework
from gnnx.core.errors import InputError
from gnnx.datasets.frameworks.families import FAMILIES, Matrix
from gnnx.datasets.frameworks.labelled import Instance
from gnnx.datasets.frameworks.parallel import in_parallel, progress
from gnnx.datasets.frameworks.shapes import is_connected, shape_key

SMALLEST, LARGEST = 4, 2000
ALWAYS_LARGEST = ("grounded", "scc", "stable")
# Few shapes exist at small sizes. After this many draws without a new one, they have run out.
FRUITLESS_DRAWS = 10_000


@dataclass(frozen=True)
class Recipe:
    """A set. Its name and its seed choose the random stream, so a longer set extends a shorter."""

    name: str
    count: int
    sizes: tuple[int, int]
    seed: int = 0
    families: tuple[str, ...] = tuple(FAMILIES)
    apart_from: tuple["Recipe", ...] = ()

    @property
    def block(self) -> int:
        """Draws for each piece of parallel work. A large framework takes seconds by itself."""
        return 50 if self.sizes[1] <= 500 else 1


VAL = Recipe("pbbg-val", 1000, (25, 25))
TEST = Recipe("pbbg-test", 1000, (25, 25), apart_from=(VAL,))
SCALE = Recipe("pbbg-scale", 1000, (100, 100))
TRAIN = Recipe("pbbg-train", 100_000, (5, 25), apart_from=(VAL, TEST))


def draw(recipe: Recipe) -> list[Instance]:
    """The result does not depend on the number of cores."""
    return list(_draw_by_shape(recipe).values())


def shuffled(rng: np.random.Generator, attacks: Matrix) -> Framework:
    """Generators build in an order that gives answers away, which a written file must not."""
    order = rng.permutation(len(attacks))
    return Framework(
        len(attacks), np.argwhere(attacks[order][:, order]).astype(np.int32, order="C")
    )


def _draw_by_shape(recipe: Recipe) -> dict[int, Instance]:
    smallest, largest = recipe.sizes
    if not SMALLEST <= smallest <= largest <= LARGEST:
        raise InputError(
            f"PBBG takes {SMALLEST} to {LARGEST:,} arguments, got {smallest} to {largest}."
        )
    taken = {
        key
        for other in recipe.apart_from
        if other.sizes[0] <= largest and smallest <= other.sizes[1]
        for key in _draw_by_shape(other)
    }
    drawn: dict[int, Instance] = {}
    next_block = last_fruitful = 0
    with progress(f"Drawing {recipe.name}", recipe.count) as advance:
        while (missing := recipe.count - len(drawn)) > 0:
            blocks = range(next_block, next_block + missing // recipe.block + 1)
            next_block = blocks.stop
            results = in_parallel(partial(_draw_block, recipe), blocks)
            for block, candidates in enumerate(results, start=blocks.start):
                for key, family, framework in candidates:
                    if len(drawn) < recipe.count and key not in taken and key not in drawn:
                        drawn[key] = Instance(f"{family}-{len(drawn):06}", family, framework)
                        last_fruitful = block
                        advance()
                if (block - last_fruitful) * recipe.block > FRUITLESS_DRAWS:
                    raise InputError(
                        f"Only {len(drawn):,} different connected frameworks turned up, of the "
                        f"{recipe.count:,} asked for. Ask for fewer, or for other sizes."
                    )
    return drawn


def _draw_block(recipe: Recipe, block: int) -> Sequence[tuple[int, str, Framework]]:
    rng = np.random.default_rng([crc32(recipe.name.encode()), block, recipe.seed])
    return [
        (shape_key(attacks), family, shuffled(rng, attacks))
        for family, attacks in _candidates(rng, recipe)
        if is_connected(attacks)
    ]


def _candidates(rng: np.random.Generator, recipe: Recipe) -> Iterable[tuple[str, Matrix]]:
    smallest, largest = recipe.sizes
    for _ in range(recipe.block):
        family = recipe.families[rng.integers(len(recipe.families))]
        size = largest if family in ALWAYS_LARGEST else int(rng.integers(smallest, largest + 1))
        yield family, FAMILIES[family](rng, size)
