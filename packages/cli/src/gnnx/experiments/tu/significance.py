"""Whether two rows differ, from their scores on the same folds."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import stats


def paired_p(differences: NDArray[np.float64], overlap: float = 0.0) -> float | None:
    """Two-sided: the paired t-test, or with `overlap` that of Nadeau and Bengio (2003).

    There is no p-value for one fold, or where all folds differ by the same amount.

    overlap: A fold's test graphs over its training graphs. Folds share most of what they train
        on, so their scores move together, and more folds cannot shrink that part of the variance.
    """
    folds = len(differences)
    if folds < 2:
        return None
    mean, variance = round(differences.mean(), 12), round(differences.var(ddof=1), 20)
    if not variance:  # a few folds can agree by chance, which is no certainty
        return None if mean else 1.0
    t = mean / np.sqrt(variance * (1 / folds + overlap))
    return float(2 * stats.t.sf(abs(t), folds - 1))


def holm(ps: Sequence[float | None]) -> list[float | None]:
    """The p-values that allow for having made all of these comparisons (Holm, 1979)."""
    made = sorted((p, position) for position, p in enumerate(ps) if p is not None)
    adjusted: list[float | None] = [None] * len(ps)
    highest = 0.0
    for rank, (p, position) in enumerate(made):
        adjusted[position] = highest = max(highest, min(1.0, (len(made) - rank) * p))
    return adjusted
