"""KWT frameworks (Kuhlmann, Wujek and Thimm, 2022): sceptical arguments that are not grounded."""

from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from gnnx.datasets.frameworks.families import Matrix
from gnnx.datasets.frameworks.labelled import Instance
from gnnx.datasets.frameworks.parallel import counted
from gnnx.datasets.frameworks.pbbg import shuffled

ORDINARY = 150


class Setting(NamedTuple):
    """The sizes of the intended groups, and the chance of each kind of attack in one trial."""

    sceptical: int
    credulous: int
    planted: int
    on_ideal: float
    by_ideal: float
    on_other: float
    for_other: float
    on_planted: float
    by_planted: float
    among_rejected: float


CHANCES = (*[(0.3, 0.5), (0.2, 0.4)] * 3, (0.2, 0.3))
GRID = [Setting._make(each) for each in product((60, 75, 90), (15, 60), (100, 200), *CHANCES)]


def draw(count: int, seed: int | None = None) -> list[Instance]:
    """Settings come in a seeded order, so a shorter set is a random sample of a longer one.

    Without a seed this is the suite's test set, whose random stream no seed gives.
    """
    stream = [0] if seed is None else [seed, 1]
    order = np.random.default_rng([0, *stream]).permutation(len(GRID))
    instances = []
    for number in counted(range(count), "Drawing kwt", count):
        setting = GRID[order[number % len(GRID)]]
        rng = np.random.default_rng([number + 1, *stream])
        family = f"kwt-{setting.sceptical}-{setting.credulous}"
        instances.append(
            Instance(f"{family}-{number:06}", family, shuffled(rng, kwt(rng, setting)))
        )
    return instances


def kwt(rng: Generator, setting: Setting) -> Matrix:
    """The original's repeated trials are collapsed into one draw for each pair of arguments."""
    ideal = slice(0, (setting.sceptical + 1) // 2)
    other = slice(ideal.stop, setting.sceptical)
    credulous = slice(other.stop, other.stop + setting.credulous)
    rejected = slice(credulous.stop, ORDINARY)
    outsiders = slice(credulous.start, ORDINARY)
    attacks = np.zeros((ORDINARY + 1, ORDINARY + 1), dtype=np.bool_)

    def attack(rows: slice, columns: slice, chance: float, trials: NDArray[np.int64] | int) -> None:
        block = attacks[rows, columns]
        block |= rng.random(block.shape) < 1 - (1 - chance) ** trials

    # `[outsiders, planted]`: which planted sets hold each credulous or rejected argument.
    holds = np.zeros((ORDINARY - credulous.start, setting.planted), dtype=np.int64)
    memberships = rng.integers(1, setting.planted - 1, size=(setting.credulous, 1))
    members = holds[: setting.credulous]
    members[:] = rng.permuted(np.arange(setting.planted) < memberships, axis=1)

    attack(rejected, ideal, setting.on_ideal, 1)
    attack(ideal, rejected, setting.by_ideal, attacks[rejected, ideal].sum(axis=1))
    attack(rejected, other, setting.on_other, 1)
    attack(credulous, rejected, setting.for_other, memberships * attacks[rejected, other].sum(1))
    attack(outsiders, credulous, setting.on_planted, (1 - holds) @ members.T)
    attack(credulous, outsiders, setting.by_planted, (members * members.sum(0)) @ (1 - holds).T)
    attack(rejected, rejected, setting.among_rejected, 1)

    # One more argument, which attacks itself, makes stable extensions rarer.
    outcome = rng.integers(4, size=ORDINARY - rejected.start)
    attacks[rejected, ORDINARY] = outcome == 0
    attacks[ORDINARY, rejected] = outcome == 1
    attacks[ORDINARY, ORDINARY] = True
    return attacks
