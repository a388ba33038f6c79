"""The guesses for arguments that search has not decided. Any proof overrules them."""

from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from gnnx.argumentation import UNDECIDED, UNKNOWN, Framework, Task
from gnnx.argumentation.findings import Findings
from gnnx.argumentation.parts import roots_of
from gnnx.argumentation.semantics import SAME_AS

if TYPE_CHECKING:
    from gnnx.solver.network.weights import Member

MOST_ARGUMENTS = 500_000
"""The network takes the smallest components up to this many arguments, which bounds its memory."""

DOUBTS = 8
"""Only the components least likely to have a stable extension count against one. Thousands of
near-certainties would otherwise multiply to a confident no."""

LEAST_CHANCE = 1e-4
"""Only a proof has the probability 0 or 1, also when it is printed to four decimals."""


def by_rule(findings: Findings) -> NDArray[np.bool_]:
    """`[arguments]`: the grounded guess, improved by partial search.

    It assumes that an extension exists. It accepts an undecided argument that an extension holds
    and none attacks, but only where search got stuck: while counterexamples still come easily,
    most such arguments are about to fall.
    """
    supported = findings.unopposed & findings.stalled
    return np.where(findings.verdicts == UNKNOWN, supported, findings.verdicts == 1)


def by_network(
    members: Sequence["Member"],
    framework: Framework,
    grounded: NDArray[np.int8],
    task: Task,
    findings: Findings,
    wanted: NDArray[np.bool_],
    deadline: float,
) -> NDArray[np.float32]:
    """`[arguments]`: the probability of acceptance, or NaN where the network did not get to it.

    wanted: The arguments to predict. Components that do not bear on them are not run.
    """
    from gnnx.solver.network.ensemble import probabilities
    from gnnx.solver.network.weights import OUTPUTS

    # These hold provided that an extension exists.
    chance = np.where(findings.verdicts == UNKNOWN, np.nan, findings.verdicts).astype(np.float32)
    positions, exists = np.flatnonzero(grounded == UNDECIDED), 1.0 if findings.exists else np.nan
    with suppress(TimeoutError):
        rest = framework.restricted_to(grounded == UNDECIDED)
        roots = roots_of(rest, deadline)

        def throughout(marks: NDArray[np.bool_]) -> NDArray[np.bool_]:
            return np.isin(roots, roots[marks[positions]])

        # A component's stable extension is never empty.
        doubtful = ~throughout(findings.extension) & (not findings.exists)
        order = _smallest_first(roots, doubtful | throughout(wanted & np.isnan(chance)))
        # One doubtful component that is left out would void all the other answers.
        if len(order) and doubtful[order].sum() == doubtful.sum():
            firsts = np.diff(roots[order], prepend=-1) != 0
            taken, component = rest.reordered(order), firsts.cumsum() - 1
            answers, stable = probabilities(members, taken, component, deadline)
            accepted, own = answers[:, OUTPUTS.index(SAME_AS.get(task, task))], positions[order]
            chance[own] = np.where(np.isnan(chance[own]), accepted, chance[own])
            exists = np.sort(stable[doubtful[order][firsts]])[:DOUBTS].prod()
    chance = exists * chance + (1 - exists) * findings.vacuous
    return chance.clip(LEAST_CHANCE, 1 - LEAST_CHANCE)


def _smallest_first(roots: NDArray[np.int32], needed: NDArray[np.bool_]) -> NDArray[np.intp]:
    """The needed arguments, component by component, as far as whole components fit."""
    order = np.lexsort((roots, np.bincount(roots)[roots]))
    order = order[needed[order]]
    if len(order) > MOST_ARGUMENTS:
        return order[: np.argmax(roots[order] == roots[order[MOST_ARGUMENTS]])]
    return order
