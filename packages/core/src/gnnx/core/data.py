"""Packed graphs and frameworks, and the datasets that a dataset plugin returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import NDArray

from gnnx.core.arrays import Floats, Ints, digest_of, offsets_of, spans

Task = Literal["DC-GR", "DS-GR", "DC-CO", "DS-CO", "DC-ST", "DS-ST", "DC-PR", "DS-PR"]
TASKS: tuple[Task, ...] = get_args(Task)
UNKNOWN = -1


@dataclass(frozen=True, eq=False)
class Graphs:
    """Undirected graphs, with their nodes numbered consecutively across the set.

    node_offsets: `[graphs + 1]`, where each graph's nodes start.
    edge_offsets: `[nodes + 1]`, where each node's neighbours start.
    neighbours: `[entries]`, int32. An edge is listed from both ends, and a self-loop once.
    targets: `[graphs]`, each graph's position in `classes`.
    classes: The class labels as the user wrote them.
    node_labels: `[nodes, columns]`, integers as the user wrote them.
    node_attributes: `[nodes, columns]`, float32.
    one_hot: If the labels are positions in one-hot rows, the width of those rows; else 0.
    """

    node_offsets: Ints
    edge_offsets: Ints
    neighbours: Ints
    targets: Ints
    classes: tuple[str, ...]
    node_labels: Ints | None = None
    node_attributes: Floats | None = None
    one_hot: int = 0

    def __len__(self) -> int:
        return len(self.node_offsets) - 1

    def select(self, chosen: Ints) -> "Graphs":
        nodes = spans(self.node_offsets, chosen)
        renumbered = np.zeros(self.node_offsets[-1], np.int32)
        renumbered[nodes] = np.arange(len(nodes))
        return replace(
            self,
            node_offsets=offsets_of(np.diff(self.node_offsets)[chosen]),
            edge_offsets=offsets_of(np.diff(self.edge_offsets)[nodes]),
            neighbours=renumbered[self.neighbours[spans(self.edge_offsets, nodes)]],
            targets=self.targets[chosen],
            node_labels=None if self.node_labels is None else self.node_labels[nodes],
            node_attributes=None if self.node_attributes is None else self.node_attributes[nodes],
        )

    @cached_property
    def digest(self) -> str:
        return digest_of(
            self.node_offsets,
            self.edge_offsets,
            self.neighbours,
            self.targets,
            self.node_labels,
            self.node_attributes,
        )


@dataclass(frozen=True, eq=False)
class Frameworks:
    """Argumentation frameworks, with each one's arguments numbered from zero.

    argument_offsets, attack_offsets: `[frameworks + 1]`.
    attacks: `[attacks, 2]`, int32 (attacker, target), without repeats.
    accepted: For each labelled task `[arguments]`: 1, 0, or `UNKNOWN` in an unsolved framework.
    names, families: Each framework's name, and its generator or domain.
    """

    argument_offsets: Ints
    attack_offsets: Ints
    attacks: Ints
    accepted: Mapping[Task, NDArray[np.int8]]
    names: tuple[str, ...]
    families: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.argument_offsets) - 1

    def select(self, chosen: Ints) -> "Frameworks":
        arguments = spans(self.argument_offsets, chosen)
        return Frameworks(
            offsets_of(self.argument_offsets[chosen + 1] - self.argument_offsets[chosen]),
            offsets_of(self.attack_offsets[chosen + 1] - self.attack_offsets[chosen]),
            self.attacks[spans(self.attack_offsets, chosen)],
            {task: labels[arguments] for task, labels in self.accepted.items()},
            tuple(self.names[i] for i in chosen),
            tuple(self.families[i] for i in chosen),
        )

    @cached_property
    def digest(self) -> str:
        labels = (self.accepted[task] for task in sorted(self.accepted))
        return digest_of(self.argument_offsets, self.attack_offsets, self.attacks, *labels)


@dataclass(frozen=True, eq=False)
class Split:
    """Disjoint positions in a dataset."""

    train: Ints
    validation: Ints
    test: Ints


@dataclass(frozen=True, eq=False)
class Dataset:
    """Labelled graphs or frameworks.

    splits: Fixed folds. Without them a run draws its own.
    defaults: Run settings that suit this set. The user's settings overrule them.
    notes: What a user should know, such as a file that goes unused.
    """

    name: str
    data: Graphs | Frameworks
    splits: tuple[Split, ...] | None = None
    defaults: Mapping[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
