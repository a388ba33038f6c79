"""The neighbourhoods of a batch, as a plugin sees them, in plain torch.

These definitions run on any device. Each fast path is a subclass that is tested against them.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import torch
from torch import Tensor

ROUNDING = 5e-7
"""Weights whose sum is this near to one are taken to add up to one."""


@dataclass(frozen=True, eq=False)
class Edges:
    """Which rows send a message to which neighbourhood. Edges are sorted by `index`.

    nodes: The number of neighbourhoods.
    index: `[edges]`, the neighbourhood that each edge belongs to.
    source: `[edges]`, the row of the states that each edge comes from.
    kinds: `[edges]`, each edge's kind, or None where there is only one.
    centre: `[nodes]`, the row of the states at each centre, or None where row i is centre i.
    source_size: `[sources]`, the size of each source's own neighbourhood, with `centre`.
    """

    nodes: int
    index: Tensor
    source: Tensor
    kinds: Tensor | None = None
    centre: Tensor | None = None
    source_size: Tensor | None = None
    _by_kind: dict[int, "Edges"] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def size(self) -> Tensor:
        """`[nodes]`, as integers."""
        return self.index.new_zeros(self.nodes).index_add(
            0, self.index, torch.ones_like(self.index)
        )

    @cached_property
    def offsets(self) -> Tensor:
        """`[nodes + 1]`, where each neighbourhood's edges start."""
        return torch.cat([self.size.new_zeros(1), self.size.cumsum(0)])

    def of_kind(self, kind: int) -> "Edges":
        if self.kinds is None and kind == 0:
            return self
        if kind not in self._by_kind:
            kinds = torch.zeros_like(self.index) if self.kinds is None else self.kinds
            keep = (kinds == kind).nonzero().squeeze(1)
            self._by_kind[kind] = replace(
                self, index=self.index[keep], source=self.source[keep], kinds=kinds[keep]
            )
        return self._by_kind[kind]


@dataclass(frozen=True, eq=False)
class Neighbourhoods:
    """One multiset of messages for each node. An empty one reduces to zeros.

    neighbours: `[sources, width]`, the states that messages come from.

    Per-edge values are `[edges]`, or `[edges, heads]`, where head h owns the h-th of `heads`
    equal slices of the width.
    """

    edges: Edges
    neighbours: Tensor

    @property
    def centres(self) -> Tensor:
        """`[nodes, width]`, the state of each neighbourhood's own node."""
        centre = self.edges.centre
        return self.neighbours if centre is None else self.neighbours.index_select(0, centre)

    @property
    def index(self) -> Tensor:
        """`[edges]`, the neighbourhood that each edge belongs to, in rising order."""
        return self.edges.index.clone()  # a plugin may change it, and the kernels trust their own

    @property
    def kinds(self) -> Tensor:
        """`[edges]`, each edge's kind, from 0 to `context.edge_kinds - 1`."""
        kinds = self.edges.kinds
        return torch.zeros_like(self.edges.index) if kinds is None else kinds.clone()

    @property
    def size(self) -> Tensor:
        """`[nodes, 1]`, each neighbourhood's cardinality."""
        return self.edges.size.to(self.neighbours.dtype).unsqueeze(1)

    @property
    def neighbour_size(self) -> Tensor:
        """`[edges]`, the cardinality of the neighbourhood around each edge's source."""
        edges = self.edges
        if edges.centre is not None and edges.source_size is None:
            raise ValueError("a plugin that reads neighbour_size must declare reads_neighbour_size")
        sizes = edges.size if edges.source_size is None else edges.source_size
        return sizes.index_select(0, edges.source).to(self.neighbours.dtype)

    def of_kind(self, kind: int) -> Self:
        """The neighbourhoods, and their sizes, cut down to one kind of edge."""
        return replace(self, edges=self.edges.of_kind(kind))

    def messages(self) -> Tensor:
        """`[edges, width]`. The fast paths of the other members never build this matrix."""
        return self.neighbours.index_select(0, self.edges.source)

    def pair_linear(self, u: Tensor, v: Tensor) -> Tensor:
        """Per edge, `centre · u + message · v`, for u and v of `[width]` or `[width, heads]`."""
        return (self.centres @ u).index_select(0, self.edges.index) + self._project(v)

    def pair_dot(self, a: Tensor, b: Tensor) -> Tensor:
        """Per edge, `a[centre] · b[source]`, for rows like `centres` and like `neighbours`."""
        return (a.index_select(0, self.edges.index) * b.index_select(0, self.edges.source)).sum(1)

    def softmax(self, scores: Tensor) -> Tensor:
        """Turn per-edge scores into weights that sum to one in each neighbourhood."""
        scores = scores.nan_to_num(nan=torch.nan)  # makes an infinite score the largest finite one
        powers = (scores - self._maximum(scores.detach()).index_select(0, self.edges.index)).exp()
        return powers / self._total(powers).index_select(0, self.edges.index)

    def sum(self, weights: Tensor | None = None) -> Tensor:
        """`[nodes, width]`, the sum of the messages, each times its weight.

        Where the weights add up to one, equal messages come out unchanged, to the bit.
        """
        messages = self.messages()
        if weights is None or not len(messages):
            return self._total(messages if weights is None else _weigh(messages, weights))
        weights = weights if weights.is_floating_point() else weights.to(messages.dtype)
        # n × (1/n) varies with n in floating point, and BatchNorm would magnify that into a
        # measure of cardinality. So only each message's distance from the first is weighted.
        first = self.edges.offsets[:-1].clamp(max=len(messages) - 1)
        anchor = messages.detach().index_select(0, first)
        mass = self._total(weights.double())
        mass = torch.where((mass - 1).abs() < ROUNDING, 1 + (mass - mass.detach()), mass)
        distances = messages - anchor.index_select(0, self.edges.index)
        return _weigh(anchor, mass.to(weights.dtype)) + self._total(_weigh(distances, weights))

    def mean(self) -> Tensor:
        """`[nodes, width]`, the mean of the messages."""
        return self.sum(self.size.squeeze(1).reciprocal().index_select(0, self.index))

    def max(self) -> Tensor:
        """`[nodes, width]`, each channel's maximum. Ties share the gradient equally."""
        return self._maximum(self.messages())

    def _project(self, v: Tensor) -> Tensor:
        return self.messages() @ v

    def _total(self, values: Tensor) -> Tensor:
        return values.new_zeros(self.edges.nodes, *values.shape[1:]).index_add(
            0, self.edges.index, values
        )

    def _maximum(self, values: Tensor) -> Tensor:
        index = self.edges.index.view(-1, *[1] * (values.dim() - 1)).expand_as(values)
        lowest = values.new_full((self.edges.nodes, *values.shape[1:]), -torch.inf)
        highest = lowest.scatter_reduce(0, index, values, "amax")
        empty = (self.edges.size == 0).view(-1, *[1] * (values.dim() - 1))
        return highest.masked_fill(empty, 0)


def _weigh(messages: Tensor, weights: Tensor) -> Tensor:
    if weights.dim() == 1:
        return messages * weights.unsqueeze(1)
    heads: Tensor = messages.unflatten(1, (weights.shape[1], -1))
    return (heads * weights.unsqueeze(2)).flatten(1)
