"""The network of the CPAN paper."""

from typing import Protocol

import torch
from torch import Tensor, nn

from gnnx.core.cpan.norm import LinearReluNorm, Norm, perceptron
from gnnx.core.plugins import Aggregator, Context, build_aggregator
from gnnx.core.run import GraphRun


class Batch(Protocol):
    """Graphs as the network reads them. At each depth, one row may stand for several nodes."""

    @property
    def features(self) -> Tensor:
        """`[rows, width]`, the states at depth 0."""

    @property
    def graph_counts(self) -> Tensor:
        """`[graphs]`, 1 for a graph and 0 for padding."""

    def aggregate(self, depth: int, aggregator: Aggregator, states: Tensor) -> Tensor:
        """Reduce each row's node and its neighbours, given the states of the depth before."""

    def counts(self, depth: int) -> Tensor:
        """`[rows]`, how many nodes each row stands for."""

    def readout(self, depth: int, states: Tensor, mean: bool) -> Tensor:
        """`[graphs, width]`, the sum or the mean over each graph's nodes."""


class Standardise(nn.Module):
    """Gives the last columns, which are the attributes, zero mean and unit variance."""

    mean: Tensor
    spread: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("spread", torch.ones(width))

    def fit(self, attributes: Tensor) -> None:
        """`[nodes, columns]`, of the training graphs alone. A constant column is only shifted."""
        if len(attributes):
            spread, mean = torch.std_mean(attributes.double(), 0, correction=0)
            self.mean[-len(mean) :] = mean
            self.spread[-len(mean) :] = spread.where(spread > 0, 1)

    def forward(self, features: Tensor) -> Tensor:
        return (features - self.mean) / self.spread


class Layer(nn.Module):
    """Eqs. 10 to 14: an aggregator, then the two-layer MLP f."""

    def __init__(self, run: GraphRun, width: int, context: Context) -> None:
        super().__init__()
        bf16 = run.precision == "bf16"
        self.aggregator = build_aggregator(run.aggregator, width, context)
        self.first = LinearReluNorm(self.aggregator.out_width, run.hidden, bf16)
        self.second = LinearReluNorm(run.hidden, run.hidden, bf16)

    def forward(self, batch: Batch, depth: int, states: Tensor) -> Tensor:
        states, counts = batch.aggregate(depth, self.aggregator, states), batch.counts(depth)
        out: Tensor = perceptron(self.first, self.second, states, counts)
        return out


class CPAN(nn.Module):
    def __init__(self, run: GraphRun, width: int, classes: int, degrees: tuple[int, ...]) -> None:
        super().__init__()
        context = Context(degrees=degrees, attention=run.attention, options=run.options)
        self.widths = widths = [width] + [run.hidden] * run.layers
        self.mean = run.readout == "mean"
        self.inputs = Standardise(width) if run.features == "standardised" else nn.Identity()
        self.layers = nn.ModuleList(Layer(run, width, context) for width in widths[:-1])
        # Sums grow with the graph, and raw ones soon leave the classifier's ReLUs dead.
        self.norm = Norm(sum(widths)) if run.readout == "normalised" else None
        self.classifier = nn.Sequential(
            nn.Linear(sum(widths), run.hidden),
            nn.ReLU(),
            nn.Dropout(run.dropout),
            nn.Linear(run.hidden, classes),
        )

    def embed(self, batch: Batch) -> Tensor:
        """Eq. 15: the readouts of all depths, side by side."""
        states = self.inputs(batch.features)
        readouts = [batch.readout(0, states, self.mean)]
        for depth, layer in enumerate(self.layers, 1):
            states = layer(batch, depth, states)
            readouts.append(batch.readout(depth, states, self.mean))
        return torch.cat(readouts, 1)

    def forward(self, batch: Batch) -> Tensor:
        """`[graphs, classes]`, the logits."""
        readouts = self.embed(batch)
        if self.norm:
            readouts = self.norm(readouts, batch.graph_counts)
        logits: Tensor = self.classifier(readouts)
        return logits
