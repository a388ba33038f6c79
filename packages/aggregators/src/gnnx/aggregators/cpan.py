"""The five variants of Cardinality Preserved Attention Networks."""

from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor, nn

from gnnx.core.neighbourhoods import Neighbourhoods
from gnnx.core.plugins import AttentionAggregator, Context


class Original(AttentionAggregator):
    """Eq. 14: the attention mean, which cannot see cardinality."""

    pure = stackable = True
    reads_neighbour_size = False

    def forward(self, hood: Neighbourhoods) -> Tensor:
        return hood.sum(hood.softmax(self.attention(hood)))


class Additive(Original):
    """Eq. 10: the attention mean plus a learned share of the plain sum."""

    def __init__(self, width: int, context: Context) -> None:
        super().__init__(width, context)
        self.share = nn.Parameter(torch.ones(width))

    def forward(self, hood: Neighbourhoods) -> Tensor:
        return super().forward(hood) + self.share * hood.sum()


class Scaled(Original):
    """Eq. 11: the attention mean times a learned function ψ of the cardinality."""

    def __init__(
        self, width: int, context: Context, *, psi_width: Annotated[int, Field(ge=1, le=8192)] = 16
    ) -> None:
        super().__init__(width, context)
        # ψ(n) = n + correction(n), so that it starts as the identity.
        last = nn.Linear(psi_width, width)
        nn.init.zeros_(last.weight)
        nn.init.zeros_(last.bias)
        self.correction = nn.Sequential(nn.Linear(1, psi_width), nn.ReLU(), last)

    def forward(self, hood: Neighbourhoods) -> Tensor:
        psi: Tensor = hood.size + self.correction(hood.size)
        return psi * super().forward(hood)


class FixedAdditive(Original):
    """Eq. 12: the attention mean plus the plain sum."""

    def forward(self, hood: Neighbourhoods) -> Tensor:
        return super().forward(hood) + hood.sum()


class FixedScaled(Original):
    """Eq. 13: the attention mean times the cardinality."""

    def forward(self, hood: Neighbourhoods) -> Tensor:
        return hood.size * super().forward(hood)
