from dataclasses import replace

import numpy as np
import pytest

from gnnx.core.data import Dataset


@pytest.fixture(scope="session")
def graphs(pack_graphs):
    """Small graphs that repeat neighbourhoods, with loops, isolated nodes and an empty graph."""
    random = np.random.default_rng(0)
    sizes = [0, 1, *random.integers(3, 14, 40)]
    packed = pack_graphs([(n, random.integers(0, n or 1, (n * 4 // 5, 2))) for n in sizes])
    return replace(
        packed,
        node_labels=random.choice([-3, 5], (sum(sizes), 1)),
        node_attributes=random.standard_normal((sum(sizes), 3), np.float32),
    )


@pytest.fixture(scope="session")
def dataset(graphs):
    return Dataset("toy", graphs, defaults={"epochs": 3, "folds": 3, "hidden": 8, "device": "cpu"})
