"""The seven PBBG generators. Each draws `[n, n]` truth values: does the row attack the column?"""

from collections.abc import Callable
from math import ceil

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

Matrix = NDArray[np.bool_]


def erdos_renyi(rng: Generator, n: int) -> Matrix:
    return _directed(rng, _pairs(rng, n, rng.uniform(0.25, 0.49)))


def barabasi_albert(rng: Generator, n: int) -> Matrix:
    # A node stands in `ends` once for each of its edges, so a uniform pick is preferential.
    ends = [1, 0]
    for node, draw in enumerate(rng.random(n - 2).tolist(), start=2):
        ends += (node, ends[int(draw * len(ends))])
    tree = np.zeros((n, n), dtype=np.bool_)
    tree[ends[::2], ends[1::2]] = True
    return _with_cycles(rng, _directed(rng, tree))


def watts_strogatz(rng: Generator, n: int) -> Matrix:
    half_degree = rng.integers(1, n // 2)
    ahead = (np.arange(n) - np.arange(n)[:, None]) % n
    edges = (ahead > 0) & (ahead <= half_degree)
    rewired = edges & (rng.random((n, n)) < rng.uniform(0.01, 0.24))
    for node, old in np.argwhere(rewired).tolist():
        free = (~(edges[node] | edges[:, node]) & (ahead[node] > 0)).nonzero()[0]
        if len(free):
            edges[node, old] = False
            edges[node, free[rng.integers(len(free))]] = True
    return _with_cycles(rng, _directed(rng, edges))


def afgen(rng: Generator, n: int) -> Matrix:
    pairs = _pairs(rng, n, rng.uniform(0.01, 0.19))
    mutual = pairs & (rng.random((n, n)) < rng.uniform(0.01, 0.39))
    return _directed(rng, pairs) | mutual | mutual.T


def grounded(rng: Generator, n: int) -> Matrix:
    attacks = _pairs(rng, n, 0.02)
    idle = np.flatnonzero(~attacks.any(axis=1))
    links = np.zeros_like(attacks)
    links[idle, rng.integers(n, size=len(idle))] = True
    return attacks | _directed(rng, links)


def scc(rng: Generator, n: int) -> Matrix:
    groups = int(rng.integers(1, 51))
    group = rng.integers(groups, size=n)
    linked = _pairs(rng, groups, 0.3)[group][:, group]
    return rng.random((n, n)) < np.where(group[:, None] == group, 0.5, 0.1 * linked)


def stable(rng: Generator, n: int) -> Matrix:
    extensions, size, drawn = rng.integers(ceil(n / 3), n, size=3).tolist()
    core = rng.integers(n, size=drawn)
    later, earlier = _pairs(rng, drawn, 0.2).nonzero()
    attacks = np.zeros((n, n), dtype=np.bool_)
    attacks[core[later], core[earlier]] = True
    # Each row is a shuffle of the arguments, whose head is one planted subset.
    orders = rng.random((extensions, n)).argsort(axis=1)
    members = np.take_along_axis(orders, rng.integers(size, size=(extensions, n)), axis=1)
    attacked = (np.arange(n) >= size) & (np.bincount(core, minlength=n)[orders] == 0)
    attacks[members[attacked], orders[attacked]] = True
    return attacks


FAMILIES: dict[str, Callable[[Generator, int], Matrix]] = {
    "erdos-renyi": erdos_renyi,
    "barabasi-albert": barabasi_albert,
    "watts-strogatz": watts_strogatz,
    "afgen": afgen,
    "grounded": grounded,
    "scc": scc,
    "stable": stable,
}


def _pairs(rng: Generator, n: int, probability: float) -> Matrix:
    """Each unordered pair with this probability, from the later argument to the earlier."""
    return (rng.random((n, n)) < probability) & np.tri(n, k=-1, dtype=np.bool_)


def _directed(rng: Generator, edges: Matrix) -> Matrix:
    turned = rng.random(edges.shape) < 0.5
    attacks: Matrix = (edges & ~turned) | (edges & turned).T
    return attacks


def _with_cycles(rng: Generator, attacks: Matrix) -> Matrix:
    """Make random attacks mutual until few enough strongly connected components are left."""
    n = len(attacks)
    limit = n * (1 - rng.uniform(0.01, 0.24)) + 1
    reaches = np.eye(n, dtype=np.bool_) | attacks
    for _ in range(n.bit_length()):
        paths = reaches.astype(np.float32)
        reaches = paths @ paths > 0
    edges = np.argwhere(attacks)
    for edge in rng.permutation(len(edges)):
        first_of_component = (reaches & reaches.T).argmax(axis=1) == np.arange(n)
        if np.count_nonzero(first_of_component) < limit:
            break
        attacker, target = edges[edge]
        attacks[target, attacker] = True
        reaches |= reaches[:, target, None] & reaches[attacker]
    return attacks
