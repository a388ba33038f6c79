"""The reason for a proven answer: a defending set, or an extension that leaves the argument out."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from gnnx.argumentation import OUT, Framework
from gnnx.argumentation.defences import defence
from gnnx.argumentation.grounded import grounded_order, labelling_of
from gnnx.solver.results import Explanation, Reply, names_of


def explained(framework: Framework, position: int, members: NDArray[np.bool_]) -> Explanation:
    """members: A complete extension, with the argument if it is accepted and otherwise without."""
    if members[position]:
        return _defended(framework, position, members)
    attackers = framework.attacks[framework.attacks[:, 1] == position, 0]
    standing = attackers[labelling_of(framework, members)[attackers] != OUT]
    unanswered = tuple(framework.names[attacker] for attacker in standing)
    return Explanation(extension=names_of(framework, members), unanswered=unanswered)


def _defended(framework: Framework, position: int, members: NDArray[np.bool_]) -> Explanation:
    rank = {member: place for place, member in enumerate(grounded_order(framework))}
    inside = members.tolist()

    def choose(defenders: Sequence[int], so_far: set[int]) -> int:
        """The earliest grounded defender keeps a grounded argument's defence free of circles."""
        able = (each for each in defenders if inside[each])
        return min(able, key=lambda each: (rank.get(each, len(rank)), each not in so_far))

    name = framework.names.__getitem__
    replies = [Reply(*map(name, each)) for each in defence(position, framework.attackers(), choose)]
    defenders = dict.fromkeys([name(position), *(reply.defender for reply in replies)])
    return Explanation(tuple(defenders), tuple(replies))
