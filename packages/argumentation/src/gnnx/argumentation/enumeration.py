"""Walking through extensions by SAT, in memory that does not grow with their number."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from gnnx.argumentation.framework import Framework
from gnnx.argumentation.labellings import Labellings
from gnnx.argumentation.search import grown, require_attack_on

# Every question leaves a variable behind. After this many the solver is built afresh.
QUESTIONS_PER_SOLVER = 500


def maximal(framework: Framework, members: NDArray[np.bool_], deadline: float) -> NDArray[np.bool_]:
    """A preferred extension above an admissible set."""
    labellings = Labellings(framework, deadline)
    labelling = labellings.find((np.flatnonzero(members) + 1).tolist())
    assert labelling is not None, "every admissible set lies within a complete extension"
    larger: NDArray[np.bool_] = labellings.marked(
        grown(labellings, labelling, labellings.arguments)
    )[0]
    return larger


def others(
    framework: Framework, known: NDArray[np.bool_], semantics: str, deadline: float
) -> Iterator[NDArray[np.bool_]]:
    """Every extension but the known one.

    A clause against each extension found would fill the memory. Instead, two extensions split the
    search on an argument that they differ in, which leaves one known extension in each half. The
    halves that wait are never more than the arguments.
    """
    path: list[int] = []
    waiting: list[tuple[int, int, NDArray[np.uint8]]] = []
    while True:
        labellings = Labellings(framework, deadline)
        if semantics == "ST":
            labellings.require([labellings.stable_switch()])
        for _ in range(max(QUESTIONS_PER_SOLVER, framework.size)):
            other = _another(labellings, known, path, semantics)
            if other is not None:
                yield other
                position = int((other != known).argmax())
                literal = position + 1 if known[position] else -position - 1
                waiting.append((len(path), -literal, np.packbits(other)))
                path.append(literal)
            elif waiting:
                depth, literal, packed = waiting.pop()
                path[depth:] = [literal]
                known = np.unpackbits(packed, count=framework.size).view(np.bool_)
            else:
                return


def _another(
    labellings: Labellings, known: NDArray[np.bool_], path: list[int], semantics: str
) -> NDArray[np.bool_] | None:
    """An extension in which the path's literals hold, other than the known one."""
    differences = (np.flatnonzero(~known) + 1).tolist()
    if semantics == "CO":  # Only here can one extension lie within another.
        differences += (-np.flatnonzero(known) - 1).tolist()
    while (labelling := labellings.find_any(differences, path)) is not None:
        barred = []
        if semantics == "PR":
            labelling = grown(labellings, labelling, labellings.arguments)
            barred = [-literal for literal in path if -literal in labelling]
        if not barred:
            members: NDArray[np.bool_] = labellings.marked(labelling)[0]
            return members
        for argument in barred:
            require_attack_on(labellings, argument, labelling)
    return None
