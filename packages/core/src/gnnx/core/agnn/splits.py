"""Which frameworks a run trains on, validates on and is tested on."""

from functools import cache, partial

import numpy as np

from gnnx.core.agnn.run import FrameworkRun
from gnnx.core.arrays import Ints, offsets_of
from gnnx.core.data import UNKNOWN, Frameworks, Split
from gnnx.core.errors import InputError
from gnnx.core.jobs import Fold

HELD_OUT = 0.1
MOST_HELD_OUT = 1000
"""Without a fixed split, a tenth validates and a tenth tests, up to the size of PBBG-val."""

_PRIME = 2**31 - 1


def draw_folds(
    run: FrameworkRun, frameworks: Frameworks, fixed: tuple[Split, ...] | None
) -> list[Fold]:
    """Frameworks with no label for the task take no part. Copies are held out together."""
    if run.task not in frameworks.accepted:
        have = ", ".join(frameworks.accepted) or "none"
        raise InputError(f"{run.dataset} has no labels for task={run.task}. It has: {have}.")
    known = offsets_of(frameworks.accepted[run.task] != UNKNOWN)
    solved = np.diff(known[frameworks.argument_offsets]) > 0
    rng, shapes = np.random.default_rng(run.seed), cache(partial(_shapes, frameworks))

    def hold_out(among: Ints) -> tuple[Ints, Ints]:
        count = min(max(round(HELD_OUT * solved.sum()), 1), MOST_HELD_OUT)
        _, group, sizes = np.unique(shapes()[among], return_inverse=True, return_counts=True)
        order = rng.permutation(len(sizes))
        held = np.isin(group, order[offsets_of(sizes[order])[:-1] < count])
        return among[~held], among[held]

    if not fixed:
        rest, test = hold_out(np.flatnonzero(solved))
        fixed = (Split(rest, rest[:0], test),)
    folds = []
    for number, split in enumerate(fixed):
        parts: list[Ints] = [part.astype(np.int64) for part in vars(split).values()]
        train, validation, test = (part[solved[part]] for part in parts)
        if run.protocol == "paper":
            train, validation = np.union1d(train, validation), test
        elif not len(validation):
            train, validation = hold_out(train)
        if not (len(train) and len(validation) and len(test)):
            raise InputError(
                f"{run.dataset} has {solved.sum()} frameworks labelled for {run.task}. A run "
                "needs three different ones: to train on, to validate on and to test on."
            )
        folds.append(Fold(0, number, Split(train, validation, test)))
    return folds


def _shapes(frameworks: Frameworks) -> Ints:
    """A number for each framework that isomorphic ones share: three rounds of colour refinement."""
    starts = frameworks.argument_offsets
    first = np.repeat(starts[:-1], np.diff(frameworks.attack_offsets))
    attacker, target = (first + end for end in frameworks.attacks.T)
    colours = np.ones(starts[-1], np.int64)
    for _ in range(3):
        received, sent = (
            np.bincount(to, colours[origin], len(colours)).astype(np.int64) % _PRIME
            for origin, to in ((attacker, target), (target, attacker))
        )
        mixed = (colours + 48_271 * received + 69_621 * sent) % _PRIME
        colours = mixed * mixed % _PRIME * mixed % _PRIME
    return np.diff(offsets_of(colours)[starts])
