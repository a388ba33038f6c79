"""Each aggregator against its equation, written out with a dense adjacency matrix."""

import pytest
import torch
from torch.nn import functional as F

from gnnx.core.fused import FusedNeighbourhoods
from gnnx.core.neighbourhoods import Edges, Neighbourhoods
from gnnx.core.plugins import Context, build_aggregator

CPAN = ["original", "additive", "scaled", "f-additive", "f-scaled"]
VARIANTS = [(name, attention) for name in CPAN for attention in ("gat", "bilinear")] + [
    (name, "gat") for name in ("sum", "mean", "max", "attention", "conv")
]
NODES = 9


def attention_mean(adjacent, scores, h):
    weights = scores.masked_fill(~adjacent, -1e300).softmax(1) * adjacent
    return weights @ h


def convolution(adjacent, h):
    root = adjacent.sum(1).clamp(min=1).double().rsqrt()
    return (root[:, None] * adjacent * root) @ h


def equation(name, attention, p, adjacent, kinds, h):
    size, total = adjacent.sum(1, keepdim=True), adjacent.double() @ h
    if name in CPAN:
        if attention == "gat":
            scores = (h @ p["attention.centre"])[:, None] + h @ p["attention.message"]
            scores = F.leaky_relu(scores, 0.2)
        else:
            scores = h @ p["attention.weight"] @ h.T
            scores = scores + p["attention.bias"][kinds] if "attention.bias" in p else scores
        mean = attention_mean(adjacent, scores, h)
    match name:
        case "original":
            return mean
        case "additive":
            return mean + p["share"] * total
        case "scaled":
            hidden = (size * p["correction.0.weight"].T + p["correction.0.bias"]).relu()
            return (size + hidden @ p["correction.2.weight"].T + p["correction.2.bias"]) * mean
        case "f-additive":
            return mean + total
        case "f-scaled":
            return size * mean
        case "sum":
            return total
        case "mean":
            return total / size.clamp(min=1)
        case "max":
            return torch.stack([h[row].amax(0) if row.any() else 0 * h[0] for row in adjacent])
        case "attention":
            heads = zip(p["centre"].T, p["message"].T, h.chunk(len(p["centre"].T), 1), strict=True)
            parts = [
                attention_mean(adjacent, F.leaky_relu((h @ u)[:, None] + h @ v, 0.2), part)
                for u, v, part in heads
            ]
            return torch.cat(parts, 1)
        case "conv":
            by_kind = [adjacent & (kinds == kind) for kind in range(4)] if kinds.any() else []
            return torch.cat([convolution(part, h) for part in (adjacent, *by_kind)], 1)


def example(name, attention, width, edge_kinds):
    torch.manual_seed(0)
    adjacent = torch.rand(NODES, NODES) < 0.5
    adjacent[[0, 4, NODES - 1]] = False
    kinds = torch.randint(edge_kinds, (NODES, NODES))
    index, source = adjacent.nonzero().unbind(1)
    edges = Edges(NODES, index, source, kinds[adjacent] if edge_kinds > 1 else None)
    aggregator = build_aggregator(name, width, Context(edge_kinds, attention=attention))
    for parameter in aggregator.parameters():
        parameter.detach().add_(torch.randn_like(parameter) / width)
    return aggregator, edges, adjacent, kinds


@pytest.mark.parametrize("backend", [Neighbourhoods, FusedNeighbourhoods])
@pytest.mark.parametrize(("width", "edge_kinds"), [(1, 1), (32, 1), (76, 4)])
@pytest.mark.parametrize(("name", "attention"), VARIANTS)
def test_values_and_gradients_match_the_equation(name, attention, width, edge_kinds, backend):
    aggregator, edges, adjacent, kinds = example(name, attention, width, edge_kinds)
    h = torch.randn(NODES, width, requires_grad=True)
    exact = {key: p.double() for key, p in aggregator.named_parameters()}

    found = aggregator(backend(edges, h))
    expected = equation(name, attention, exact, adjacent, kinds, h.double()).float()

    assert found.shape == (NODES, aggregator.out_width)
    torch.testing.assert_close(found, expected, rtol=1e-4, atol=1e-4)
    inputs, probe = [h, *aggregator.parameters()], torch.randn_like(found)
    torch.testing.assert_close(
        torch.autograd.grad(found, inputs, probe),
        torch.autograd.grad(expected, inputs, probe),
        rtol=1e-3,
        atol=1e-3,
    )


@pytest.mark.parametrize("backend", [Neighbourhoods, FusedNeighbourhoods])
@pytest.mark.parametrize(("name", "attention"), VARIANTS)
def test_huge_scores_give_the_limit_and_never_nan(name, attention, backend):
    aggregator, edges, adjacent, kinds = example(name, attention, 8, 1)
    h = (1e8 * torch.randn(NODES, 8)).requires_grad_()
    exact = {key: p.double() for key, p in aggregator.named_parameters()}

    found = aggregator(backend(edges, h))
    gradients = torch.autograd.grad(found.sum(), [h, *aggregator.parameters()])

    expected = equation(name, attention, exact, adjacent, kinds, h.double()).float()
    torch.testing.assert_close(found, expected, rtol=1e-4, atol=1e3)
    assert all(gradient.isfinite().all() for gradient in gradients)


@pytest.mark.parametrize("backend", [Neighbourhoods, FusedNeighbourhoods])
@pytest.mark.parametrize(("name", "attention"), VARIANTS)
def test_a_batch_without_edges_reduces_to_zeros(name, attention, backend):
    aggregator = build_aggregator(name, 4, Context(attention=attention))
    nothing, h = torch.zeros(0, dtype=torch.long), torch.randn(3, 4, requires_grad=True)

    found = aggregator(backend(Edges(3, nothing, nothing), h))
    found.sum().backward()

    assert not found.any()
    assert not h.grad.any()


def test_psi_starts_as_the_identity():
    _, edges, _, _ = example("sum", "gat", 8, 1)
    scaled, fixed = (build_aggregator(name, 8, Context()) for name in ("scaled", "f-scaled"))
    fixed.attention = scaled.attention
    hood = Neighbourhoods(edges, torch.randn(NODES, 8))
    assert torch.equal(scaled(hood), fixed(hood))
