"""Whether cardinality can matter in a set of graphs, and how far the 1-WL test separates it.

Multisets are compared by sums of random numbers. That needs NumPy alone, so a description does not
wait for the kernels that colour graphs for training.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gnnx.core.arrays import Ints, offsets_of, spans
from gnnx.core.cpan.features import available_features, encoding_of
from gnnx.core.data import Graphs
from gnnx.core.run import Features

MOST_ROUNDS = 256
"""The most layers that a run may have. Long paths could otherwise take quadratic time."""

Hashes = NDArray[np.uint64]


def separability(graphs: Graphs, features: Features | None = None) -> dict[str, Any]:
    """The figures of `gnnx data info`, for these features or else the default ones."""
    choices = available_features(graphs)
    features = features if features in choices else choices[0]
    rng, keys = np.random.default_rng(0), encoding_of(graphs, features).keys(graphs)
    colours = np.ones(len(keys), np.uint64)
    for column in keys.T:
        colours += _redrawn(column, rng)[0]
    alike, confusable = _theorem_1(graphs, colours, rng)
    accuracies = _wl_accuracies(graphs, colours, rng)
    return {
        "analysed_features": features,
        "p": alike,
        "confusable_share": confusable,
        "wl_accuracy": accuracies[-1],
        "wl_accuracy_by_layers": accuracies[: accuracies.index(accuracies[-1]) + 1],
    }


def _theorem_1(
    graphs: Graphs, colours: Hashes, rng: np.random.Generator
) -> tuple[float | None, float]:
    """Two shares of the nodes that have neighbours.

    P: those whose neighbours all have the node's own features, so that its multiset is a multiple
    of the node alone. And those for which the set holds a node with the same features and the same
    proportions in a neighbourhood of another size.
    """
    offsets, degrees = graphs.edge_offsets, np.diff(graphs.edge_offsets)
    loops = np.repeat(np.arange(len(degrees), dtype=np.int32), degrees) == graphs.neighbours
    loops = np.diff(np.searchsorted(np.flatnonzero(loops), offsets))
    sizes = degrees + 1 - loops
    if not (linked := sizes > 1).any():
        return None, 0.0
    # Sums below 2⁵³ are exact as floats, so that equal proportions give equal means, to the bit.
    values = _redrawn(colours, rng)[0] >> np.uint64(11 + int(sizes.max()).bit_length())
    totals = _sums(values[graphs.neighbours], offsets) + values * (loops == 0)
    means = totals / sizes
    _, group = np.unique(means.view(np.uint64) + colours, return_inverse=True)
    some_size = np.zeros(group.max() + 1, sizes.dtype)
    some_size[group] = sizes
    mixed = np.bincount(group, weights=sizes != some_size[group]) > 0
    return float((means == values)[linked].mean()), float(mixed[group][linked].mean())


def _wl_accuracies(graphs: Graphs, colours: Hashes, rng: np.random.Generator) -> list[float]:
    """After each round from 0, the accuracy of giving all alike graphs their commonest class.

    Graphs that are alike only to others of their class are settled, and are refined no further.
    """
    node_offsets, offsets, neighbours = graphs.node_offsets, graphs.edge_offsets, graphs.neighbours
    targets, accuracies, before = graphs.targets, [], -1
    for _ in range(MOST_ROUNDS + 1):
        colours, distinct = _redrawn(colours, rng)
        _, group = np.unique(_sums(colours, node_offsets), return_inverse=True)
        pairs, counts = np.unique(group * len(graphs.classes) + targets, return_counts=True)
        commonest = np.zeros(group.max() + 1, np.int64)
        np.maximum.at(commonest, pairs // len(graphs.classes), counts)
        wrong = np.bincount(group) - commonest
        accuracies.append(float((len(graphs) - wrong.sum()) / len(graphs)))
        if not wrong.any() or distinct == before:
            break
        before = distinct
        if len(unsettled := np.flatnonzero(wrong[group])) < len(targets):
            nodes = spans(node_offsets, unsettled)
            position = np.empty(len(colours), np.int32)
            position[nodes] = np.arange(len(nodes))
            neighbours = position[neighbours[spans(offsets, nodes)]]
            offsets = offsets_of(np.diff(offsets)[nodes])
            node_offsets = offsets_of(np.diff(node_offsets)[unsettled])
            colours, targets, before = colours[nodes], targets[unsettled], -1
        # A large odd factor keeps a node's own colour apart from those of its neighbours.
        colours = colours * np.uint64(0x9E3779B97F4A7C15) + _sums(colours[neighbours], offsets)
    return accuracies


def _redrawn(values: Hashes | Ints, rng: np.random.Generator) -> tuple[Hashes, int]:
    """64 random bits in place of each distinct value, and the number of those values."""
    distinct, position = np.unique(values, return_inverse=True)
    return rng.integers(2**64, size=len(distinct), dtype=np.uint64)[position], len(distinct)


def _sums(values: Hashes, offsets: Ints) -> Hashes:
    """Of each run, modulo 2⁶⁴."""
    running = np.zeros(len(values) + 1, np.uint64)
    np.cumsum(values, out=running[1:])
    return np.diff(running[offsets])
