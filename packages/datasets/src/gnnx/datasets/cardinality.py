"""`cardinality`: a generated set whose classes differ only in the sizes of neighbourhoods."""

import numpy as np

from gnnx.core.arrays import Ints, offsets_of
from gnnx.core.data import Dataset, Graphs
from gnnx.datasets.packing import pack_edges

# Divisible by 2, 3, 4, 5, 6, 8 and 10, so that the usual numbers of folds are exactly balanced.
GRAPHS_PER_CLASS = 240
NODES = range(16, 25)
# A new node joins an old one with a probability in proportion to its degree to this power.
POWERS = {"uniform": 0.0, "preferential": 1.5}
DEFAULTS = {"features": "constant", "readout": "mean", "epochs": 40, "folds": 3}


def cardinality() -> Dataset:
    """Trees grown by uniform or by preferential attachment, with the same sizes in each class.

    All nodes look alike, so an aggregator that cannot count gives every tree the same mean
    state. One that can count sees the hubs, but either process can grow any tree, so that no
    model is always right.
    """
    # Unlike Generator, RandomState promises the same stream in every version of NumPy.
    random = np.random.RandomState(0)
    sizes = np.resize(NODES, GRAPHS_PER_CLASS).repeat(len(POWERS))
    targets = np.tile(np.arange(len(POWERS)), GRAPHS_PER_CLASS)
    powers = np.array(list(POWERS.values()))[targets]
    node_offsets = offsets_of(sizes)

    degrees = np.zeros((len(sizes), max(NODES)))
    degrees[:, 0] = 1
    edges: list[Ints] = []
    for node in range(1, max(NODES)):
        weights = np.cumsum(degrees[:, :node] ** powers[:, None], axis=1)
        draws = random.random_sample(len(sizes)) * weights[:, -1]
        parents = np.argmax(weights > draws[:, None], axis=1)
        degrees[np.arange(len(sizes)), parents] += node > 1
        degrees[:, node] = 1
        pairs = np.column_stack([parents, np.full_like(parents, node)]) + node_offsets[:-1, None]
        edges.append(pairs[node < sizes])

    edge_offsets, neighbours, _ = pack_edges(edges, int(node_offsets[-1]))
    graphs = Graphs(node_offsets, edge_offsets, neighbours, targets, tuple(POWERS))
    return Dataset("cardinality", graphs, defaults=dict(DEFAULTS))
