"""Neighbourhoods whose values live on a `Tape`, and the check that a plugin may be given them."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from gnnx.core import primitives
from gnnx.core.arrays import Ints, offsets_of
from gnnx.core.fused import FusedNeighbourhoods
from gnnx.core.neighbourhoods import Edges
from gnnx.core.plugins import Aggregator, properties_of
from gnnx.core.primitives import Adjacency, Primitive
from gnnx.core.tape import Tape


class TracedNeighbourhoods(FusedNeighbourhoods):
    """For graphs with one kind of edge. Torch's view of the edges is built only on demand."""

    def __init__(
        self, tape: Tape, adjacency: Adjacency, states: Any, source_size: Callable[[], Ints | None]
    ) -> None:
        self._tape, self._source_size = tape, source_size
        vars(self).update(adjacency=adjacency, neighbours=states)

    @cached_property
    def edges(self) -> Edges:  # type: ignore[override]
        graph, sizes = self.adjacency, self._source_size()
        return Edges(
            len(graph.centre),
            torch.from_numpy(graph.index),
            torch.from_numpy(graph.source),
            centre=torch.from_numpy(graph.centre),
            source_size=None if sizes is None else torch.from_numpy(sizes),
        )

    @property
    def centres(self) -> Tensor:
        centre = self.adjacency.centre
        alone = np.arange(len(centre) + 1)
        return self._apply(primitives.plain_sum, (self.neighbours,), alone, centre)

    @cached_property
    def size(self) -> Tensor:
        offsets = self.adjacency.offsets
        sizes = np.subtract(offsets[1:], offsets[:-1]).astype(np.float32)
        out: Tensor = self._tape.constant(sizes.reshape(-1, 1))
        return out

    def of_kind(self, kind: int) -> Self:
        return self if kind == 0 else self.under_autograd().of_kind(kind)  # type: ignore[return-value]

    def under_autograd(self) -> FusedNeighbourhoods:
        """The same neighbourhoods over real tensors."""
        hood = FusedNeighbourhoods(self.edges, self._tape.lower(self._tape.lift(self.neighbours)))
        vars(hood)["adjacency"] = self.adjacency
        return hood

    def _apply(self, primitive: Primitive, inputs: tuple[Tensor, ...], *constants: Any) -> Tensor:
        out: Tensor = self._tape.apply(primitive, inputs, *constants)
        return out


def is_traceable(aggregator: Aggregator, width: int) -> bool:
    """Whether the tape gives this aggregator the values and gradients that autograd does.

    A traced value is no tensor, which an `isinstance` test, an operation in place or a custom
    autograd function would notice. Only a pure plugin can be tried out without side effects.
    """
    if not properties_of(aggregator).pure:
        return False
    generator, sizes = np.random.default_rng(0), np.array([1, 3, 2, 5, 4])
    index, nodes = np.repeat(np.arange(len(sizes)), sizes), np.arange(len(sizes))
    graph = Adjacency(offsets_of(sizes), index, generator.choice(nodes, len(index)), nodes)
    values = generator.standard_normal((len(sizes), width), np.float32)
    grad = generator.standard_normal((len(sizes), aggregator.out_width), np.float32)
    gradients = [p.grad for p in aggregator.parameters() if p.grad is not None]

    def outcome(traced: bool) -> Tensor:
        tape = Tape(aggregator.parameters())
        states = tape.lift(torch.tensor(values, requires_grad=True))
        hood = TracedNeighbourhoods(tape, graph, states, lambda: sizes)
        try:
            out = tape.lift(aggregator(hood if traced else hood.under_autograd()))
            if out.value.shape != grad.shape:
                raise ValueError(
                    f"{type(aggregator).__name__} returned {list(out.value.shape)}, "
                    f"where [nodes, out_width] is {list(grad.shape)}"
                )
            tape.backward(out, grad.copy())
            parts = *map(torch.from_numpy, (out.value, states.gradient())), *gradients
            return torch.cat([part.flatten() for part in parts])
        finally:
            for gradient in gradients:
                gradient.zero_()

    expected = outcome(traced=False)
    try:
        return torch.allclose(outcome(traced=True), expected, rtol=1e-3, atol=1e-4)
    except Exception:
        return False
