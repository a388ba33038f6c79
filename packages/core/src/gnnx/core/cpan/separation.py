"""Which neighbourhoods an aggregator can tell apart, as in Theorem 1 and Corollary 1.

The theorem speaks of all weights and all embeddings of the features. Here both are drawn at random
several times, and a pair counts as confused only if no draw separates it.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import combinations, combinations_with_replacement
from typing import NamedTuple

import torch
from torch import Tensor

from gnnx.core.neighbourhoods import Edges, Neighbourhoods
from gnnx.core.plugins import Aggregator, Context

DRAWS = 8
WIDTH = 8
LETTERS = "abc"
NUMBERS = (1, 2, 3, 4)
TOLERANCE = 1e-4
"""Of the largest entry in either result. Rounding is a thousand times smaller."""

Build = Callable[[int, Context], Aggregator]
Feature = str | int


class Rooted(NamedTuple):
    """A graph that is judged by node 0. Each node's neighbourhood holds itself, first."""

    name: str
    features: tuple[Feature, ...]
    neighbourhoods: tuple[tuple[int, ...], ...]


class Pair(NamedTuple):
    first: Rooted
    second: Rooted

    def __str__(self) -> str:
        return f"{self.first.name} and {self.second.name}"


def star(members: Sequence[Feature]) -> Rooted:
    """A multiset as the neighbourhood of its first member."""
    nodes = tuple(range(len(members)))
    name = f"{{{', '.join(map(str, members))}}}"
    return Rooted(name, tuple(members), (nodes, *((leaf, 0) for leaf in nodes[1:])))


def ring(n: int) -> Rooted:
    around = tuple((i, (i - 1) % n, (i + 1) % n) for i in range(n))
    return Rooted(f"the ring of {n} nodes", ("a",) * n, around)


def complete(n: int) -> Rooted:
    around = tuple(tuple((i + step) % n for step in range(n)) for i in range(n))
    return Rooted(f"the complete graph of {n} nodes", ("a",) * n, around)


def multiples() -> Iterator[Pair]:
    """Theorem 1: (S, μ) and (S, k·μ)."""
    for members in ("a", "ab", "aab", "abb", "abc", "aabc"):
        for few, many in combinations((1, 2, 3, 5), 2):
            yield Pair(star(sorted(members * few)), star(sorted(members * many)))


def equal_sets() -> Iterator[Pair]:
    """The same features in other proportions."""
    return _pairs(LETTERS, LETTERS[0], lambda x, y: set(x) == set(y))


def equal_means() -> Iterator[Pair]:
    """Numbers with the same mean, in multisets of different sizes."""
    return _pairs(NUMBERS, 2, lambda x, y: len(x) != len(y) and sum(x) * len(y) == sum(y) * len(x))


def equal_sums() -> Iterator[Pair]:
    """Numbers with the same mean, in multisets of the same size."""
    return _pairs(NUMBERS, 2, lambda x, y: len(x) == len(y) and sum(x) == sum(y))


def ring_and_complete() -> Iterator[Pair]:
    """Corollary 1. All nodes of either graph are alike, so one layer decides for every depth."""
    return (Pair(ring(n), complete(n)) for n in range(4, 10))


CASES: dict[str, Callable[[], Iterator[Pair]]] = {
    "multiples": multiples,
    "equal sets": equal_sets,
    "equal means": equal_means,
    "equal sums": equal_sums,
    "ring, complete": ring_and_complete,
}


@cache
def pairs_of(case: str) -> tuple[Pair, ...]:
    """The smallest first."""
    return tuple(sorted(CASES[case](), key=lambda pair: sum(len(one.features) for one in pair)))


def confused_multiples(build: Build) -> Pair | None:
    """The smallest multiset and multiple that get one result. None if cardinality is preserved."""
    return next(iter(confused(build, pairs_of("multiples"))), None)


@torch.no_grad()
def confused(build: Build, pairs: Sequence[Pair]) -> list[Pair]:
    """Raises `ValueError` where a difference between results would prove nothing."""
    graphs = list(dict.fromkeys(graph for pair in pairs for graph in pair))
    edges, roots = _side_by_side(graphs)
    first, second = torch.tensor([[roots[graph] for graph in pair] for pair in pairs]).T
    features = [*LETTERS, *NUMBERS]
    rows = torch.tensor([features.index(x) for graph in graphs for x in graph.features])
    context = Context(degrees=tuple(edges.size.bincount().tolist()))
    apart = torch.zeros(len(pairs), dtype=torch.bool)
    with torch.random.fork_rng(devices=[]):
        for seed in range(DRAWS):
            torch.default_generator.manual_seed(seed)
            aggregator, states = _shaken(build(WIDTH, context)), _embedding()[rows]
            out, again = (aggregator(Neighbourhoods(edges, states.clone())) for _ in range(2))
            if not isinstance(out, Tensor) or out.shape != (edges.nodes, aggregator.out_width):
                raise ValueError("it does not return [nodes, out_width]")
            if not out.isfinite().all():
                raise ValueError("it returns values that are not finite")
            if _differ(out, again).any():
                raise ValueError("it gives different results for the same input")
            apart |= _differ(out[first], out[second])
    return [pair for pair, told in zip(pairs, apart.tolist(), strict=True) if not told]


def _pairs(
    values: Sequence[Feature], centre: Feature, alike: Callable[..., bool]
) -> Iterator[Pair]:
    """Among all multisets of up to five members. Multiples are left to their own case."""
    others = (rest for n in range(5) for rest in combinations_with_replacement(values, n))
    for x, y in combinations([(centre, *rest) for rest in others], 2):
        if alike(x, y) and Counter(x * len(y)) != Counter(y * len(x)):
            yield Pair(star(x), star(y))


def _side_by_side(graphs: Sequence[Rooted]) -> tuple[Edges, dict[Rooted, int]]:
    roots, nodes = {}, 0
    ends: list[tuple[int, int]] = []
    for graph in graphs:
        roots[graph] = nodes
        ends += [(nodes + i, nodes + j) for i, own in enumerate(graph.neighbourhoods) for j in own]
        nodes += len(graph.features)
    index, source = torch.tensor(ends).T.contiguous()
    return Edges(nodes, index, source), roots


def _embedding() -> Tensor:
    """`[features, width]`. Letters are unrelated. Numbers lie on a line, and keep their means."""
    origin, direction = torch.randn(2, WIDTH)
    numbers = origin + torch.tensor(NUMBERS).unsqueeze(1) * direction / 2
    return torch.cat([torch.randn(len(LETTERS), WIDTH), numbers])


def _shaken(aggregator: Aggregator) -> Aggregator:
    """A weight that starts at zero would hide what the aggregator can learn."""
    for parameter in aggregator.parameters():
        if parameter.requires_grad:
            parameter.add_(torch.randn_like(parameter) / 4)
    return aggregator.eval()


def _differ(a: Tensor, b: Tensor) -> Tensor:
    return (a - b).abs().amax(1) > TOLERANCE * torch.maximum(a.abs(), b.abs()).amax(1)
