"""Linear layers that all the steps of a pass share, and their place in autograd.

Autograd would allocate and add up a gradient for each weight at each step. Here the steps add
to one buffer for each weight, and autograd is handed the buffers when the last has done so.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from types import ModuleType
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from gnnx.core.agnn.kernels import rows
from gnnx.core.arrays import Floats
from gnnx.core.kernels import bfloat16, products, sparse
from gnnx.core.kernels.simd import matrix
from gnnx.core.primitives import NOTHING

Backward = Callable[[Floats], Sequence[Floats | None]]
"""From the gradient of an operation's result to those of its inputs."""

Operation = Callable[..., tuple[Floats, Backward]]


@dataclass(frozen=True, eq=False)
class Dense:
    """x @ weightᵀ + bias on arrays. `to_weight` and `to_bias` gather their gradients."""

    bf16: bool
    weight: Floats
    bias: Floats
    to_weight: Floats
    to_bias: Floats

    def __call__(self, x: Floats, floor: float = -np.inf) -> Floats:
        out: Floats = self._kernels.product(x, self._forward, self.bias, floor)
        return out

    def after_relu(self, x: Floats, bias: Floats | None = None) -> Floats:
        """For an x with many zeros. It leaves out the layer's bias, and adds the given one."""
        bias = self._zeros if bias is None else bias
        out = matrix(len(x), len(bias))
        if self.bf16:
            bfloat16.write_sparse_product(x, self.sparse_factor, bias, out)
        else:
            sparse.write_product(x, self.sparse_factor, bias, -np.inf, out, None)
        return out

    def backward(
        self,
        x: Floats,
        gradient: Floats,
        bias_scales: Floats | None = NOTHING,
        out: Floats | None = None,
    ) -> Floats:
        """Return the gradient of x, in `out` if that is given.

        bias_scales: Each row's multiple of the bias: empty for ones, and None if it had none.
        """
        self._kernels.add_transposed_product(gradient, x, self.to_weight)
        if bias_scales is not None:
            rows.add_scaled_rows(bias_scales, gradient, self.to_bias)
        out = matrix(*x.shape) if out is None else out
        self._kernels.write_product(gradient, self._backward, NOTHING, -np.inf, out, None)
        return out

    def operation(self, x: Floats) -> tuple[Floats, Backward]:
        return self(x), lambda gradient: (self.backward(x, gradient),)

    def split(self, count: int) -> list["Dense"]:
        """One layer for each of several equal slices of the outputs."""
        if count not in self._splits:
            arrays = self.weight, self.bias, self.to_weight, self.to_bias
            slices = zip(*(np.split(array, count) for array in arrays), strict=True)
            self._splits[count] = [Dense(self.bf16, *parts) for parts in slices]
        return self._splits[count]

    @cached_property
    def _splits(self) -> dict[int, list["Dense"]]:
        return {}

    @cached_property
    def _kernels(self) -> ModuleType:
        return bfloat16 if self.bf16 else products

    @cached_property
    def _zeros(self) -> Floats:
        return np.zeros_like(self.bias)

    @cached_property
    def sparse_factor(self) -> Floats:
        """The weight, as a product that skips zeros takes it."""
        return self._forward if self.bf16 else sparse.padded(self._forward)

    @cached_property
    def _forward(self) -> Floats:
        return self._prepared(self.weight.T)

    @cached_property
    def _backward(self) -> Floats:
        return self._prepared(self.weight)

    def _prepared(self, factor: Floats) -> Floats:
        if self.bf16:
            return bfloat16.paired_rows(np.ascontiguousarray(factor))
        return products.transposed(np.ascontiguousarray(factor.T))  # a copy, on a cache line


class Pass:
    """One pass through some linear layers, forward and then back."""

    def __init__(self, bf16: bool) -> None:
        self._bf16 = bf16 and bfloat16.SUPPORTED
        self._token = torch.empty(0)

    def share(self, *layers: tuple[Tensor, Tensor]) -> list[Dense]:
        """Take in layers, given as (weight, bias), for the operations from now on."""
        weights = [tensor for layer in layers for tensor in layer]
        values = [weight.detach().contiguous().numpy() for weight in weights]
        buffers = [np.zeros_like(value) for value in values]
        self._token = _HandOver.apply(buffers, self._token, *weights)
        return [
            Dense(self._bf16, *values[i : i + 2], *buffers[i : i + 2])
            for i in range(0, len(weights), 2)
        ]

    def run(self, operation: Operation, *inputs: Tensor) -> Tensor:
        """Run an operation on the inputs' arrays, as one node of autograd."""
        if not torch.is_grad_enabled():
            return torch.from_numpy(operation(*(_array(x.detach()) for x in inputs))[0])
        out: Tensor = _Node.apply(operation, self._token, *inputs)
        return out


def _array(tensor: Tensor) -> Floats:
    return np.ascontiguousarray(tensor.numpy(), np.float32)


class _HandOver(torch.autograd.Function):
    """Every operation depends on this node's result, so its backward runs after theirs."""

    @staticmethod
    def forward(ctx: Any, buffers: list[Floats], earlier: Tensor, *weights: Tensor) -> Tensor:
        ctx.buffers = buffers
        return torch.empty(0)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, _: Tensor) -> tuple[Tensor | None, ...]:
        return None, None, *map(torch.from_numpy, ctx.buffers)


class _Node(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, operation: Operation, token: Tensor, *inputs: Tensor) -> Tensor:
        out, ctx.way_back = operation(*map(_array, inputs))
        ctx.save_for_backward(*inputs)
        return torch.from_numpy(out)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        _ = ctx.saved_tensors  # raises if a plugin has since changed an input in place
        gradients = ctx.way_back(_array(gradient))
        del ctx.way_back  # frees what the step kept, while it is still in the cache
        return None, None, *(None if g is None else torch.from_numpy(g) for g in gradients)
