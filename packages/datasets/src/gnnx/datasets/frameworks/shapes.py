"""What PBBG rejects a framework for: falling apart, or repeating one drawn before."""

import numpy as np
from numpy.typing import NDArray

from gnnx.datasets.frameworks.families import Matrix

ROUNDS = 6
Hashes = NDArray[np.uint64]


def is_connected(attacks: Matrix) -> bool:
    """Whether every argument is reached when the attacks' directions are ignored."""
    linked = attacks | attacks.T
    reached = np.arange(len(attacks)) == 0
    count = 0
    while count < (count := int(reached.sum())):
        reached |= linked[reached].any(axis=0)
    return count == len(attacks)


def shape_key(attacks: Matrix) -> int:
    """A number that isomorphic frameworks share, by colour refinement.

    The few other pairs that share it are alike to a message-passing network as well, so they too
    are best kept out of different splits.
    """
    # One odd weight for each way in which two arguments can be related, and zero for none.
    relation = attacks + 2 * attacks.T.astype(np.uint64)
    weights = (_scrambled(relation) | np.uint64(1)) * (relation > 0)
    colours = _scrambled(attacks.diagonal().astype(np.uint64) + np.uint64(1))
    for _ in range(ROUNDS):
        colours = _scrambled(colours + np.matmul(weights, colours))
    return int(colours.sum())


def _scrambled(values: Hashes) -> Hashes:
    for multiplier in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        values = values * np.uint64(multiplier)
        values ^= values >> np.uint64(31)
    return values
