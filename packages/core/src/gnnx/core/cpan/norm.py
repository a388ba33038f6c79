"""BatchNorm, where a row with count n weighs as n rows would. Count 0 marks padding."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from gnnx.core import perceptrons, primitives
from gnnx.core.kernels.norm import EPS, MOMENTUM, READOUT_EPS
from gnnx.core.tracing.aggregation import of_messages
from gnnx.core.tracing.symbols import Symbol, apply, before_norm


class Norm(nn.Module):
    """For readouts. It has no scale and no shift, for which the next layer has weights."""

    running: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("running", _standard(width))

    def forward(self, x: Tensor, counts: Tensor | Symbol) -> Any:
        if isinstance(counts, Symbol):
            return apply(primitives.normalise, (x,), counts, self.running, self.training)
        mean, variance = _moments(x, counts.unsqueeze(1), self.running, self.training)
        return (x - mean) * (variance + READOUT_EPS).rsqrt()


class LinearReluNorm(nn.Linear):
    """bf16: Round the factors of the product to bfloat16."""

    running: Tensor

    def __init__(self, width: int, out_width: int, bf16: bool) -> None:
        super().__init__(width, out_width)
        self.bf16 = bf16
        self.scale = nn.Parameter(torch.ones(out_width))
        self.shift = nn.Parameter(torch.zeros(out_width))
        self.register_buffer("running", _standard(out_width))

    def forward(self, x: Tensor, counts: Tensor) -> Tensor:  # type: ignore[override]
        kind = torch.bfloat16 if self.bf16 else x.dtype
        x, counts = (x.to(kind) @ self.weight.to(kind).T + self.bias).relu(), counts.unsqueeze(1)
        mean, variance = _moments(x, counts, self.running, self.training)
        return ((x - mean) * (self.scale * (variance + EPS).rsqrt()) + self.shift) * (counts > 0)


class WeightedSum(NamedTuple):
    """An aggregator's traced result, for which `weighs_whole_rows`, and the states that it read."""

    result: Symbol
    states: Symbol


def perceptron(
    first: LinearReluNorm,
    second: LinearReluNorm,
    x: Tensor | WeightedSum,
    counts: Tensor | Symbol,
) -> Any:
    """One after the other."""
    if not isinstance(counts, Symbol):
        return second(first(x, counts), counts)
    inputs: list[Any] = [
        x,
        *(w for s in (first, second) for w in (s.weight, s.bias, s.scale, s.shift)),
    ]
    if isinstance(x, WeightedSum):
        # The depth before has fewer colours, and so fewer rows to multiply.
        messages = apply(perceptrons.project, (before_norm(x.states), first.weight), first.bf16)
        inputs[:2] = of_messages(*x, messages), perceptrons.NO_WEIGHT
    constants = first.running, second.running, counts, first.training, first.bf16
    rows = apply(perceptrons.perceptron, inputs, *constants)
    return apply(perceptrons.project, (rows, perceptrons.NO_WEIGHT), first.bf16)


def _standard(width: int) -> Tensor:
    return torch.tensor([[0.0], [1.0]]).repeat(1, width)


def _moments(x: Tensor, counts: Tensor, running: Tensor, training: bool) -> tuple[Tensor, Tensor]:
    if not training:
        return running[0], running[1]
    population = counts.sum()
    shares = counts / population.clamp(min=1)
    mean = (shares * x).sum(0)
    variance = (shares * (x - mean).square()).sum(0)
    unbiased = variance * population / (population - 1).clamp(min=1)
    change = torch.stack([mean, unbiased]).detach() - running
    running.add_(change * (MOMENTUM * (population > 1)))
    return mean, variance
