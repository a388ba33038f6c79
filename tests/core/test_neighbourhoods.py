import os
import subprocess
import sys

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from gnnx.core.fused import FusedNeighbourhoods, neighbourhoods
from gnnx.core.neighbourhoods import Edges, Neighbourhoods

BACKENDS = pytest.mark.parametrize("backend", [Neighbourhoods, FusedNeighbourhoods])


def edges_of(sizes, sources):
    index = torch.arange(len(sizes)).repeat_interleave(torch.tensor(sizes))
    source, centre = torch.randint(sources, index.shape), torch.randint(sources, (len(sizes),))
    return Edges(len(sizes), index, source, centre=centre)


@given(
    st.lists(st.integers(0, 40), min_size=1, max_size=6),
    st.sampled_from([1, 2, 4]),
    st.sampled_from([1, 3, 8, 17, 32, 40]),
)
def test_every_fused_member_equals_the_plain_one(sizes, heads, part):
    torch.manual_seed(0)
    edges, width = edges_of(sizes, 5), heads * part
    inputs = [torch.randn(shape, requires_grad=True) for shape in [(5, width), (2, width, heads)]]

    def outcome(backend):
        hood = backend(edges, inputs[0])
        scores = hood.pair_linear(*inputs[1]) / width
        values = [
            hood.sum(),
            hood.mean(),
            hood.max(),
            hood.sum(scores),
            hood.sum(scores.detach()),
            hood.sum(hood.index > 0) + hood.sum(hood.index),
            hood.sum(hood.softmax(scores)),
            hood.softmax(hood.pair_dot(hood.centres, hood.neighbours.cos()) / width),
        ]
        return values, [
            torch.autograd.grad(v.sin().sum(), inputs, retain_graph=True, materialize_grads=True)
            for v in values
        ]

    torch.testing.assert_close(
        outcome(FusedNeighbourhoods), outcome(Neighbourhoods), rtol=1e-3, atol=1e-3
    )


@BACKENDS
def test_a_mean_of_equal_messages_is_exact_at_every_size(backend):
    sizes, state = [*range(1, 300), 3001, 100_003], torch.tensor([[0.1, -7.3, 1e-3]])
    hood = backend(edges_of(sizes, 1), state)
    for score in 0.0, 0.37, 500.0:
        weights = hood.softmax(torch.full((sum(sizes),), score))
        assert torch.equal(hood.sum(weights), state.expand(len(sizes), 3))
    assert torch.equal(hood.mean(), state.expand(len(sizes), 3))


@BACKENDS
def test_infinite_scores_share_all_the_weight(backend):
    hood = backend(edges_of([3, 2, 2], 1), torch.ones(1, 1))
    scores = torch.tensor([torch.inf, 1, torch.inf, -torch.inf, 0, -torch.inf, -torch.inf])
    assert hood.softmax(scores).tolist() == [0.5, 0, 0.5, 0, 1, 0.5, 0.5]


@pytest.mark.parametrize(
    "mistake",
    [
        lambda hood: hood.sum(torch.ones(2)),
        lambda hood: hood.sum(torch.ones(5, 3, requires_grad=True)),
        lambda hood: hood.softmax(torch.ones(6)),
        lambda hood: hood.pair_linear(torch.ones(3), torch.ones(3)),
        lambda hood: hood.pair_dot(hood.neighbours, hood.centres),
    ],
)
def test_a_wrong_shape_never_reaches_a_kernel(mistake):
    with pytest.raises(ValueError, match="expected"):
        mistake(neighbourhoods(edges_of([2, 3], 4), torch.ones(4, 4)))


@BACKENDS
def test_a_plugin_that_changes_the_index_changes_no_edge(backend):
    hood = backend(edges_of([2, 1], 1), torch.ones(1, 1))
    hood.index.add_(10**9)
    hood.kinds.add_(10**9)
    assert hood.pair_dot(hood.centres, hood.neighbours).tolist() == [1, 1, 1]


def test_other_types_than_float32_keep_their_precision():
    assert neighbourhoods(edges_of([2], 1), torch.ones(1, 1).double()).sum().dtype == torch.float64


def test_the_kernels_are_right_without_avx512(tmp_path):
    script = """
import numpy as np
from gnnx.core.kernels import products, scores, simd
a, b = np.random.rand(7, 5).astype("f"), np.random.rand(5, 37).astype("f")
assert simd.LANES == 16
assert np.allclose(products.product(a, b, b[0], 0.0), a @ b + b[0])
assert np.allclose(scores.softmax(b, np.array([0, 5]), b[0] ** 0), np.exp(b) / np.exp(b).sum(0))
"""
    generic = {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path)}
    assert subprocess.run([sys.executable, "-c", script], env=os.environ | generic).returncode == 0
