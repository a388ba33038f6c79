import numpy as np
import pytest
import torch
from torch import nn

from gnnx.core import primitives, registry
from gnnx.core.plugins import Aggregator, Context, build_aggregator
from gnnx.core.tracing.aggregation import aggregate
from gnnx.core.tracing.probes import is_traceable, weighs_whole_rows
from gnnx.core.tracing.program import Program
from gnnx.core.tracing.symbols import Symbol


def plugin(formula, *, pure=True):
    class Custom(Aggregator):
        def __init__(self):
            super().__init__(6, Context())
            self.w, self.t = nn.Parameter(torch.ones(6)), nn.Parameter(torch.tensor([0.5]))
            self.linear = nn.Linear(6, 6)

        forward = formula

    Custom.pure = pure
    return Custom()


class Reversed(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x

    @staticmethod
    def backward(ctx, grad):
        return -grad


def attend(self, hood):
    return hood.sum(hood.softmax(hood.pair_linear(self.w, self.w)))


@pytest.mark.parametrize("attention", registry.names("attention"))
@pytest.mark.parametrize(
    "name",
    [
        "original",
        "additive",
        "scaled",
        "f-additive",
        "f-scaled",
        "sum",
        "mean",
        "max",
        "attention",
        "conv",
    ],
)
@pytest.mark.parametrize("width", [1, 7, 64])
def test_every_built_in_takes_the_fast_path(name, attention, width):
    aggregator = build_aggregator(name, width, Context(attention=attention))
    assert is_traceable(aggregator, width, sized=True)


@pytest.mark.parametrize(
    "formula",
    [
        lambda self, hood: hood.sum() / hood.size.clamp(min=1).sqrt(),
        lambda self, hood: hood.max() - self.w * hood.centres + 1,
        lambda self, hood: self.linear(hood.mean()) * torch.log1p(hood.size),
        lambda self, hood: hood.sum(hood.neighbour_size > 2),
        lambda self, hood: hood.sum() * self.t + attend(self, hood),
        lambda self, hood: attend(self, hood) + hood.sum() + 2 * hood.sum(),
    ],
)
def test_other_formulas_of_the_same_parts_do_too(formula):
    assert is_traceable(plugin(formula), 6, sized=True)


@pytest.mark.parametrize(
    "formula",
    [
        lambda self, hood: hood.sum().tanh(),
        lambda self, hood: hood.sum() * self.w.exp(),
        lambda self, hood: hood.sum() * self.w.detach().exp(),
        lambda self, hood: hood.sum() * self.t.item(),
        lambda self, hood: hood.sum() if hood.size.max() > 100 else hood.mean(),
        lambda self, hood: hood.sum() if isinstance(hood.size, torch.Tensor) else hood.mean(),
        lambda self, hood: Reversed.apply(hood.sum()),
        lambda self, hood: torch.no_grad()(hood.sum)() + hood.mean(),
        lambda self, hood: hood.sum().relu_(),
        lambda self, hood: ((n := hood.size + 0).clamp_(max=1e6), hood.mean() * n)[1],
        lambda self, hood: hood.sum() * self.w.detach().sign(),
        lambda self, hood: hood.sum() * self.w.data.round(),
        lambda self, hood: hood.sum() if self.t > 0 else hood.max(),
        lambda self, hood: hood.sum() / hood.index.bincount().unsqueeze(1),
        lambda self, hood: torch.zeros(5, 6).index_add(0, hood.index, hood.messages()),
    ],
)
def test_what_a_trace_would_get_wrong_is_left_to_autograd(formula):
    assert not is_traceable(plugin(formula), 6, sized=True)


@pytest.mark.parametrize("width", [8, 4096])
def test_the_linear_goes_first_only_where_no_channel_is_weighed_apart(width):
    names = ["additive", "scaled", "max", "attention"]
    linear = ["original", "f-additive", "f-scaled", "sum", "mean", "conv"]
    for name in names + linear:
        aggregator = build_aggregator(name, width, Context())
        assert weighs_whole_rows(aggregator, width) == (name in linear), name


def test_a_plugin_that_declares_nothing_is_never_handed_a_symbol():
    assert not is_traceable(plugin(lambda self, hood: hood.sum(), pure=False), 6, sized=True)


def test_the_additive_sums_share_one_pass():
    additive, states = build_aggregator("additive", 4, Context()), Symbol(requires_grad=True)
    program = Program(aggregate(additive, states, Symbol(position=1), None, traced=True), 2)
    steps = [step[0] for step in program._steps]
    assert steps == [primitives.pair_linear, primitives.softmax, primitives.weighted_sum]


def test_dropout_keeps_the_mean_and_its_gradient_follows_the_mask():
    torch.manual_seed(0)
    x = np.ones((200, 50), np.float32)
    out, backward = primitives.dropout(x, 0.25)
    backward(x, gradient := np.zeros_like(x))
    assert (out == 0).mean() == pytest.approx(0.25, abs=0.02)
    assert out.mean() == pytest.approx(1, abs=0.03)
    assert np.array_equal(gradient, out)
