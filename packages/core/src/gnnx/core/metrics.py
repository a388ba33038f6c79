"""Scores for yes-or-no predictions about arguments."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gnnx.core.arrays import Ints


def confusion(predicted: NDArray[np.bool_], labels: Ints, offsets: Ints | None = None) -> Ints:
    """Count true negatives, false positives, false negatives and true positives, in that order.

    The result is `[4]`, or `[frameworks, 4]` given the offsets of each framework's arguments.
    Arguments whose label is unknown are left out.
    """
    known = labels >= 0
    cells = 2 * labels[known].astype(np.int64) + predicted[known]
    if offsets is None:
        return np.bincount(cells, minlength=4)
    count = len(offsets) - 1
    owners = np.repeat(np.arange(count), np.diff(offsets))[known]
    return np.bincount(4 * owners + cells, minlength=4 * count).reshape(count, 4)


def mcc(counts: Ints) -> Any:
    """Matthews' correlation for counts of `[..., 4]`, or 0 where a row or a column is empty.

    To pool frameworks, sum their counts first.
    """
    tn, fp, fn, tp = np.moveaxis(counts.astype(np.float64), -1, 0)
    spread = np.sqrt((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn))
    return (tp * tn - fp * fn) / np.maximum(spread, 1)
