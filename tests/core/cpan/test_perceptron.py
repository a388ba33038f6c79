"""The fused perceptron against the plain layers, at sizes that take several tiles and parts."""

from copy import deepcopy

import numpy as np
import pytest
import torch

from gnnx.core.cpan.norm import LinearReluNorm, perceptron
from gnnx.core.optimiser import FlatAdam
from gnnx.core.threads import side_by_side
from gnnx.core.tracing.program import Program
from gnnx.core.tracing.symbols import Symbol

WIDTHS = [40, 64]  # only the second skips zeros
SHAPES = [(5, 1, 3), (97, 33, 32), (3001, 7, 40), (2500, 130, 70), (3001, 7, 64), (301, 64, 128)]


def case(rows, inputs, width, bf16=False):
    torch.manual_seed(0)
    stages = torch.nn.ModuleList(LinearReluNorm(n, width, bf16) for n in (inputs, width))
    for stage in stages:
        stage.scale.detach().uniform_(0.5, 2)
        stage.shift.detach().normal_()
    x, counts = torch.randn(rows, inputs), torch.randint(1, 5, (rows,)).float()
    x[0] *= 100  # a hub
    return stages, x, counts, torch.randn(rows, width)


def fused(stages, x, counts, grad):
    FlatAdam(stages)
    traced = perceptron(*stages, Symbol(requires_grad=True), Symbol(position=1))
    out, backward = Program(traced, inputs=2).forward([x.numpy(), counts.numpy()])
    if not stages.training:
        return [torch.from_numpy(out)]
    found = map(torch.from_numpy, (out, backward(grad.numpy().copy())[0]))
    return [*found, *stages.buffers(), *(p.grad for p in stages.parameters())]


def plain(stages, x, counts, grad):
    stages, x = deepcopy(stages).double(), x.double().requires_grad_()
    out = perceptron(*stages, x, counts.double())
    out.backward(grad.double())
    return [out, x.grad, *stages.buffers(), *(p.grad for p in stages.parameters())]


@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize("shape", SHAPES)
def test_outputs_gradients_and_statistics_equal_the_plain_layers(shape, training):
    stages, *given = case(*shape)
    expected = plain(stages.train(training), *given)
    for found, wanted in zip(fused(stages, *given), expected, strict=training):
        assert (found - wanted).norm() <= 1e-3 * wanted.norm() + 1e-4


def test_bf16_stays_near_them():
    stages, *given = case(3001, 33, 40, bf16=True)
    expected = plain(case(3001, 33, 40)[0], *given)
    for found, wanted in zip(fused(stages, *given), expected, strict=True):
        assert (found - wanted).norm() <= 0.2 * wanted.norm()


@pytest.mark.parametrize("width", WIDTHS)
def test_a_late_row_that_stands_for_most_nodes_costs_no_precision(width):
    stages, x, counts, grad = case(300, 7, width)
    counts[200] = 1e6
    expected, found = plain(stages, x, counts, grad)[0], fused(stages, x, counts, grad)[0]
    assert (found - expected).norm() <= 1e-5 * expected.norm()


@pytest.mark.parametrize("width", WIDTHS)
def test_columns_far_from_zero_cost_little_precision(width):
    stages, x, counts, grad = case(300, 7, width)
    x[0] /= 100
    stages[0].bias.detach()[::3] = 50
    expected, found = plain(stages, x, counts, grad)[0], fused(stages, x, counts, grad)[0]
    assert (found - expected).norm() <= 1e-5 * expected.norm()


@pytest.mark.parametrize("width", WIDTHS)
def test_equal_rows_come_out_as_the_shift_to_the_bit(width):
    stages, x, counts, grad = case(3001, 7, width)
    out = fused(stages, x[:1].repeat(len(x), 1), counts, grad)[0]
    assert torch.equal(out, stages[1].shift.expand_as(out))


@pytest.mark.parametrize("width", WIDTHS)
@pytest.mark.usefixtures("small_passes_shared")
def test_threads_change_no_bit(width):
    outcomes = []
    for threads in 1, 3:
        with side_by_side(threads):
            outcomes.append(fused(*case(9001, 7, width)))
    assert all(map(np.array_equal, *outcomes))
