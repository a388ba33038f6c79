"""What the network sees of a batch: the arguments that the grounded extension leaves undecided."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from gnnx.core.agnn.edges import SELF, edges_of, moved
from gnnx.core.arrays import Ints, offsets_of
from gnnx.core.data import Frameworks
from gnnx.core.neighbourhoods import Edges

KINDS = SELF
"""Attacker, attacked and mutual. A self-attack is no edge here, but one of the `FACTS`."""

FACTS = KINDS + 1


@dataclass(frozen=True, eq=False)
class Graph:
    """One copy of the frameworks for each sample. Row `sample * arguments + a` is argument a.

    slots: Neighbourhood `KINDS * row + kind` holds a row's neighbours of that kind, and reads
        their messages of that kind, which are numbered alike.
    members: One neighbourhood for each sample and framework, which holds its rows.
    facts: `[rows, FACTS]`, whether it has a neighbour of each kind, and attacks itself.
    """

    samples: int
    slots: Edges
    members: Edges
    facts: Tensor


def graph_of(frameworks: Frameworks, samples: int, device: torch.device) -> Graph:
    edges = edges_of(frameworks)
    assert edges.kinds is not None
    index, source, kinds = edges.index.numpy(), edges.source.numpy(), edges.kinds.numpy()
    counts = np.bincount(FACTS * index + kinds, minlength=FACTS * edges.nodes).reshape(-1, FACTS)
    slot, message = KINDS * index + kinds, KINDS * source + kinds
    order = np.flatnonzero(kinds != SELF)
    order = order[slot[order].argsort(kind="stable")]
    owner = np.repeat(np.arange(len(frameworks)), np.diff(frameworks.argument_offsets))

    def copies(positions: Ints, stride: int) -> Tensor:
        return torch.from_numpy((positions + stride * np.arange(samples)[:, None]).ravel())

    count, rows = KINDS * edges.nodes, samples * edges.nodes
    slots = Edges(samples * count, copies(slot[order], count), copies(message[order], count))
    members = Edges(samples * len(frameworks), copies(owner, len(frameworks)), torch.arange(rows))
    facts = torch.from_numpy(counts > 0).float().repeat(samples, 1)
    return Graph(samples, moved(slots, device), moved(members, device), facts.to(device))


def undecided_part(frameworks: Frameworks) -> tuple[Frameworks, NDArray[np.bool_]]:
    """The frameworks without their grounded extensions and what those attack, and who is kept.

    A framework of which nothing is left is dropped.
    """
    first = np.repeat(frameworks.argument_offsets[:-1], np.diff(frameworks.attack_offsets))
    attacks = frameworks.attacks + first[:, None]
    grounded = frameworks.accepted["DS-GR"] == 1
    kept = ~grounded
    kept[attacks[grounded[attacks[:, 0]], 1]] = False
    inside, position = kept[attacks].all(axis=1), offsets_of(kept)
    rest = Frameworks(
        position[frameworks.argument_offsets],
        offsets_of(inside)[frameworks.attack_offsets],
        (position[attacks] - position[first, None])[inside].astype(np.int32),
        {task: labels[kept] for task, labels in frameworks.accepted.items()},
        frameworks.names,
        frameworks.families,
    )
    return rest.select(np.flatnonzero(np.diff(rest.argument_offsets))), kept
