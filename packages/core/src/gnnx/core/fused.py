"""Neighbourhoods that reduce on the CPU kernels, under torch's autograd."""

from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from gnnx.core import primitives
from gnnx.core.neighbourhoods import Edges, Neighbourhoods
from gnnx.core.primitives import Adjacency, Primitive

NO_SHARE = torch.from_numpy(primitives.NOTHING)

_ADJACENCIES = WeakKeyDictionary[Edges, Adjacency]()
"""A recurrent network meets the same edges at every step."""


def neighbourhoods(edges: Edges, states: Tensor) -> Neighbourhoods:
    """The fastest neighbourhoods for these states' device and type."""
    fused = states.is_cpu and states.dtype == torch.float32
    return (FusedNeighbourhoods if fused else Neighbourhoods)(edges, states)


class FusedScores(Neighbourhoods):
    """The members that read no message, and so hold whatever the messages are."""

    @cached_property
    def adjacency(self) -> Adjacency:
        if self.edges not in _ADJACENCIES:
            _ADJACENCIES[self.edges] = _adjacency_of(self.edges)
        return _ADJACENCIES[self.edges]

    def pair_dot(self, a: Tensor, b: Tensor) -> Tensor:
        return self._apply(primitives.pair_dot, (a, b), self.adjacency, self.neighbours)

    def softmax(self, scores: Tensor) -> Tensor:
        return self._apply(primitives.softmax, (scores,), self.adjacency)

    def _apply(self, primitive: Primitive, inputs: tuple[Tensor, ...], *constants: Any) -> Tensor:
        out: Tensor = _Node.apply(primitive, constants, *(x.float().contiguous() for x in inputs))
        return out


class FusedNeighbourhoods(FusedScores):
    """For messages that are their sources' states."""

    def pair_linear(self, u: Tensor, v: Tensor) -> Tensor:
        return self._apply(primitives.pair_linear, (self.neighbours, u, v), self.adjacency)

    def mean(self) -> Tensor:
        return self._apply(primitives.mean, (self.neighbours,), self.adjacency)

    def max(self) -> Tensor:
        return self._apply(primitives.highest, (self.neighbours,), self.adjacency)

    def sum(self, weights: Tensor | None = None) -> Tensor:
        states, graph = self.neighbours, self.adjacency
        if weights is None:
            return self._apply(primitives.plain_sum, (states,), graph)
        if weights.requires_grad:
            return self._apply(primitives.weighted_sum, (states, weights, NO_SHARE), graph)
        return self._apply(primitives.fixed_sum, (states,), self._fixed(weights), graph)

    def _fixed(self, weights: Tensor) -> Any:
        return weights.float().contiguous().numpy()


def _adjacency_of(edges: Edges) -> Adjacency:
    centre = torch.arange(edges.nodes) if edges.centre is None else edges.centre
    offsets, parts = edges.offsets.long().numpy(), (edges.source, edges.index, centre)
    source, index, centres = (part.int().contiguous().numpy() for part in parts)
    return Adjacency(offsets, source, np.ones(len(source), np.float32), index, centres)


class _Node(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, primitive: Primitive, constants: Any, *inputs: Tensor) -> Tensor:
        out, ctx.add_gradients = primitive(*(x.numpy() for x in inputs), *constants)
        ctx.save_for_backward(*inputs)  # so that torch notices if one is changed in place
        # A copy, because `backward` may read the result, and a plugin may change it.
        return torch.from_numpy(out).clone()

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        gradients = [torch.zeros_like(x) for x in ctx.saved_tensors]
        ctx.add_gradients(grad.contiguous().numpy(), *(d.numpy() for d in gradients))
        return None, None, *gradients
