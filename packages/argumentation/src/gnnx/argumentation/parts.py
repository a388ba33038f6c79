"""Pieces of a framework with no attack between them, which can be solved apart."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gnnx.argumentation.clock import time_left
from gnnx.argumentation.framework import Framework

# Small components share a solver, which costs more to set up than they do to solve.
SMALLEST_PART = 64


class Part(NamedTuple):
    """positions: `[arguments]`, where each of its arguments stands in the whole."""

    framework: Framework
    positions: NDArray[np.intp]


def parts_of(
    framework: Framework, kept: NDArray[np.bool_], deadline: float, single: bool = False
) -> Iterator[Part]:
    """The kept arguments in parts, the small ones first. With `single`, each is one component."""
    positions = np.flatnonzero(kept)
    if not len(positions):
        return
    time_left(deadline)
    rest, together = framework.restricted_to(kept), 1 if single else SMALLEST_PART
    if rest.size <= together:
        yield Part(rest, positions)
        return
    roots = roots_of(rest, deadline)
    order = np.lexsort((roots, np.bincount(roots)[roots]))
    ends = np.flatnonzero(np.diff(roots[order], append=-1)) + 1
    time_left(deadline)
    attacks = rest.reordered(order).attacks
    bounds = np.bincount(attacks[:, 0] + 1, minlength=rest.size + 1).cumsum()
    start = 0
    while start < rest.size:
        time_left(deadline)
        first, last = ends.searchsorted((start, start + together), "right")
        end = int(ends[max(first, last - 1)])
        inside = attacks[bounds[start] : bounds[end]] - np.int32(start)
        yield Part(Framework(end - start, inside), positions[order[start:end]])
        start = end


def roots_of(framework: Framework, deadline: float) -> NDArray[np.int32]:
    """`[arguments]`: the first argument of each one's component."""
    roots, links = np.arange(framework.size, dtype=np.int32), framework.attacks
    while len(links := links[links[:, 0] != links[:, 1]]):
        time_left(deadline)
        np.minimum.at(roots, np.maximum(*links.T), np.minimum(*links.T))
        while ((above := roots[roots]) != roots).any():
            roots = above
        links = roots[links]
    return roots
