"""Principal Neighbourhood Aggregation (Corso et al., 2020)."""

from typing import Annotated, ClassVar

import torch
from pydantic import Field
from torch import Tensor

from gnnx.core import Aggregator, Context, Neighbourhoods

EPSILON = 1e-5
"""Keeps the gradient of the standard deviation finite where all messages are equal."""


class PNA(Aggregator):
    """Mean, deviation, maximum and minimum, each as it is, amplified and attenuated by degree."""

    interface = 1
    pure = stackable = True
    reads_neighbour_size = False
    ranges: ClassVar = {"alpha": {"uniform": [0.25, 1]}}

    delta: Tensor

    def __init__(
        self, width: int, context: Context, *, alpha: Annotated[float, Field(gt=0, le=1)] = 1.0
    ) -> None:
        super().__init__(width, context)
        self.alpha, self.out_width = alpha, 12 * width
        # δ is the mean of log(d + 1) in training. It differs between folds, so it is a buffer.
        counts = torch.tensor(context.degrees or (0, 1), dtype=torch.float32)
        self.register_buffer(
            "delta", counts @ _log_degree(torch.arange(len(counts))) / counts.sum()
        )

    def forward(self, hood: Neighbourhoods) -> Tensor:
        # The mean and the maximum are fused. The other two need the messages themselves.
        messages, mean = hood.messages(), hood.mean()
        squares = (messages - mean.index_select(0, hood.index)).square()
        variance = torch.zeros_like(mean).index_add(0, hood.index, squares) / hood.size.clamp(min=1)
        minimum = torch.zeros_like(mean).scatter_reduce(
            0, hood.index.unsqueeze(1).expand_as(messages), messages, "amin", include_self=False
        )
        statistics = torch.cat([mean, (variance + EPSILON).sqrt(), hood.max(), minimum], 1)

        scale = (_log_degree(hood.size) / self.delta) ** self.alpha
        return torch.cat([statistics, statistics * scale, statistics / scale], 1)


def _log_degree(size: Tensor) -> Tensor:
    """An empty neighbourhood counts as one, so that attenuation never divides by zero."""
    return size.clamp(min=1).log1p()
