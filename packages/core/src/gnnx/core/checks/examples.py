"""Small inputs, smallest first, so that the first one to fail can be read."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from random import Random

import numpy as np
import torch
from torch import Tensor

from gnnx.core.arrays import offsets_of
from gnnx.core.data import Frameworks, Graphs
from gnnx.core.neighbourhoods import Edges

WIDTH = 4
_SHOWN = 12

Member = tuple[int, int]
"""An edge's source and its kind."""


@dataclass(frozen=True, eq=False)
class Example:
    """Each node's neighbourhood, and its state."""

    members: Sequence[Sequence[Member]]
    states: Tensor
    edge_kinds: int = 1

    def edges(self) -> Edges:
        rows = [(node, *member) for node, own in enumerate(self.members) for member in own]
        index, source, kinds = torch.tensor(rows, dtype=torch.long).view(-1, 3).T.contiguous()
        return Edges(len(self.members), index, source, kinds if self.edge_kinds > 1 else None)

    def beside(self, other: "Example") -> "Example":
        """Both as one batch, with the other's nodes first."""
        shift = len(other.members)
        moved = [[(source + shift, kind) for source, kind in own] for own in self.members]
        states = torch.cat([other.states, self.states])
        return replace(self, members=[*other.members, *moved], states=states)

    def __str__(self) -> str:
        lines = []
        for node, own in enumerate(self.members[:_SHOWN]):
            names = [f"{j} (kind {k})" if self.edge_kinds > 1 else str(j) for j, k in own[:_SHOWN]]
            more = f", ... ({len(own):,} in all)" if own[_SHOWN:] else ""
            state = written(self.states[node])
            lines.append(f"  node {node}: state {state}, neighbours [{', '.join(names)}{more}]")
        return "\n".join(["Input:", *lines, *(["  ..."] if self.members[_SHOWN:] else [])])


def written(row: Tensor) -> str:
    numbers = [f"{value:.4g}" for value in row.flatten().tolist()]
    return f"[{', '.join(numbers[:_SHOWN])}{', ...' if numbers[_SHOWN:] else ''}]"


def example(
    sources: Sequence[Sequence[int]], edge_kinds: int = 1, width: int = WIDTH, seed: int = 0
) -> Example:
    """States have two decimals, so that they print whole, and never tie within a channel."""
    random, nodes = Random(seed), len(sources)
    values = [value for value in range(-max(200, nodes), max(200, nodes)) if value]
    columns = [random.sample(values, nodes) for _ in range(width)]
    members = [[(j, random.randrange(edge_kinds)) for j in own] for own in sources]
    return Example(members, torch.tensor(columns).T.contiguous() / 100, edge_kinds)


def examples(edge_kinds: int, width: int = WIDTH) -> Iterator[Example]:
    """None has an empty neighbourhood."""
    yield example([[0, 1], [1]], edge_kinds, width)
    yield example([[0, 1, 2], [1, 0], [2]], edge_kinds, width, seed=1)
    for nodes in 4, 5, 6, 8, 24:
        random = Random(nodes)
        sizes = [nodes, *(random.randint(1, nodes) for _ in range(nodes - 1))]
        yield example([random.sample(range(nodes), n) for n in sizes], edge_kinds, width, nodes)


def toy_graphs(count: int, nodes: int) -> Graphs:
    """Sparse graphs with three node labels, so that many neighbourhoods are alike."""
    random = np.random.default_rng(0)
    sizes = random.integers(nodes // 2, nodes + 1, count)
    offsets, pairs = offsets_of(sizes), []
    for start, size in zip(offsets, sizes, strict=False):
        upper = np.triu(random.random((size, size)) < 2.5 / size, 1)
        pairs.append(np.argwhere(upper | upper.T) + start)
    node, neighbour = np.concatenate(pairs).T
    return Graphs(
        offsets,
        offsets_of(np.bincount(node, minlength=offsets[-1])),
        neighbour.astype(np.int32),
        np.arange(count) % 2,
        ("even", "odd"),
        random.integers(3, size=(offsets[-1], 1)),
    )


def toy_frameworks(count: int, arguments: int) -> Frameworks:
    """With edges of all kinds. The labels only mark the unattacked arguments."""
    attacked = np.random.default_rng(0).random((count, arguments, arguments)) < 2 / arguments
    attacked[:, 0] = attacked[:, :, 0] = False
    names = tuple(map(str, range(count)))
    return Frameworks(
        offsets_of(np.full(count, arguments)),
        offsets_of(attacked.sum((1, 2))),
        np.ascontiguousarray(np.argwhere(attacked)[:, 1:], np.int32),
        {"DS-PR": (~attacked.any(1)).ravel().astype(np.int8)},
        names,
        names,
    )
