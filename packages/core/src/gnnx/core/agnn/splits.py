"""Which frameworks a run trains on, validates on and is tested on."""

import numpy as np

from gnnx.core.agnn.run import FrameworkRun
from gnnx.core.arrays import Ints, offsets_of
from gnnx.core.data import UNKNOWN, Frameworks, Split
from gnnx.core.errors import InputError
from gnnx.core.jobs import Fold

HELD_OUT = 0.1
MOST_HELD_OUT = 1000
"""Without a fixed split, a tenth validates and a tenth tests, up to the size of PBBG-val."""


def draw_folds(
    run: FrameworkRun, frameworks: Frameworks, fixed: tuple[Split, ...] | None
) -> list[Fold]:
    """Frameworks with no label for the task take no part."""
    if run.task not in frameworks.accepted:
        have = ", ".join(frameworks.accepted) or "none"
        raise InputError(f"{run.dataset} has no labels for task={run.task}. It has: {have}.")
    known = offsets_of(frameworks.accepted[run.task] != UNKNOWN)
    solved = np.diff(known[frameworks.argument_offsets]) > 0
    rng = np.random.default_rng(run.seed)

    def hold_out(among: Ints) -> tuple[Ints, Ints]:
        count = min(max(round(HELD_OUT * solved.sum()), 1), MOST_HELD_OUT)
        held, rest = np.split(rng.permutation(among), [count])
        return np.sort(rest), np.sort(held)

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
                "needs at least one to train on, one to validate on and one to test on."
            )
        folds.append(Fold(0, number, Split(train, validation, test)))
    return folds
