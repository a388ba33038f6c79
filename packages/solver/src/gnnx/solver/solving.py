"""The one entry point: proofs first, then a prediction where the mode allows it."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from difflib import get_close_matches
from math import inf
from os import PathLike
from typing import TYPE_CHECKING, cast

import numpy as np
from numpy.typing import NDArray

from gnnx.argumentation import (
    IN,
    UNDECIDED,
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
from gnnx.solver.network.effort import reserve
from gnnx.solver.prediction import by_network, by_rule
from gnnx.solver.results import (
    Acceptance,
    Count,
    Decision,
    Explanation,
    Extension,
    Extensions,
    Names,
    Result,
    names_of,
)

if TYPE_CHECKING:
    from gnnx.solver.network.weights import Member

MODES = ("auto", "exact", "neural", "grounded")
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
    model: str | PathLike[str] | None = None,
) -> Result:
    """Answer a task about a framework or its file. Bad input raises `FrameworkError`.

    task: One of `TASKS`. DC and DS give an `Acceptance` of all arguments, or a `Decision` about
        `argument`. SE gives an `Extension`, EE `Extensions`, and CE a `Count`.
    argument: A name. In a framework without names they are the numbers from 1.
    mode: `auto` predicts what it cannot prove in time, and `exact` leaves that unknown. `neural`
        and `grounded` predict without any search, by the network and by the grounded extension.
        SE, EE and CE are exact in every mode.
    timeout: Seconds, which include the reading of the file. None means no limit.
    witness, explain: Whether to seek these fields of a `Decision`.
    model: A folder from `gnnx train --set network=solver`, in place of the shipped network.
    """
    task, mode = checked(task, mode, timeout, argument is not None, explain)
    deadline = deadline_after(timeout)
    if not isinstance(framework, Framework):
        framework = read_framework(framework)
    position = None if argument is None else _position_of(framework, str(argument))
    members = None if model is None else _members(model)
    searches = mode in ("auto", "exact") or not task.startswith(DECISIONS)
    question = _Question(
        framework,
        grounded_labelling(framework),
        task,
        mode,
        deadline if searches else -inf,
        deadline,
        members,
    )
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
    """deadline, due: When search ends, and when the answer is needed."""

    framework: Framework
    grounded: NDArray[np.int8]
    task: str
    mode: str
    deadline: float
    due: float
    members: "tuple[Member, ...] | None"

    @property
    def semantics(self) -> Semantics:
        return cast(Semantics, self.task[3:])

    def acceptance(self) -> Acceptance:
        names = self.framework.names  # Built while there is still time.
        return replace(self._answers(None)[1], names=names)

    def decision(self, position: int, witness: bool, explain: bool) -> Decision:
        name = self.framework.names[position]
        found, answers = self._answers(position)
        answers = replace(answers, names=(name,))
        answer = answers[name]
        decision = Decision(name, *answer, probability=answers.probability(name))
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

    def _answers(self, position: int | None) -> tuple[Findings, Acceptance]:
        """For one argument or for all, still without names."""
        task, asked = cast(Task, self.task), None if position is None else [position]
        found = investigate(self.framework, self.grounded, [task], self._search_ends(), asked)[task]
        accepted, chosen = found.proven(), asked or slice(None)
        proven, chances = accepted != UNKNOWN, None
        wanted = np.zeros_like(proven)
        wanted[chosen] = ~proven[chosen]
        if self.mode == "neural" or (self.mode == "auto" and wanted.any()):
            chances = np.where(proven, accepted, self._chances(found, wanted))
        if self.mode != "exact" and wanted.any():
            accepted = np.where(proven, accepted, by_rule(found))
        if chances is not None:
            accepted = np.where(np.isnan(chances), accepted, chances > 0.5)
            chances = chances[chosen]
        return found, Acceptance((), accepted[chosen], proven[chosen], found.refuted, chances)

    def _search_ends(self) -> float:
        """`auto` keeps back the time that the network may need."""
        undecided, left = self.grounded == UNDECIDED, self.deadline - deadline_after(0)
        if self.mode != "auto" or left <= 0 or not undecided.any():
            return self.deadline
        attacks = np.count_nonzero(np.logical_and(*undecided[self.framework.attacks.T]))
        return self.deadline - reserve(int(undecided.sum()), int(attacks), left)

    def _chances(self, found: Findings, wanted: NDArray[np.bool_]) -> NDArray[np.float32]:
        if not wanted.any() or deadline_after(0) >= self.due:
            return np.full(len(wanted), np.nan, np.float32)
        members, task = self.members or _members(None), cast(Task, self.task)
        return by_network(members, self.framework, self.grounded, task, found, wanted, self.due)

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


def _members(model: str | PathLike[str] | None) -> "tuple[Member, ...]":
    # Imported late, since most frameworks need no prediction.
    from gnnx.solver.network.weights import load_members, shipped

    return shipped() if model is None else load_members(model)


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
