"""Frameworks with their exact answers, and their packed form."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from gnnx.argumentation import Framework, acceptance
from gnnx.core.arrays import Ints, offsets_of
from gnnx.core.data import UNKNOWN, Frameworks, Task
from gnnx.datasets.frameworks.parallel import counted, in_parallel

Answers = Mapping[Task, NDArray[np.int8]]


@dataclass(frozen=True, eq=False)
class Instance:
    """answers: Only the tasks that are solved for every argument."""

    name: str
    family: str
    framework: Framework
    answers: Answers = field(default_factory=dict)


def solve(instance: Instance, tasks: Sequence[Task], timeout: float) -> Answers:
    """Those of the tasks that had no answers, and were solved whole within the time."""
    missing = [task for task in tasks if task not in instance.answers]
    found = acceptance(instance.framework, missing, timeout) if missing else {}
    return {task: answers for task, answers in found.items() if answers.min(initial=0) > UNKNOWN}


def label(
    instances: Sequence[Instance], tasks: Sequence[Task], timeout: float, title: str
) -> list[Instance]:
    solved = in_parallel(partial(solve, tasks=tasks, timeout=timeout), instances)
    return [
        replace(instance, answers={**instance.answers, **answers})
        for answers, instance in zip(
            counted(solved, f"Labelling {title}", len(instances)), instances, strict=True
        )
    ]


def pack(instances: Sequence[Instance], tasks: Iterable[Task]) -> Frameworks:
    """Leave the arguments' names behind, so that no model can read them."""

    def answers(instance: Instance, task: Task) -> NDArray[np.int8]:
        if task in instance.answers:
            return instance.answers[task]
        return np.full(instance.framework.size, UNKNOWN, dtype=np.int8)

    return Frameworks(
        offsets_of(np.array([each.framework.size for each in instances])),
        offsets_of(np.array([len(each.framework.attacks) for each in instances])),
        np.concatenate([each.framework.attacks for each in instances]),
        {task: np.concatenate([answers(each, task) for each in instances]) for task in tasks},
        tuple(each.name for each in instances),
        tuple(each.family for each in instances),
    )


def unpack(data: Frameworks, position: int) -> Instance:
    start, end = data.argument_offsets[position : position + 2].tolist()
    attacks = data.attacks[slice(*data.attack_offsets[position : position + 2])]
    answers = {task: labels[start:end] for task, labels in data.accepted.items()}
    return Instance(
        data.names[position],
        data.families[position],
        Framework(end - start, attacks.astype(np.int32, copy=False)),
        {task: labels for task, labels in answers.items() if UNKNOWN not in labels},
    )


def concatenate(sets: Sequence[Frameworks]) -> Frameworks:
    return Frameworks(
        offsets_of(np.concatenate([np.diff(each.argument_offsets) for each in sets])),
        offsets_of(np.concatenate([np.diff(each.attack_offsets) for each in sets])),
        np.concatenate([each.attacks for each in sets]),
        {task: np.concatenate([each.accepted[task] for each in sets]) for task in sets[0].accepted},
        sum((each.names for each in sets), ()),
        sum((each.families for each in sets), ()),
    )


def unsolved(data: Frameworks, task: Task) -> Ints:
    """The positions of the frameworks that have no labels for the task."""
    unknown = np.flatnonzero(data.accepted[task] == UNKNOWN)
    return np.unique(np.searchsorted(data.argument_offsets, unknown, side="right") - 1)


def unsolved_notes(data: Frameworks) -> tuple[str, ...]:
    """One sentence for each group of tasks that lack the same frameworks."""
    tasks_by_gap: dict[tuple[int, ...], list[str]] = {}
    for task in data.accepted:
        tasks_by_gap.setdefault(tuple(unsolved(data, task).tolist()), []).append(task)
    return tuple(
        f"{len(gap):,} of {len(data):,} frameworks are unsolved for {', '.join(tasks)}: "
        f"{', '.join(data.names[i] for i in gap[:3])}{', ...' if gap[3:] else '.'}"
        for gap, tasks in tasks_by_gap.items()
        if gap
    )
