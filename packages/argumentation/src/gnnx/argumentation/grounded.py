"""The grounded labelling, which visits each attack at most once."""

import numpy as np
from numpy.typing import NDArray

from gnnx.argumentation.framework import Framework, grouped

IN, OUT, UNDECIDED = 1, 0, -1


def grounded_labelling(framework: Framework) -> NDArray[np.int8]:
    """`[arguments]`: `IN` once all its attackers are `OUT`, and `OUT` once one is `IN`."""
    attackers, targets = framework.attacks.T
    counts = np.bincount(targets, minlength=framework.size)
    labels = np.full(framework.size, UNDECIDED, dtype=np.int8)
    accepted: list[int] = np.flatnonzero(counts == 0).tolist()
    if not accepted:
        return labels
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
    labels[accepted] = IN
    labels[np.frombuffer(defeated, dtype=np.bool_)] = OUT
    return labels
