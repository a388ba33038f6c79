"""A large graph in blocks of neighbourhoods, so that a step needs little beyond the states."""

from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from gnnx.core.agnn.edges import KINDS, moved
from gnnx.core.arrays import Ints
from gnnx.core.neighbourhoods import Edges

EVERY_ROW: Tensor | slice = slice(None)


@dataclass(frozen=True, eq=False)
class BlockEdges(Edges):
    """kind_sizes: `[kinds, sources]`, `source_size` for each kind of edge."""

    kind_sizes: Tensor | None = None
    _cut: dict[int, Edges] = field(default_factory=dict, init=False, repr=False)

    def of_kind(self, kind: int) -> Edges:
        if kind not in self._cut:
            sizes = None if self.kind_sizes is None else self.kind_sizes[kind]
            self._cut[kind] = replace(super().of_kind(kind), source_size=sizes)
        return self._cut[kind]


class Block(NamedTuple):
    """The nodes that it updates, the rows of the states that it reads, and edges among those."""

    nodes: slice
    reads: Tensor | slice
    edges: Edges


def runs_of(ends: Ints, limit: float) -> list[tuple[int, int]]:
    """Cut items into runs that cost about `limit`, given their cumulative cost from zero."""
    cuts = np.flatnonzero(np.diff(ends[:-1] // limit, prepend=-1))
    return list(pairwise([*cuts.tolist(), len(ends) - 1]))


def blocks_of(
    edges: Edges, runs: list[tuple[int, int]], sized: bool, device: torch.device, apart: bool = True
) -> list[Block]:
    """One block for each run of nodes.

    sized: Whether `neighbour_size` will be read.
    apart: Whether a block reads only the rows that it needs, or all the states in place.
    """
    assert edges.kinds is not None
    sizes = kind_sizes = None
    if sized:
        sizes = edges.size.int()
        slots = edges.kinds * edges.nodes + edges.index
        kind_sizes = slots.bincount(minlength=KINDS * edges.nodes).view(KINDS, -1).int()
    blocks = []
    for first, last in runs:
        own, reads = slice(*edges.offsets[[first, last]].tolist()), EVERY_ROW
        centre, source = torch.arange(first, last), edges.source[own]
        if apart:
            found = np.unique(torch.cat([centre, source]).numpy(), return_inverse=True)
            reads, places = map(torch.from_numpy, found)
            centre, source = places.tensor_split([last - first])
        part = BlockEdges(
            nodes=last - first,
            index=edges.index[own] - first,
            source=source,
            kinds=edges.kinds[own],
            centre=centre,
            source_size=None if sizes is None else sizes[reads],
            kind_sizes=None if kind_sizes is None else kind_sizes[:, reads],
        )
        reads = reads.to(device) if isinstance(reads, Tensor) else reads
        blocks.append(Block(slice(first, last), reads, moved(part, device)))
    return blocks
