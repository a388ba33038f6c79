"""Deadlines, as readings of `time.monotonic`."""

from math import inf
from time import monotonic


def deadline_after(seconds: float | None) -> float:
    return monotonic() + (inf if seconds is None else seconds)


def time_left(deadline: float) -> float:
    """Seconds to the deadline. Raises `TimeoutError` once it has passed."""
    left = deadline - monotonic()
    if left <= 0:
        raise TimeoutError("the time limit has passed")
    return left
