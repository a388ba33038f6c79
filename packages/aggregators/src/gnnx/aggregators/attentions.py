"""The two attentions of the CPAN paper."""

from math import sqrt

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from gnnx.core.neighbourhoods import Neighbourhoods
from gnnx.core.plugins import Attention, Context

SLOPE = 0.2


def glorot(*shape: int) -> nn.Parameter:
    """Glorot's uniform initialisation, where a vector counts as one column."""
    bound = sqrt(6 / (shape[0] + (shape[1] if len(shape) > 1 else 1)))
    return nn.Parameter(torch.empty(shape).uniform_(-bound, bound))


class GAT(Attention):
    """Eq. 16: LeakyReLU(aᵀ[W hᵢ ‖ W hⱼ]), with each half of aᵀW held as one vector."""

    pure = stackable = True
    reads_neighbour_size = False

    def __init__(self, width: int, context: Context) -> None:
        super().__init__(width, context)
        self.centre = glorot(width)
        self.message = glorot(width)

    def forward(self, hood: Neighbourhoods) -> Tensor:
        return F.leaky_relu(hood.pair_linear(self.centre, self.message), SLOPE)


class Bilinear(Attention):
    """Eq. 17: hᵢᵀ W hⱼ, plus a bias for the edge's kind where there are several."""

    pure = stackable = True
    reads_neighbour_size = False

    def __init__(self, width: int, context: Context) -> None:
        super().__init__(width, context)
        self.weight = glorot(width, width)
        several = context.edge_kinds > 1
        self.bias = nn.Parameter(torch.zeros(context.edge_kinds)) if several else None

    def forward(self, hood: Neighbourhoods) -> Tensor:
        scores = hood.pair_dot(hood.centres @ self.weight, hood.neighbours)
        return scores if self.bias is None else scores + self.bias[hood.kinds]
