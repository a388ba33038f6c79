"""Places for the arguments of a small framework, by stress majorisation (Gansner et al., 2004)."""

import numpy as np
from numpy.typing import NDArray

from gnnx.argumentation import Framework

STEPS = 200


def positions(framework: Framework) -> NDArray[np.float64]:
    """`[arguments, 2]`, wider than high, with about one unit between neighbours."""
    size = framework.size
    if size < 3:
        return np.eye(size, 2, -1)
    ideal = _distances(framework)
    centring = np.eye(size) - 1 / size
    values, vectors = np.linalg.eigh(-centring @ ideal**2 @ centring / 2)
    points = vectors[:, -2:] * np.sqrt(np.abs(values[-2:]))
    # Arguments with the same neighbours would otherwise stay on one spot.
    points += np.random.default_rng(0).normal(scale=0.05, size=points.shape)
    weights = np.divide(1, ideal**2, out=np.zeros_like(ideal), where=ideal > 0)
    inverse = np.linalg.pinv(np.diag(weights.sum(1)) - weights, hermitian=True, rcond=1e-10)
    for _ in range(STEPS):
        actual = np.linalg.norm(points[:, None] - points, axis=2)
        pulls = weights * ideal / np.maximum(actual, 1e-9)
        points = inverse @ (np.diag(pulls.sum(1)) - pulls) @ points
    turned: NDArray[np.float64] = points @ np.linalg.svd(points, full_matrices=False)[2].T
    return turned if turned[0, 0] <= 0 else -turned


def _distances(framework: Framework) -> NDArray[np.float64]:
    """`[arguments, arguments]`: attacks on the shortest path, in either direction."""
    steps: NDArray[np.float64] = np.full((framework.size, framework.size), np.inf)
    steps[tuple(framework.attacks.T)] = 1
    steps = np.minimum(steps, steps.T)
    np.fill_diagonal(steps, 0)
    for via in range(framework.size):
        steps = np.minimum(steps, steps[:, via, None] + steps[via])
    apart = np.isinf(steps)
    steps[apart] = max(2, 0.6 * steps[~apart].max() + 1)
    return steps
