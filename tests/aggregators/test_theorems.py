"""Theorem 1 of the CPAN paper, and its two corollaries."""

from math import gcd

import numpy as np
import pytest
import torch
from hypothesis import assume, given
from hypothesis import strategies as st

from gnnx.core.cpan.classifier import Blueprint, Classifier
from gnnx.core.cpan.features import Encoding
from gnnx.core.fused import neighbourhoods
from gnnx.core.neighbourhoods import Edges
from gnnx.core.plugins import Context, build_aggregator
from gnnx.core.run import GraphRun

PRESERVING = ["additive", "scaled", "f-additive", "f-scaled"]
ATTENTIONS = st.sampled_from(["gat", "bilinear"])
MULTIPLICITIES = st.lists(st.integers(1, 5), min_size=1, max_size=4)
SEEDS = st.integers(0, 1000)


def distance(name, attention, seed, first, second):
    """Between two (centre, multiplicities) over one ground set, under a random f and Att."""
    torch.manual_seed(seed)
    aggregator = build_aggregator(name, 8, Context(attention=attention))
    members = [
        torch.arange(len(counts)).repeat_interleave(torch.tensor(counts))
        for _, counts in (first, second)
    ]
    index = torch.arange(2).repeat_interleave(torch.tensor([len(m) for m in members]))
    edges = Edges(2, index, torch.cat(members), centre=torch.tensor([first[0], second[0]]))
    a, b = aggregator(neighbourhoods(edges, torch.randn(4, 8))).detach()
    return float((a - b).abs().max())


@given(ATTENTIONS, SEEDS, MULTIPLICITIES, st.integers(2, 9))
def test_theorem_1_attention_confuses_a_multiset_with_its_multiples(attention, seed, mu, k):
    assert distance("original", attention, seed, (0, mu), (0, [k * m for m in mu])) < 1e-5


@given(ATTENTIONS, MULTIPLICITIES, MULTIPLICITIES, st.integers(0, 3))
def test_theorem_1_some_attention_separates_every_other_pair(attention, mu, nu, centre):
    assume(centre < len(nu))
    proportional = [m // gcd(*mu) for m in mu] == [n // gcd(*nu) for n in nu]
    assume(centre or not proportional)
    assert any(distance("original", attention, s, (0, mu), (centre, nu)) > 1e-3 for s in range(30))


@pytest.mark.parametrize("name", PRESERVING)
@given(ATTENTIONS, SEEDS, MULTIPLICITIES, st.integers(2, 9))
def test_corollary_2_the_variants_separate_those_multiples(name, attention, seed, mu, k):
    assert distance(name, attention, seed, (0, mu), (0, [k * m for m in mu])) > 1e-2


@pytest.mark.parametrize("name", ["original", *PRESERVING])
@given(attention=ATTENTIONS, seed=SEEDS, n=st.integers(4, 12))
def test_corollary_1_only_original_confuses_ring_and_clique(pack_graphs, name, attention, seed, n):
    ring = [(i, (i + 1) % n) for i in range(n)]
    clique = [(i, j) for i in range(n) for j in range(i)]
    run = GraphRun(dataset="", aggregator=name, attention=attention, layers=2)
    blueprint = Blueprint(run, Encoding("constant"), ("ring", "clique"), ())
    torch.manual_seed(seed)
    classifier = Classifier(blueprint, blueprint.build())

    a, b = classifier.probabilities(pack_graphs([(n, ring), (n, clique)]))

    assert np.array_equal(a, b) == (name == "original")
