"""The solver's network in plain torch: sampled runs of message passing, read out together."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from gnnx.core.agnn.layers import MLP
from gnnx.core.fused import neighbourhoods
from gnnx.core.plugins import Context, build_aggregator
from gnnx.core.solvernet.remainders import FACTS, KINDS, Graph
from gnnx.core.solvernet.run import OUTPUTS

NOISE = 4
"""Random inputs of each argument. They differ between samples, and break symmetry."""


class Logits(NamedTuple):
    """accepted: `[arguments, OUTPUTS]`. Under ST, given that a stable extension exists.

    exists: `[frameworks]`, whether one does.
    """

    accepted: Tensor
    exists: Tensor


class Network(nn.Module):
    """All steps share their weights. `probe` reads a single sample, and serves only the loss."""

    def __init__(self, aggregator: str, width: int, messages: int, context: Context) -> None:
        super().__init__()
        self.width = width
        self.aggregate = build_aggregator(aggregator, messages, context)
        gathered = KINDS * self.aggregate.out_width
        self.message = nn.Linear(width, KINDS * messages)
        self.update = MLP(width + gathered + FACTS + NOISE, 2 * width, 2 * width)
        self.readout = Readout(width)
        self.probe = nn.Linear(width, len(OUTPUTS) + 1)

    def matrices(self) -> list[Tensor]:
        """The weights that Muon takes."""
        return [self.message.weight, self.update.hidden.weight, self.update.output.weight]

    def step(self, graph: Graph, given: Tensor, states: Tensor) -> Tensor:
        """given: `[rows, FACTS + NOISE]`. states and the result: `[rows, width]`."""
        hood = neighbourhoods(graph.slots, self.message(states).relu().view(graph.slots.nodes, -1))
        inputs = [states, self.aggregate(hood).reshape(len(states), -1), given]
        gate, proposal = self.update(torch.cat(inputs, 1)).chunk(2, 1)
        return torch.lerp(states, proposal.tanh(), gate.sigmoid())


class Readout(nn.Module):
    """Each sample is judged as a whole, and then the samples vote on each argument."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.report = nn.Linear(width, width)
        self.summary = nn.Linear(2 * width, width)
        self.vote = nn.Linear(2 * width, width)
        self.accepted = MLP(2 * width, width, len(OUTPUTS))
        self.exists = MLP(2 * width, width, 1)

    def forward(self, graph: Graph, states: Tensor) -> Logits:
        whole = neighbourhoods(graph.members, self.report(states).relu())
        summaries = self.summary(torch.cat([whole.mean(), whole.max()], 1)).relu()
        votes = self.vote(torch.cat([states, summaries[graph.members.index]], 1)).relu()

        def over_samples(rows: Tensor) -> Tensor:
            rows = rows.unflatten(0, (graph.samples, -1))
            return torch.cat([rows.mean(0), rows.amax(0)], 1)

        return Logits(
            self.accepted(over_samples(votes)), self.exists(over_samples(summaries))[:, 0]
        )


def given_of(graph: Graph) -> Tensor:
    """The facts beside fresh noise."""
    return torch.cat([graph.facts, torch.randn(len(graph.facts), NOISE).to(graph.facts)], 1)
