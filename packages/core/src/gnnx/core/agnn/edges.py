"""The graph that the network sees: every attack in both directions, with its kind."""

from dataclasses import fields, replace
from typing import Any

import numpy as np
import torch

from gnnx.core.arrays import Ints
from gnnx.core.data import Frameworks
from gnnx.core.errors import InputError
from gnnx.core.neighbourhoods import Edges

ATTACKER, ATTACKED, MUTUAL, SELF = range(4)
"""What an edge's source is to its centre."""

FLAGS = ((1, 0, 0), (0, 1, 0), (1, 1, 0), (1, 1, 1))
"""For each kind, the paper's eᵢⱼ: the attack exists, the opposite attack exists, self-loop."""

KINDS = len(FLAGS)


def edges_of(frameworks: Frameworks) -> Edges:
    """The frameworks as one graph, with their arguments numbered consecutively."""
    nodes = int(frameworks.argument_offsets[-1])
    offsets, counts = (
        frameworks.argument_offsets.astype(np.int64),
        np.diff(frameworks.attack_offsets),
    )
    starts, stops = np.repeat(offsets[:-1], counts), np.repeat(offsets[1:], counts)
    attacker, target = (frameworks.attacks[:, end] + starts for end in (0, 1))
    # The kernels check no bounds.
    if any(((ends < starts) | (ends >= stops)).any() for ends in (attacker, target)):
        raise InputError("An attack names an argument that its framework does not have.")
    # One sort orders the edges by centre and brings the halves of a mutual attack together.
    keys = np.concatenate(
        [2 * (target * nodes + attacker) + ATTACKER, 2 * (attacker * nodes + target) + ATTACKED]
    )
    keys.sort()
    pairs, kinds = keys >> 1, keys & 1
    repeated = np.diff(pairs, prepend=-1) == 0
    kinds[:-1][repeated[1:]] = MUTUAL
    index, source = np.divmod(pairs[~repeated], nodes)
    kinds = np.where(index == source, SELF, kinds[~repeated])
    return Edges(nodes, *map(torch.from_numpy, (index, source, kinds)))


def arrays_of(edges: Edges) -> tuple[Ints, Ints, Ints]:
    """The offsets, the sources and the kinds, for the kernels."""
    assert edges.kinds is not None
    return edges.offsets.numpy(), edges.source.numpy(), edges.kinds.numpy()


def moved(edges: Edges, device: torch.device) -> Edges:
    values = {field.name: getattr(edges, field.name) for field in fields(edges)}
    tensors: dict[str, Any] = {k: v.to(device) for k, v in values.items() if torch.is_tensor(v)}
    return replace(edges, **tensors)
