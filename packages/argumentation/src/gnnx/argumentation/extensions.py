"""One extension, all of them, or their number. Each is `[arguments]`, true for its members.

Every function raises `TimeoutError` once the deadline has passed.
"""

from collections import Counter
from collections.abc import Iterator
from math import prod
from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray

from gnnx.argumentation.framework import Framework
from gnnx.argumentation.grounded import IN, UNDECIDED
from gnnx.argumentation.parts import parts_of
from gnnx.argumentation.semantics import investigate

Semantics = Literal["CO", "GR", "PR", "ST"]
SEMANTICS: tuple[Semantics, ...] = get_args(Semantics)
Members = NDArray[np.bool_]


def some_extension(
    framework: Framework, grounded: NDArray[np.int8], semantics: Semantics, deadline: float
) -> Members | None:
    """None if there is no extension, as happens only under ST."""
    if semantics == "PR":
        return preferred_above(framework, grounded, grounded == IN, deadline)
    if semantics == "ST":
        found = investigate(framework, grounded, ["DC-ST"], deadline, asked=())["DC-ST"]
        if found.exists is None:
            raise TimeoutError("the time limit has passed")
        return found.extension if found.exists else None
    members: Members = grounded == IN
    return members


def preferred_above(
    framework: Framework, grounded: NDArray[np.int8], members: Members, deadline: float
) -> Members:
    """A preferred extension that holds the members of a complete one."""
    members = members.copy()
    for part, positions in parts_of(framework, grounded == UNDECIDED, deadline):
        from gnnx.argumentation.enumeration import maximal

        members[positions] = maximal(part, members[positions], deadline)
    return members


def all_extensions(
    framework: Framework, grounded: NDArray[np.int8], semantics: Semantics, deadline: float
) -> Iterator[Members]:
    """Each extension once, as it is found."""
    first = some_extension(framework, grounded, semantics, deadline)
    if first is None:
        return
    yield first.copy()
    undecided = grounded == UNDECIDED
    if semantics != "GR" and undecided.any():
        from gnnx.argumentation.enumeration import others

        rest = framework.restricted_to(undecided)
        for other in others(rest, first[undecided], semantics, deadline):
            members = first.copy()
            members[undecided] = other
            yield members


def count_extensions(
    framework: Framework, grounded: NDArray[np.int8], semantics: Semantics, deadline: float
) -> int:
    """The product over the components, of which those that are written alike are counted once."""
    first = some_extension(framework, grounded, semantics, deadline)
    if first is None or semantics == "GR":
        return int(first is not None)
    counts: dict[bytes, int] = {}
    factors: Counter[int] = Counter()
    for part, positions in parts_of(framework, grounded == UNDECIDED, deadline, single=True):
        shape = part.attacks.tobytes()
        if shape not in counts:
            from gnnx.argumentation.enumeration import others

            counts[shape] = 1 + sum(1 for _ in others(part, first[positions], semantics, deadline))
        factors[counts[shape]] += 1
    return prod(pow(count, times) for count, times in factors.items())
