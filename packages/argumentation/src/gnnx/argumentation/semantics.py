"""Exact credulous (DC) and sceptical (DS) acceptance under four semantics."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray

from gnnx.argumentation.clock import deadline_after
from gnnx.argumentation.findings import UNKNOWN, Findings
from gnnx.argumentation.framework import Framework, FrameworkError
from gnnx.argumentation.grounded import UNDECIDED, grounded_labelling
from gnnx.argumentation.parts import Part, parts_of
from gnnx.argumentation.turns import Job, take_turns

Task = Literal["DS-PR", "DC-PR", "DS-CO", "DC-CO", "DS-ST", "DC-ST", "DS-GR", "DC-GR"]
TASKS: tuple[Task, ...] = get_args(Task)
Answers = dict[Task, NDArray[np.int8]]

SAME_AS: dict[Task, Task] = {"DC-CO": "DC-PR", "DS-CO": "DS-GR", "DC-GR": "DS-GR"}


def acceptance(
    framework: Framework, tasks: Iterable[Task] = TASKS, timeout: float | None = None
) -> Answers:
    """For each task `[arguments]`: 1, 0, or `UNKNOWN` where no proof came within the time.

    timeout: Seconds for all the tasks together, which are taken in the order given.

    Without a stable extension, DS-ST accepts every argument and DC-ST none.
    """
    deadline = deadline_after(timeout)
    wanted = {task: SAME_AS.get(task, task) for task in tasks}
    for task in set(wanted).difference(TASKS):
        raise FrameworkError(f"Unknown task {task!r}. Choices: {', '.join(TASKS)}.")
    found = investigate(framework, grounded_labelling(framework), wanted.values(), deadline)
    return {task: found[same].proven().copy() for task, same in wanted.items()}


def investigate(
    framework: Framework,
    grounded: NDArray[np.int8],
    tasks: Iterable[Task],
    deadline: float,
    asked: Collection[int] | None = None,
) -> dict[Task, Findings]:
    """Search what the grounded labelling leaves undecided, until all is proven or time is up.

    asked: The positions to decide, if not all. With none, ST is only asked for an extension.

    Where one argument is asked about and an extension settles it, `Findings.extension` is that
    one. Under PR, any preferred extension above it settles the argument too.
    """
    found = {task: Findings.before_search(task, grounded) for task in dict.fromkeys(tasks)}
    searched = {task: each for task, each in found.items() if SAME_AS.get(task, task) != "DS-GR"}
    undecided = grounded == UNDECIDED

    def is_open(task: Task) -> bool:
        each = found[task]
        if each.exists is False:
            return False
        if not asked:
            return asked is None or each.exists is None
        verdicts = {int(each.verdicts[position]) for position in asked}
        return UNKNOWN in verdicts if each.exists else verdicts != {each.vacuous}

    def work_on(part: Part) -> Job:
        # Imported late, since the grounded labelling often leaves nothing to search.
        from gnnx.argumentation.inquiry import inquire

        return inquire(part, searched, asked, is_open, deadline)

    def done() -> bool:
        return not any(map(is_open, searched))

    if not done():
        with suppress(TimeoutError):
            take_turns(map(work_on, parts_of(framework, undecided, deadline)), done)
    return found
