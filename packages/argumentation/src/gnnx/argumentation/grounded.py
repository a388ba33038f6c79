"""The grounded labelling, which visits each attack at most once."""

import numpy as np
from numpy.typing import NDArray

from gnnx.argumentation.framework import Framework, grouped

IN, OUT, UNDECIDED = 1, 0, -1


def grounded_labelling(framework: Framework) -> NDArray[np.int8]:
    """`[arguments]`: `IN` once all its attackers are `OUT`, and `OUT` once one is `IN`."""
    members = np.zeros(framework.size, dtype=np.bool_)
    members[grounded_order(framework)] = True
    return labelling_of(framework, members)


def labelling_of(framework: Framework, members: NDArray[np.bool_]) -> NDArray[np.int8]:
    """`[arguments]`: an extension is `IN`, what it attacks `OUT`, and the rest `UNDECIDED`."""
    attackers, targets = framework.attacks.T
    labels = np.full(framework.size, UNDECIDED, dtype=np.int8)
    labels[members] = IN
    labels[targets[members[attackers]]] = OUT
    return labels


def grounded_order(framework: Framework) -> list[int]:
    """The grounded extension, in an order in which earlier members defend each later one."""
    attackers, targets = framework.attacks.T
    counts = np.bincount(targets, minlength=framework.size)
    accepted: list[int] = np.flatnonzero(counts == 0).tolist()
    if not accepted:
        return accepted
    attacked, starts = grouped(framework.size, attackers, targets)
    standing: list[int] = counts.tolist()
    defeated = bytearray(framework.size)
    for winner in accepted:  # The list grows as it is read.
        for loser in attacked[starts[winner] : starts[winner + 1]]:
            if not defeated[loser]:
                defeated[loser] = True
                for relieved in attacked[starts[loser] : starts[loser + 1]]:
                    standing[relieved] -= 1
                    if not standing[relieved]:
                        accepted.append(relieved)
    return accepted
