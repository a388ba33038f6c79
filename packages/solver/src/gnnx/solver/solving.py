"""The one entry point: proofs first, then a prediction where the mode allows it."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from difflib import get_close_matches
from math import inf
from os import PathLike
from typing import cast

import numpy as np
from numpy.typing import NDArray

from gnnx.argumentation import (
    IN,
    UNKNOWN,
    Framework,
    FrameworkError,
    Task,
    grounded_labelling,
    read_framework,
)
from gnnx.argumentation.clock import deadline_after
from gnnx.argumentation.extensions import (
    SEMANTICS,
    Members,
    Semantics,
    all_extensions,
    count_extensions,
    preferred_above,
    some_extension,
)
from gnnx.argumentation.findings import Findings
from gnnx.argumentation.formats.faults import quoted
from gnnx.argumentation.semantics import investigate
from gnnx.solver.explaining import explained
from gnnx.solver.prediction import predict
from gnnx.solver.results import (
    Acceptance,
    Count,
    Decision,
    Explanation,
    Extension,
    Extensions,
    Names,
    Result,
    answer_of,
    names_of,
)

MODES = ("auto", "exact", "grounded")
DECISIONS = ("DC", "DS")
TASKS = tuple(f"{problem}-{s}" for problem in (*DECISIONS, "SE", "EE", "CE") for s in SEMANTICS)
MOST_NAMES_TO_COMPARE = 10_000


def solve(
    framework: Framework | str | PathLike[str],
    task: str = "DS-PR",
    argument: str | int | None = None,
    *,
    mode: str = "auto",
    timeout: float | None = 60,
    witness: bool = True,
    explain: bool = False,
) -> Result:
    """Answer a task about a framework or its file. Bad input raises `FrameworkError`.

    task: One of `TASKS`. DC and DS give an `Acceptance` of all arguments, or a `Decision` about
        `argument`. SE gives an `Extension`, EE `Extensions`, and CE a `Count`.
    argument: A name. In a framework without names they are the numbers from 1.
    mode: `auto` predicts what it cannot prove in time, `exact` leaves that unknown, and
        `grounded` predicts without any search. SE, EE and CE are exact in every mode.
    timeout: Seconds, which include the reading of the file. None means no limit.
    witness, explain: Whether to seek these fields of a `Decision`.
    """
    task, mode = checked(task, mode, timeout, argument is not None, explain)
    deadline = deadline_after(timeout)
    if not isinstance(framework, Framework):
        framework = read_framework(framework)
    position = None if argument is None else _position_of(framework, str(argument))
    if mode == "grounded" and task.startswith(DECISIONS):
        deadline = -inf
    question = _Question(framework, grounded_labelling(framework), task, mode, deadline)
    match task[:2]:
        case "SE":
            return question.extension()
        case "EE":
            left = deadline - deadline_after(0)
            return Extensions(lambda: question.extensions(left))
        case "CE":
            return question.count()
    if position is None:
        return question.acceptance()
    return question.decision(position, witness, explain)


def checked(
    task: str, mode: str, timeout: float | None, has_argument: bool, explain: bool
) -> tuple[str, str]:
    """The task and the mode in their usual spelling, if the request makes sense."""
    task, mode = task.strip().upper(), mode.strip().lower()
    for what, given, choices in (("task", task, TASKS), ("mode", mode, MODES)):
        if given not in choices:
            raise FrameworkError(f"Unknown {what} {quoted(given)}. Choices: {', '.join(choices)}.")
    if timeout is not None and not timeout >= 0:
        raise FrameworkError(f"The time limit must be 0 or more seconds, got {timeout}.")
    if has_argument and not task.startswith(DECISIONS):
        raise FrameworkError(f"{task} takes no argument; only DC and DS tasks do.")
    if explain and not has_argument:
        raise FrameworkError("Name the argument to explain.")
    return task, mode


@dataclass(frozen=True)
class _Question:
    framework: Framework
    grounded: NDArray[np.int8]
    task: str
    mode: str
    deadline: float

    @property
    def semantics(self) -> Semantics:
        return cast(Semantics, self.task[3:])

    def acceptance(self) -> Acceptance:
        names = self.framework.names  # Built while there is still time.
        found, accepted, proven = self._answers(None)
        return Acceptance(names, accepted, proven, found.refuted)

    def decision(self, position: int, witness: bool, explain: bool) -> Decision:
        found, accepted, proven = self._answers([position])
        answer = answer_of(accepted[position], proven[position])
        decision = Decision(self.framework.names[position], *answer)
        if not answer.proven:
            return decision
        with suppress(TimeoutError):
            shown = None
            if explain and answer.accepted and not found.refuted:
                decision = replace(decision, explanation=self._defence(position, found))
            has_witness = answer.accepted == self.task.startswith("DC")
            if has_witness and (witness or (explain and not answer.accepted)):
                shown = self._witness(found)
                decision = replace(decision, witness=names_of(self.framework, shown))
            if explain and decision.explanation is None:
                if shown is None and not found.refuted:
                    shown = self._any_extension()
                decision = replace(decision, explanation=self._explained(position, shown))
        return decision

    def extension(self) -> Extension:
        try:
            members = self._any_extension()
        except TimeoutError:
            return Extension(None, proven=False)
        return Extension(None if members is None else names_of(self.framework, members), True)

    def extensions(self, timeout: float) -> Iterator[Names]:
        deadline = deadline_after(timeout)
        for members in all_extensions(self.framework, self.grounded, self.semantics, deadline):
            yield names_of(self.framework, members)

    def count(self) -> Count:
        try:
            count = count_extensions(self.framework, self.grounded, self.semantics, self.deadline)
        except TimeoutError:
            return Count(None, proven=False)
        return Count(count, proven=True)

    def _answers(
        self, asked: list[int] | None
    ) -> tuple[Findings, NDArray[np.int8], NDArray[np.bool_]]:
        task = cast(Task, self.task)
        found = investigate(self.framework, self.grounded, [task], self.deadline, asked)[task]
        accepted = found.proven()
        proven = accepted != UNKNOWN
        if self.mode != "exact" and not proven[asked or slice(None)].all():
            accepted = np.where(proven, accepted, predict(self.framework, task, found))
        return found, accepted, proven

    def _any_extension(self) -> Members | None:
        return some_extension(self.framework, self.grounded, self.semantics, self.deadline)

    def _witness(self, found: Findings) -> Members:
        if self.semantics == "PR":
            return preferred_above(self.framework, self.grounded, found.extension, self.deadline)
        return found.extension

    def _defence(self, position: int, found: Findings) -> Explanation:
        """Any complete extension with the argument will do, so use one at hand if there is one."""
        at_hand = self.grounded[position] == IN or self.task.startswith("DC")
        return self._explained(position, found.extension if at_hand else self._any_extension())

    def _explained(self, position: int, members: Members | None) -> Explanation:
        if members is None:
            return Explanation(no_extension=True)
        return explained(self.framework, position, members)


def _position_of(framework: Framework, name: str) -> int:
    with suppress(ValueError):
        return framework.names.index(name)
    if framework.given_names is None and framework.size:
        hint = f" The arguments are 1 to {framework.size}."
    else:
        names = {each.casefold(): each for each in framework.names[:MOST_NAMES_TO_COMPARE]}
        nearest = get_close_matches(name.strip().casefold(), names, n=1)
        hint = f" Did you mean {quoted(names[nearest[0]])}?" if nearest else ""
    raise FrameworkError(f"The framework has no argument {quoted(name)}.{hint}")
