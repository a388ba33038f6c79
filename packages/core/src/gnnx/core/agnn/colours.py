"""Weisfeiler-Leman colours, by which the network computes each distinct state once.

All arguments start alike. So those of one colour after t rounds have one state for t steps of a
pure aggregator, and any of them can stand for the others.
"""

from dataclasses import replace

import numpy as np
import torch

from gnnx.core.agnn.edges import KINDS, arrays_of
from gnnx.core.arrays import Ints, spans
from gnnx.core.kernels.hashing import hash_neighbourhoods, hash_rows, number_hashes
from gnnx.core.neighbourhoods import Edges

_NOT_WORTH_IT = 0.99
"""The share of arguments with colours of their own above which colours do not repay their cost."""


def compressed(edges: Edges, steps: int) -> tuple[Edges, Ints | None]:
    """The graph of the colours and each node's colour, or else the same graph and None."""
    assert edges.kinds is not None
    # A copy, so that the cuts by kind are freed on return.
    by_kind = map(replace(edges).of_kind, range(KINDS))
    arrays = [arrays_of(part)[:2] for part in by_kind]
    colours: Ints = np.zeros(edges.nodes, np.int32)
    count = 1
    for _ in range(steps + 1):  # `neighbour_size` looks one round further
        hashes = np.hstack([hash_neighbourhoods(colours, *part) for part in arrays])
        colours, examples = number_hashes(hash_rows(hashes.view(np.int64)))
        if len(examples) > _NOT_WORTH_IT * edges.nodes:
            return edges, None
        if len(examples) == count:
            break
        count = len(examples)
    kept, of_node = (
        torch.from_numpy(spans(edges.offsets.numpy(), examples)),
        torch.from_numpy(colours),
    )
    index, source = (of_node[ends[kept]].long() for ends in (edges.index, edges.source))
    return Edges(len(examples), index, source, edges.kinds[kept]), colours
