"""Adam with clipped gradient values and L2 decay, on one flat buffer of parameters."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from gnnx.core.arrays import Floats
from gnnx.core.kernels.simd import LANES, if_greater, kernel, load, maximum, sqrt, store

BETA1, BETA2, EPS = 0.9, 0.999, 1e-8


class Rates(NamedTuple):
    lr: float
    weight_decay: float
    clip: float


class FlatAdam:
    """For one model on the CPU. It moves the parameters and their gradients into its buffer."""

    def __init__(self, model: nn.Module) -> None:
        parameters = [p for p in model.parameters() if p.requires_grad]
        # Whole cache lines, so that no row of weights straddles two.
        sizes = [-(-p.numel() // 16) * 16 for p in parameters]
        buffer = torch.zeros(4, sum(sizes))
        for p, part in zip(parameters, buffer.split(sizes, 1), strict=True):
            p.data = part[0, : p.numel()].view_as(p).copy_(p.detach())
            p.grad = part[1, : p.numel()].view_as(p)
        self._buffer, self._steps = buffer.numpy(), 0

    def step(self, rates: Rates) -> None:
        """Update the parameters, and clear their gradients."""
        self._steps += 1
        _adam(self._buffer, self._steps, *rates)

    def state(self) -> dict[str, Tensor]:
        return {"moments": torch.from_numpy(self._buffer[2:]), "steps": torch.tensor(self._steps)}

    def restore(self, state: Mapping[str, Tensor]) -> None:
        self._buffer[2:], self._steps = state["moments"].numpy(), int(state["steps"])


class StackedAdam:
    """For `[models, parameters]` on any device, where a model may sit out a step."""

    def __init__(self, weights: Tensor) -> None:
        self._weights = weights
        self._mean, self._square = torch.zeros_like(weights), torch.zeros_like(weights)
        self._steps = torch.zeros_like(weights[:, :1])

    @torch.no_grad()
    def step(self, grad: Tensor, active: Tensor, rates: Rates) -> None:
        """active: `[models, 1]`, one or zero."""
        grad = grad.clamp(-rates.clip, rates.clip).add_(self._weights, alpha=rates.weight_decay)
        steps = self._steps.add_(active).clamp(min=1)
        self._mean.lerp_(grad, (1 - BETA1) * active)
        self._square.lerp_(grad.square(), (1 - BETA2) * active)
        spread = (self._square / (1 - BETA2**steps)).sqrt_().add_(EPS)
        self._weights.sub_(self._mean / spread * (rates.lr * active / (1 - BETA1**steps)))

    def state(self) -> dict[str, Tensor]:
        """The tensors themselves, so that writing into them restores it."""
        return {"mean": self._mean, "square": self._square, "steps": self._steps}


@kernel
def _adam(buffer: Floats, steps: int, lr: float, weight_decay: float, clip: float) -> None:
    pace, correction = lr / (1 - BETA1**steps), 1 / np.sqrt(1 - BETA2**steps)
    for j in range(0, buffer.shape[1], LANES):
        weights, grad = load(buffer, 0, j), maximum(load(buffer, 1, j), -clip)
        grad = if_greater(grad, clip, clip, grad) + weights * weight_decay
        mean = load(buffer, 2, j) * BETA1 + grad * (1 - BETA1)
        square = load(buffer, 3, j) * BETA2 + grad * grad * (1 - BETA2)
        store(weights - mean * pace / (sqrt(square) * correction + EPS), buffer, 0, j)
        store(0.0, buffer, 1, j)
        store(mean, buffer, 2, j)
        store(square, buffer, 3, j)
