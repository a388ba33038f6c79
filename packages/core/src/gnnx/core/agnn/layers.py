"""The network's message, update and readout functions in plain torch, for any device."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from gnnx.core.agnn.edges import FLAGS
from gnnx.core.neighbourhoods import Edges, Neighbourhoods
from gnnx.core.plugins import Aggregator


class MLP(nn.Module):
    """One hidden layer."""

    def __init__(self, inputs: int, width: int, outputs: int) -> None:
        super().__init__()
        self.hidden = nn.Linear(inputs, width)
        self.output = nn.Linear(width, outputs)

    def forward(self, x: Tensor) -> Tensor:
        out: Tensor = self.output(self.hidden(x).relu())
        return out


class Layers(nn.Module):
    """MSG, UPDT and READ. All steps share their weights."""

    flags: Tensor

    def __init__(self, width: int, aggregated_width: int) -> None:
        super().__init__()
        self.register_buffer("flags", torch.tensor(FLAGS, dtype=torch.float32), persistent=False)
        self.message = MLP(2 * width + len(FLAGS[0]), width, width)
        self.cell = nn.GRUCell(aggregated_width, width)
        self.readout = MLP(width, width, 1)

    def step(self, aggregate: Aggregator, edges: Edges, states: Tensor) -> Tensor:
        """Eq. 2: vᵢ ← UPDT(vᵢ, AGGR(mᵢⱼ))."""
        hood = MessageNeighbourhoods(edges, states, self)
        updated: Tensor = self.cell(aggregate(hood), hood.centres)
        return updated.to(states.dtype)

    def read(self, states: Tensor) -> Tensor:
        """`[nodes]`, the logit of each argument's acceptance."""
        logits: Tensor = self.readout(states)
        return logits.squeeze(1).to(states.dtype)


@dataclass(frozen=True, eq=False)
class MessageNeighbourhoods(Neighbourhoods):
    layers: Layers

    def messages(self) -> Tensor:
        """Eq. 1: mᵢⱼ = MSG(vᵢ, vⱼ, eᵢⱼ)."""
        own = self.centres.index_select(0, self.index)
        other = self.neighbours.index_select(0, self.edges.source)
        flags = self.layers.flags.index_select(0, self.kinds)
        messages: Tensor = self.layers.message(torch.cat([own, other, flags], 1))
        return messages.to(own.dtype)  # so that autocast leaves the reductions in full precision
