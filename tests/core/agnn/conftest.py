import numpy as np
import pytest
import torch

from gnnx.core.agnn.edges import KINDS
from gnnx.core.agnn.model import Network
from gnnx.core.arrays import offsets_of
from gnnx.core.data import Frameworks
from gnnx.core.plugins import Context


def _packed(frameworks):
    """From pairs of (arguments, attacks). An argument is accepted if nothing attacks it."""
    attacks = [np.array(pairs, np.int32).reshape(-1, 2) for _, pairs in frameworks]
    sizes = np.array([size for size, _ in frameworks], np.int64)
    labels = [~np.isin(np.arange(n), pairs[:, 1]) for n, pairs in zip(sizes, attacks, strict=True)]
    return Frameworks(
        offsets_of(sizes),
        offsets_of(np.array([len(pairs) for pairs in attacks], np.int64)),
        np.concatenate(attacks),
        {"DS-PR": np.concatenate(labels).astype(np.int8)},
        tuple(map(str, range(len(sizes)))),
        ("random",) * len(sizes),
    )


@pytest.fixture(autouse=True)
def _one_thread():
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)


@pytest.fixture
def packed():
    return _packed


@pytest.fixture
def random_frameworks():
    def draw(count, largest=12, density=0.2, seed=0):
        rng = np.random.default_rng(seed)
        sizes = rng.integers(1, largest + 1, count)
        return _packed([(n, np.argwhere(rng.random((n, n)) < density)) for n in sizes])

    return draw


@pytest.fixture
def network():
    def build(aggregator, width=24, attention="gat"):
        torch.manual_seed(0)
        return Network(aggregator, width, Context(KINDS, (1, 2, 3), attention))

    return build
