"""The message MLP's neighbourhoods on the CPU, with no dense product for each edge.

The MLP's first layer is a sum of three parts: one for the centre, one for the source and one for
the edge's kind. Its second layer is linear, so it can follow a weighted sum. Only `max` needs the
messages themselves, and it forgets all but the winners' places.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from gnnx.core.agnn.dense import Backward, Dense, Pass
from gnnx.core.agnn.edges import arrays_of
from gnnx.core.agnn.kernels import hidden, rows
from gnnx.core.agnn.kernels.hidden import ALL_NODES, EdgeArrays
from gnnx.core.agnn.kernels.highest import highest_messages, winner_gradients
from gnnx.core.agnn.layers import MessageNeighbourhoods
from gnnx.core.arrays import Floats
from gnnx.core.fused import FusedScores
from gnnx.core.kernels import products
from gnnx.core.kernels.simd import matrix
from gnnx.core.primitives import NOTHING

_MOST_HEADS = 16
"""Each head sums a whole hidden layer for each node. Beyond these, the messages are smaller."""


@dataclass(frozen=True, eq=False)
class FactorisedNeighbourhoods(MessageNeighbourhoods, FusedScores):
    """parts: The first layer's `[nodes, width]`, `[sources, width]` and `[kinds, width]`."""

    parts: tuple[Tensor, Tensor, Tensor]
    output: Dense
    within: Pass

    def sum(self, weights: Tensor | None = None) -> Tensor:
        if weights is None:
            weights = torch.ones(len(self.edges.index), 1)
        columns = weights.unsqueeze(1) if weights.dim() == 1 else weights
        # The kernels check no bounds, and weights come from plugins.
        if columns.dim() != 2 or len(columns) != len(self.edges.index):
            return MessageNeighbourhoods.sum(self, weights)
        if columns.shape[1] > _MOST_HEADS:
            return MessageNeighbourhoods.sum(self, weights)
        return self.within.run(_WeightedSum(self, weights.requires_grad), *self.parts, columns)

    def max(self) -> Tensor:
        """Of tied messages the first takes the whole gradient.

        Messages tie where their arguments are alike, and so are the same function of the weights.
        The weights' gradients are then the same however the tie is shared.
        """
        return self.within.run(self._highest, *self.parts)

    def pair_linear(self, u: Tensor, v: Tensor) -> Tensor:
        if u.dim() == v.dim() == 1:
            return self.pair_linear(u.unsqueeze(1), v.unsqueeze(1)).squeeze(1)
        if u.dim() != 2 or u.shape != v.shape or len(u) != len(self.output.bias):
            return MessageNeighbourhoods.pair_linear(self, u, v)
        return self.within.run(self._scores, *self.parts, self.centres, u, v)

    @cached_property
    def arrays(self) -> EdgeArrays:
        return arrays_of(self.edges)

    def _scores(self, *inputs: Floats) -> tuple[Floats, Backward]:
        """state · u + (W z + b) · v = z · Wᵀv + (state · u + b · v)."""
        parts, (states, u, v), edges, output = inputs[:3], inputs[3:], self.arrays, self.output
        u_rows, v_rows = products.transposed(u), products.transposed(v)
        vectors = products.product(v_rows, output.weight, NOTHING, -np.inf)[:, None]
        shifts = rows.row_dots(states, u_rows)
        shifts += rows.row_dots(output.bias[None], v_rows)

        def backward(gradient: Floats) -> tuple[Floats, ...]:
            to_parts, to_u = hidden.zeros_like(parts), np.zeros_like(u_rows)
            hidden.add_part_gradients(parts, edges, gradient, ALL_NODES, vectors, to_parts)
            sums, to_shifts = hidden.weighted_sums(parts, edges, gradient, ALL_NODES, True)
            to_vectors, totals = sums[:, 0], to_shifts.sum(1)
            products.add_product(v, to_vectors, output.to_weight)
            rows.add_scaled_rows(totals, v_rows, output.to_bias)
            to_v = rows.row_dots(to_vectors, output.weight) + output.bias[:, None] * totals
            products.add_product(to_shifts, states, to_u)
            to_states = products.product(products.transposed(to_shifts), u_rows, NOTHING, -np.inf)
            return *to_parts, to_states, to_u.T, to_v

        return hidden.dots(parts, edges, vectors, shifts), backward

    def _highest(self, centre: Floats, source: Floats, kind: Floats) -> tuple[Floats, Backward]:
        parts, edges, output = (centre, source, kind), self.arrays, self.output
        index, bf16 = self.edges.index.numpy(), output.bf16 or None
        factor = output.sparse_factor
        highest, winners = highest_messages(parts, edges, index, factor, output.bias, bf16)

        def backward(gradient: Floats) -> tuple[Floats, ...]:
            occupied = (self.edges.size.numpy() > 0).astype(np.float32)
            rows.add_scaled_rows(occupied, gradient, output.to_bias)
            return winner_gradients(
                parts, edges, winners, gradient, output.weight, output.to_weight
            )

        return highest, backward


@dataclass(frozen=True)
class _WeightedSum:
    """Σ w (W z + b) = W Σ w z + b Σ w, for each head and its own rows of W and b."""

    hood: FactorisedNeighbourhoods
    learned: bool

    def __call__(
        self, centre: Floats, source: Floats, kind: Floats, weights: Floats
    ) -> tuple[Floats, Backward]:
        parts, edges = (centre, source, kind), self.hood.arrays
        heads = self.hood.output.split(weights.shape[1])
        sums, totals = hidden.weighted_sums(parts, edges, weights, ALL_NODES, False)
        out, width = matrix(*centre.shape), len(heads[0].bias)
        for h, head in enumerate(heads):
            rows.place_with_outer(head.after_relu(sums[h]), totals[h], head.bias, out, h * width)

        def backward(gradient: Floats) -> tuple[Floats | None, ...]:
            to_sums = matrix(len(heads) * len(centre), centre.shape[1]).reshape(sums.shape)
            to_totals, to_weights = matrix(*totals.shape), None
            for h, head in enumerate(heads):
                share = np.ascontiguousarray(gradient[:, h * width : (h + 1) * width])
                head.backward(sums[h], share, totals[h], to_sums[h])
                if self.learned:
                    to_totals[h] = rows.row_dots(share, head.bias[None])
            if self.learned:
                to_weights = hidden.dots(parts, edges, to_sums, to_totals)
            to_parts = hidden.zeros_like(parts)
            hidden.add_part_gradients(parts, edges, weights, ALL_NODES, to_sums, to_parts)
            return *to_parts, to_weights

        return out, backward
