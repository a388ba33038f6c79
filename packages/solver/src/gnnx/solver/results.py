"""What `solve` returns: one type for each kind of question. Arguments appear by name."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gnnx.argumentation import UNKNOWN, Framework

Names = tuple[str, ...]


class Answer(NamedTuple):
    """`accepted` is a prediction unless `proven`, and None where `exact` ran out of time."""

    accepted: bool | None
    proven: bool

    def __bool__(self) -> bool:
        raise TypeError("An answer is not a truth value. Read its .accepted and .proven.")


@dataclass(frozen=True, eq=False, repr=False)
class Acceptance(Mapping[str, Answer]):
    """DC or DS for all arguments: a mapping from names to answers, in the framework's order.

    accepted: `[arguments]`, 1, 0 or `UNKNOWN`.
    proven: `[arguments]`.
    no_extension: It is proven that there is no extension, so the answers hold vacuously.
    probabilities: `[arguments]`, if the network was asked. See `probability`.
    """

    names: Names
    accepted: NDArray[np.int8]
    proven: NDArray[np.bool_]
    no_extension: bool = False
    probabilities: NDArray[np.float32] | None = None

    def __getitem__(self, name: str) -> Answer:
        position = self._positions[name]
        return answer_of(self.accepted[position], self.proven[position])

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.names)

    def __repr__(self) -> str:
        accepted, proven = (self.accepted == 1).sum(), self.proven.sum()
        return f"<Acceptance of {len(self)} arguments: {accepted} accepted, {proven} proven>"

    def probability(self, name: str) -> float | None:
        """That the argument is accepted: 1 or 0 if that is proven, and otherwise the network's
        estimate. None where there is neither.
        """
        position = self._positions[name]
        if self.proven[position]:
            return float(self.accepted[position])
        chance = np.nan if self.probabilities is None else self.probabilities[position]
        return None if np.isnan(chance) else float(chance)

    def kinds(self) -> tuple[list[tuple[Answer, float | None]], list[int]]:
        """The different answers, and which of them each argument has. For quick bulk output.

        Each comes with its entry in `probabilities`, if it has one, to four decimals.
        """
        codes = 2 * self.accepted.astype(np.int32) + self.proven
        if self.probabilities is not None:
            codes += 8 * np.nan_to_num(np.rint(1e4 * self.probabilities) + 1).astype(np.int32)
        distinct, which = np.unique(codes + 2, return_inverse=True)
        kinds = [
            (answer_of(*divmod(code - 2, 2)), (step - 1) / 1e4 if step else None)
            for step, code in (divmod(each, 8) for each in distinct.tolist())
        ]
        return kinds, which.tolist()

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.names)}


class Reply(NamedTuple):
    """`attacker` attacks `target`, and `defender` attacks `attacker`."""

    target: str
    attacker: str
    defender: str


@dataclass(frozen=True)
class Explanation:
    """Why an answer holds. One of the first, third and last fields is set.

    defenders: An admissible set that holds the accepted argument.
    replies: How that set answers each of its attackers.
    extension: An extension that leaves the rejected argument out.
    unanswered: The argument's attackers that this extension does not attack.
    no_extension: There is no extension, so the answer holds vacuously.
    """

    defenders: Names | None = None
    replies: tuple[Reply, ...] = ()
    extension: Names | None = None
    unanswered: Names = ()
    no_extension: bool = False


@dataclass(frozen=True)
class Decision:
    """DC or DS for one argument. `accepted` and `proven` are as in `Answer`.

    witness: An extension with the argument (DC, accepted) or without it (DS, rejected).
    explanation: Given on request. Both need a proven answer, and may run out of time themselves.
    probability: As `Acceptance.probability`.
    """

    argument: str
    accepted: bool | None
    proven: bool
    witness: Names | None = None
    explanation: Explanation | None = None
    probability: float | None = field(default=None, compare=False)

    __bool__ = Answer.__bool__


@dataclass(frozen=True)
class Extension:
    """SE. `members` is None if there is no extension (`proven`) or time ran out (not `proven`)."""

    members: Names | None
    proven: bool


@dataclass(frozen=True)
class Extensions:
    """EE. Each iteration searches anew, under the time limit, and keeps no extension.

    If time runs out before the list is proven complete, it raises `TimeoutError`.
    """

    _search: Callable[[], Iterator[Names]] = field(repr=False)

    def __iter__(self) -> Iterator[Names]:
        return self._search()


@dataclass(frozen=True)
class Count:
    """CE. `count` is None if time ran out."""

    count: int | None
    proven: bool


Result = Acceptance | Decision | Extension | Extensions | Count


def answer_of(accepted: int, proven: int) -> Answer:
    return Answer(None if accepted == UNKNOWN else bool(accepted), bool(proven))


def names_of(framework: Framework, members: NDArray[np.bool_]) -> Names:
    return tuple(compress(framework.names, members.tolist()))
