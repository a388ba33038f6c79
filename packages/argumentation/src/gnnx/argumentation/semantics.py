"""Exact credulous (DC) and sceptical (DS) acceptance under four semantics."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from math import inf
from time import monotonic
from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray

from gnnx.argumentation.framework import Framework, FrameworkError
from gnnx.argumentation.grounded import IN, UNDECIDED, grounded_labelling

Task = Literal["DS-PR", "DC-PR", "DS-CO", "DC-CO", "DS-ST", "DC-ST", "DS-GR", "DC-GR"]
TASKS: tuple[Task, ...] = get_args(Task)
UNKNOWN = UNDECIDED
Answers = dict[Task, NDArray[np.int8]]

# The tasks that need search. Any other is membership of the grounded extension.
SEARCHED_AS: dict[Task, Task] = {
    "DS-PR": "DS-PR",
    "DC-PR": "DC-PR",
    "DC-CO": "DC-PR",
    "DS-ST": "DS-ST",
    "DC-ST": "DC-ST",
}
# Small components share a solver, which costs more to set up than they do to solve.
SMALLEST_PART = 64


def acceptance(
    framework: Framework, tasks: Iterable[Task] = TASKS, timeout: float | None = None
) -> Answers:
    """For each task `[arguments]`: 1, 0, or `UNKNOWN` where no proof came within the time.

    timeout: Seconds for all the tasks together, which are taken in the order given.

    Without a stable extension, DS-ST accepts every argument and DC-ST none.
    """
    deadline = monotonic() + (inf if timeout is None else timeout)
    wanted = list(tasks)
    for task in set(wanted).difference(TASKS):
        raise FrameworkError(f"Unknown task {task!r}. Choices: {', '.join(TASKS)}.")
    grounded = grounded_labelling(framework)
    found = {SEARCHED_AS[task]: grounded.copy() for task in wanted if task in SEARCHED_AS}
    if found and UNDECIDED in grounded:
        has_stable = None
        with suppress(TimeoutError):
            has_stable = _search(framework, grounded == UNDECIDED, found, deadline)
        if not has_stable:
            _without_stable_extension(found, proven=has_stable is not None)
    return {
        task: (found[SEARCHED_AS[task]] if task in SEARCHED_AS else grounded == IN).astype(np.int8)
        for task in wanted
    }


def _search(
    framework: Framework, undecided: NDArray[np.bool_], found: Answers, deadline: float
) -> bool:
    """Fill in the undecided arguments. False if a stable extension was sought and none exists.

    All complete labellings extend the grounded one, so what it decides can be left out.
    """
    # Imported late, since the grounded labelling often leaves nothing to search.
    from gnnx.argumentation import search
    from gnnx.argumentation.labellings import Labellings

    positions = np.flatnonzero(undecided)
    rest = framework.restricted_to(undecided)
    attackers = rest.attackers()
    has_stable = True
    for part in _parts(rest, attackers):
        variable = {argument: number for number, argument in enumerate(part, start=1)}
        labellings = Labellings([[variable[b] for b in attackers[a]] for a in part], deadline)
        where = positions[part]
        stable = None
        for task, answers in found.items():
            if task == "DS-PR":
                verdicts = search.sceptical_preferred(labellings)
            elif task == "DC-PR":
                verdicts = search.credulous(labellings)
            else:
                if has_stable and stable is None:
                    stable = labellings.switch_for((a, a + len(part)) for a in labellings.arguments)
                    has_stable = labellings.find([stable]) is not None
                if not has_stable or stable is None:
                    continue
                if task == "DC-ST":
                    verdicts = search.credulous(labellings, [stable])
                else:
                    verdicts = search.sceptical_stable(labellings, stable)
            for arguments, accepted in verdicts:
                answers[where[[argument - 1 for argument in arguments]]] = accepted
    return has_stable


def _parts(framework: Framework, attackers: list[list[int]]) -> Iterator[list[int]]:
    """Groups of arguments with no attack between groups, the small ones first."""
    if framework.size <= SMALLEST_PART:
        yield list(range(framework.size))
        return
    targets = framework.targets()
    unseen = set(range(framework.size))
    components = []
    while unseen:
        component = [unseen.pop()]
        for argument in component:  # The list grows as it is read.
            reached = unseen.intersection(attackers[argument] + targets[argument])
            unseen -= reached
            component += reached
        components.append(component)
    part: list[int] = []
    for component in sorted(components, key=len):
        if part and len(part) + len(component) > SMALLEST_PART:
            yield part
            part = []
        part += component
    yield part


def _without_stable_extension(found: Answers, proven: bool) -> None:
    """Keep only the answers that hold if some part of the framework has no stable extension."""
    vacuous: dict[Task, int] = {"DS-ST": 1, "DC-ST": 0}
    for task in vacuous.keys() & found.keys():
        found[task][found[task] != vacuous[task]] = vacuous[task] if proven else UNKNOWN
