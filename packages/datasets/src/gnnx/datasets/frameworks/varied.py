"""Generators with the shapes that applications and competitions bring, drawn as in `families`."""

from collections.abc import Callable
from math import isqrt

import numpy as np
from numpy.random import Generator

from gnnx.datasets.frameworks.families import FAMILIES, Matrix

Family = Callable[[Generator, int], Matrix]


def sparse(rng: Generator, n: int) -> Matrix:
    return _oriented(rng, rng.random((n, n)) < _spread(rng, 2, 12) / n)


def dense(rng: Generator, n: int) -> Matrix:
    return _oriented(rng, rng.random((n, n)) < _spread(rng, 0.1, 0.95))


def hubs(rng: Generator, n: int) -> Matrix:
    """Preferential attachment, with one to three edges for each new argument."""
    edges, ends = np.zeros((n, n), dtype=np.bool_), [0]
    for node, draws in enumerate(rng.random((n - 1, rng.choice([1, 1, 2, 3]))).tolist(), start=1):
        chosen = [ends[int(draw * len(ends))] for draw in draws]
        edges[node, chosen] = True
        ends += chosen + [node] * len(chosen)
    return _oriented(rng, edges)


def ring(rng: Generator, n: int) -> Matrix:
    """A small world. Some rings run one way, so that the parity of long cycles matters."""
    node = np.repeat(np.arange(n), reach := int(_spread(rng, 1, 9)))
    other = (node + np.tile(np.arange(reach), n) + 1) % n
    rewired = rng.random(len(node)) < _spread(rng, 0.02, 0.9)
    edges = np.zeros((n, n), dtype=np.bool_)
    edges[node, np.where(rewired, rng.integers(n, size=len(node)), other)] = True
    return edges if rng.random() < 0.2 else _oriented(rng, edges | edges.T)


def grid(rng: Generator, n: int) -> Matrix:
    places = np.divmod(np.arange(n), rng.integers(2, isqrt(n) + 1))
    down, across = (abs(place[:, None] - place) for place in places)
    distance = down + across if rng.random() < 0.7 else np.maximum(down, across)
    return _oriented(rng, (distance == 1) & (rng.random((n, n)) < rng.uniform(0.7, 1.2)))


def roads(rng: Generator, n: int) -> Matrix:
    """A transport network: places in the plane, each linked to the nearest earlier ones."""
    places = rng.random(n) + 1j * rng.random(n)
    distance = np.where(np.tri(n, k=-1), abs(places[:, None] - places), np.inf)
    links = 1 + rng.poisson(_spread(rng, 0.05, 1.5), n)
    return _oriented(rng, distance.argsort(axis=1).argsort(axis=1) < links[:, None])


def circuit(rng: Generator, n: int) -> Matrix:
    """A formula, as encodings of planning give: choices, gates on them, and some constraints."""
    choices = max(2, int(n * rng.uniform(0.1, 0.7)))
    group = np.arange(choices) // rng.choice([2, 2, 2, 3, 5])
    attacks = np.zeros((n, n), dtype=np.bool_)
    attacks[:choices, :choices] = (group[:, None] == group) & ~np.eye(choices, dtype=np.bool_)
    gates = np.repeat(np.arange(choices, n), 1 + rng.poisson(rng.uniform(0.2, 2.5), n - choices))
    before = np.where(rng.random(len(gates)) < rng.random(), choices, gates)
    # Inputs that lie close together often cover a whole choice, and so make a tautology.
    near = (rng.random(n)[gates] * before).astype(int) + rng.integers(3, size=len(gates))
    inputs = np.where(rng.random(len(gates)) < rng.random(), near % before, rng.integers(before))
    attacks[inputs, gates] = True
    constraints = choices + np.flatnonzero(rng.random(n - choices) < rng.choice([0, 0, 0.1, 0.5]))
    attacks[constraints, constraints] = True
    back = np.flatnonzero(rng.random(n) < rng.choice([0, 0.05, 0.3, 0.8]))
    attacks[back, rng.integers(n, size=len(back))] = True
    return attacks


def assumptions(rng: Generator, n: int) -> Matrix:
    """Structured arguments: each rests on assumptions, and may conclude the contrary of one."""
    count = int(_spread(rng, 4, n / 2 + 4))
    rests_on = rng.random((n, count)) < _spread(rng, 0.2, 2.5) / count
    rests_on[np.arange(n), np.arange(n) % count] = True
    contrary = rng.integers(count, size=n)
    return rests_on.T[contrary] & (rng.random((n, 1)) < rng.uniform(0.3, 1))


def blocks(rng: Generator, n: int) -> Matrix:
    """A block model. Each ordered pair of groups has its own density, and many have none."""
    count = int(rng.integers(2, 9))
    group = rng.choice(count, size=n, p=rng.dirichlet(np.full(count, 2.0)))
    density = rng.random((count, count)) ** rng.uniform(0.5, 3)
    density *= rng.random((count, count)) < rng.uniform(0.3, 0.9)
    density[np.diag_indices(count)] *= rng.random(count) < 0.5
    attacks = rng.random((n, n)) < density[group][:, group]
    returned = (rng.random((count, count)) < rng.uniform(-0.3, 0.7))[group][:, group]
    return _with_loops(rng, attacks | (attacks & returned).T)


def communities(rng: Generator, n: int) -> Matrix:
    """Frameworks of other families, with attacks from earlier to later ones and a few back."""
    count = int(rng.integers(2, max(3, min(n // 6, 9))))
    group = np.arange(n) * count // n
    forward = _spread(rng, 0.2, 6) / n
    chance = np.where(group[:, None] < group, forward, forward * rng.choice([0, 0, 0.1, 1]))
    attacks = rng.random((n, n)) < chance
    parts = [*FAMILIES.values(), sparse, dense, dense, ring, circuit, blocks]
    for number in range(count):
        members = np.flatnonzero(group == number)
        attacks[np.ix_(members, members)] = parts[rng.integers(len(parts))](rng, len(members))
    return attacks


def geometric(rng: Generator, n: int) -> Matrix:
    """Arguments in the plane, of which each attacks most of those within its own range."""
    places = rng.random(n) + 1j * rng.random(n)
    reach = np.sqrt(_spread(rng, 3, 12) / (np.pi * n)) * rng.uniform(0.5, 1.5, (n, 1))
    near = abs(places[:, None] - places) < reach
    return _with_loops(rng, near & (rng.random((n, n)) < rng.uniform(0.5, 1)))


def camps(rng: Generator, n: int) -> Matrix:
    """A debate: a few camps attack each other, and some arguments are far more active."""
    camp, activity = rng.integers(rng.integers(2, 5), size=n), rng.lognormal(0, 1, (2, n))
    across = np.where(camp[:, None] != camp, 1, rng.choice([0, 0.02, 0.1]))
    chance = across * np.outer(activity[0], activity[1] ** 0.3) * _spread(rng, 3, 30) / n
    return _with_loops(rng, rng.random((n, n)) < chance)


def preferences(rng: Generator, n: int) -> Matrix:
    """Symmetric conflicts, in which an attack fails if its target is clearly preferred."""
    conflicts = np.tril(rng.random((n, n)) < _spread(rng, 3, 40) / n, -1)
    value = rng.random(n)
    noise = rng.normal(0, rng.uniform(0, 0.4), (n, n))
    return (conflicts | conflicts.T) & (value[:, None] + rng.uniform(0.1, 0.7) > value + noise)


def _spread(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _oriented(rng: Generator, edges: Matrix) -> Matrix:
    """The edges below the diagonal as attacks. None, some or nearly all of them are mutual."""
    edges = np.tril(edges, -1)
    mutual = rng.random(edges.shape) < rng.choice([0, rng.random() ** 2, rng.random()])
    turned = rng.random(edges.shape) < 0.5
    return _with_loops(rng, (edges & (mutual | turned)) | (edges & (mutual | ~turned)).T)


def _with_loops(rng: Generator, attacks: Matrix) -> Matrix:
    share = _spread(rng, 0.01, 0.4) if rng.random() < 0.25 else 0
    np.fill_diagonal(attacks, rng.random(len(attacks)) < share)
    return attacks
