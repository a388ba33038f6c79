"""How the labels, attributes or degrees of nodes become the network's input."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gnnx.core.arrays import Floats, Ints
from gnnx.core.data import Graphs
from gnnx.core.errors import InputError
from gnnx.core.run import Features

MOST_ENTRIES = 2**30
"""The largest table of input features: 4 GB."""
SIDE_BY_SIDE = ("both", "standardised")


@dataclass(frozen=True)
class Encoding:
    """Labels are one-hot, column by column. A label outside the vocabulary is all zeros.

    vocabulary: For each column of labels in use, its values in rising order.
    attributes: The number of attribute columns in use.
    one_hot: See `Graphs`.
    """

    features: Features
    vocabulary: tuple[tuple[int, ...], ...] = ()
    attributes: int = 0
    one_hot: int = 0

    @property
    def width(self) -> int:
        return max(1, sum(map(len, self.vocabulary)) + self.attributes)

    def check(self, graphs: Graphs) -> None:
        """Refuse new graphs whose columns are not those of the training graphs."""
        for what, expected, table in (
            ("labels", len(self.vocabulary), graphs.node_labels),
            ("attributes", self.attributes, graphs.node_attributes),
        ):
            found = 0 if table is None else table.shape[1]
            if expected and found != expected:
                raise InputError(
                    f"The model was trained on node {what} in {expected} column(s), "
                    f"but these graphs have {found or 'none'}."
                )

    def unseen(self, graphs: Graphs) -> NDArray[np.bool_]:
        """`[nodes, columns]`, which labels lie outside the vocabulary."""
        outside = np.zeros((graphs.node_offsets[-1], len(self.vocabulary)), bool)
        for column, values in enumerate(self.vocabulary):
            assert graphs.node_labels is not None
            outside[:, column] = np.isin(graphs.node_labels[:, column], values, invert=True)
        return outside

    def keys(self, graphs: Graphs) -> Ints:
        """`[nodes, columns]`, integers that are equal only for nodes with equal features."""
        check_features(graphs, self.features)
        columns: list[Ints] = [np.zeros((graphs.node_offsets[-1], 0), np.int32)]
        if self.features == "degree":
            columns.append(np.diff(graphs.edge_offsets)[:, None])
        if self.vocabulary and graphs.node_labels is not None:
            columns.append(graphs.node_labels)
        if self.attributes and graphs.node_attributes is not None:
            columns.append(np.ascontiguousarray(graphs.node_attributes, np.float32).view(np.int32))
        return np.hstack(columns, dtype=np.int64)

    def encode(self, graphs: Graphs, nodes: Ints) -> Floats:
        """`[len(nodes), width]`."""
        if len(nodes) * self.width > MOST_ENTRIES:
            raise InputError(
                f"features={self.features} needs {len(nodes):,} rows of {self.width:,} numbers, "
                f"above the limit of {MOST_ENTRIES:,}. Choose other features."
            )
        out = np.zeros((len(nodes), self.width), np.float32)
        if self.features == "constant":
            out[:] = 1
        if self.features == "degree":
            out[:, 0] = np.diff(graphs.edge_offsets)[nodes]
        start = 0
        for column, values in enumerate(self.vocabulary):
            assert graphs.node_labels is not None
            stop = start + len(values)
            out[:, start:stop] = graphs.node_labels[nodes, column, None] == np.array(values)
            start = stop
        if self.attributes and graphs.node_attributes is not None:
            out[:, start:] = graphs.node_attributes[nodes]
        return out


def encoding_of(graphs: Graphs, features: Features) -> Encoding:
    check_features(graphs, features)
    labels = graphs.node_labels if features in ("labels", *SIDE_BY_SIDE) else None
    attributes = graphs.node_attributes if features in ("attributes", *SIDE_BY_SIDE) else None
    return Encoding(
        features,
        () if labels is None else tuple(tuple(np.unique(column).tolist()) for column in labels.T),
        0 if attributes is None else attributes.shape[1],
        0 if labels is None else graphs.one_hot,
    )


def available_features(graphs: Graphs) -> list[Features]:
    """The choices that these graphs allow, the default first."""
    labels, attributes = graphs.node_labels is not None, graphs.node_attributes is not None
    allowed: dict[Features, bool] = {
        "labels": labels,
        "attributes": attributes,
        "both": labels and attributes,
        "standardised": attributes,
        "constant": True,
        "degree": True,
    }
    return [features for features, possible in allowed.items() if possible]


def check_features(graphs: Graphs, features: Features) -> None:
    choices = available_features(graphs)
    if features not in choices:
        unlabelled = graphs.node_labels is None and features in ("labels", "both")
        raise InputError(
            f"features={features}: these graphs have no node "
            f"{'labels' if unlabelled else 'attributes'}. "
            f"Choices: {', '.join(choices)}."
        )
