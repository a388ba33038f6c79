"""The five aggregators that Craandijk and Bex compare."""

from math import gcd
from typing import ClassVar

import torch
from pydantic import PositiveInt
from torch import Tensor
from torch.nn import functional as F

from gnnx.aggregators.attentions import SLOPE, glorot
from gnnx.core.neighbourhoods import Neighbourhoods
from gnnx.core.plugins import Aggregator, Context


class Sum(Aggregator):
    """The sum of the messages."""

    pure = stackable = True
    reads_neighbour_size = False

    def forward(self, hood: Neighbourhoods) -> Tensor:
        return hood.sum()


class Mean(Aggregator):
    """The mean of the messages."""

    pure = stackable = True
    reads_neighbour_size = False

    def forward(self, hood: Neighbourhoods) -> Tensor:
        return hood.mean()


class Max(Aggregator):
    """The largest value of each channel."""

    pure = stackable = True
    reads_neighbour_size = False

    def forward(self, hood: Neighbourhoods) -> Tensor:
        return hood.max()


class MultiHeadAttention(Aggregator):
    """A weighted mean for each slice of the channels, by its own learned scores."""

    pure = stackable = True
    reads_neighbour_size = False
    ranges: ClassVar = {"heads": {"choice": [1, 2, 4, 8]}}

    def __init__(self, width: int, context: Context, *, heads: PositiveInt = 4) -> None:
        super().__init__(width, context)
        # CPAN's first layer is as wide as the features, which the heads need not divide.
        heads = gcd(heads, width)
        self.centre = glorot(width, heads)
        self.message = glorot(width, heads)

    def forward(self, hood: Neighbourhoods) -> Tensor:
        scores = F.leaky_relu(hood.pair_linear(self.centre, self.message), SLOPE)
        return hood.sum(hood.softmax(scores))


class Conv(Aggregator):
    """Symmetric-normalised convolution over all edges, and beside it one for each kind of edge."""

    pure = stackable = True

    def __init__(self, width: int, context: Context) -> None:
        super().__init__(width, context)
        self.kinds = range(context.edge_kinds if context.edge_kinds > 1 else 0)
        self.out_width = width * (1 + len(self.kinds))

    def forward(self, hood: Neighbourhoods) -> Tensor:
        if not self.kinds:
            return _convolve(hood)
        return torch.cat([_convolve(part) for part in (hood, *map(hood.of_kind, self.kinds))], 1)


def _convolve(hood: Neighbourhoods) -> Tensor:
    sizes = hood.size.flatten().index_select(0, hood.index) * hood.neighbour_size.clamp(min=1)
    return hood.sum(sizes.rsqrt())
