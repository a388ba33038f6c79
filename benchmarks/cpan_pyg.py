"""CPAN as a competent PyG user writes it: the baseline that gnnx is timed and tested against."""

from math import gcd

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F
from torch_geometric.data import Data
from torch_geometric.loader import DataLoader
from torch_geometric.nn import MessagePassing, global_add_pool, global_mean_pool
from torch_geometric.utils import add_remaining_self_loops, degree, softmax

from gnnx.core.cpan.features import encoding_of

CPAN_VARIANTS = ("original", "additive", "scaled", "f-additive", "f-scaled")


class Aggregate(MessagePassing):
    """All ten aggregators. Each takes one `propagate`, and computes only what it needs."""

    def __init__(self, width, name, attention):
        super().__init__(aggr=name if name in ("mean", "max") else "sum")
        self.name = name
        self.scores = attention if name in CPAN_VARIANTS else "gat" if name == "attention" else None
        self.heads = gcd(4, width) if name == "attention" else 1
        if self.scores == "gat":
            self.centre = nn.Parameter(nn.init.xavier_uniform_(torch.empty(width, self.heads)))
            self.source = nn.Parameter(nn.init.xavier_uniform_(torch.empty(width, self.heads)))
        if self.scores == "bilinear":
            self.weight = nn.Parameter(nn.init.xavier_uniform_(torch.empty(width, width)))
        if name == "additive":
            self.share = nn.Parameter(torch.ones(width))
        if name == "scaled":
            self.correction = nn.Sequential(nn.Linear(1, 16), nn.ReLU(), nn.Linear(16, width))
            nn.init.zeros_(self.correction[2].weight)
            nn.init.zeros_(self.correction[2].bias)

    def forward(self, x, edge_index):
        source, centre = edge_index
        weight = None
        if self.scores == "gat":
            scores = F.leaky_relu((x @ self.centre)[centre] + (x @ self.source)[source], 0.2)
            weight = softmax(scores, centre, num_nodes=len(x))
        if self.scores == "bilinear":
            pairs = (x @ self.weight).index_select(0, centre) * x.index_select(0, source)
            weight = softmax(pairs.sum(1, keepdim=True), centre, num_nodes=len(x))
        if self.name == "f-additive":
            weight = weight + 1
        if self.name == "additive":
            weight = weight + self.share
        if self.name in ("scaled", "f-scaled", "conv"):
            size = degree(centre, len(x), x.dtype).unsqueeze(1)
        if self.name == "conv":
            weight = (size[centre] * size[source]).rsqrt()
        out = self.propagate(edge_index, x=x, weight=weight)
        if self.name == "scaled":
            return (size + self.correction(size)) * out
        return size * out if self.name == "f-scaled" else out

    def message(self, x_j, weight):
        if weight is None:
            return x_j
        if self.heads == 1:
            return weight * x_j
        return (weight.unsqueeze(2) * x_j.unflatten(1, (self.heads, -1))).flatten(1)


class PygCPAN(nn.Module):
    def __init__(self, run, width, classes):
        super().__init__()
        widths, hidden = [width] + [run.hidden] * run.layers, run.hidden
        self.pool = global_mean_pool if run.readout == "mean" else global_add_pool
        self.aggregators = nn.ModuleList(
            Aggregate(width, run.aggregator, run.attention) for width in widths[:-1]
        )
        self.mlps = nn.ModuleList(
            nn.Sequential(
                *(nn.Linear(width, hidden), nn.ReLU(), nn.BatchNorm1d(hidden)),
                *(nn.Linear(hidden, hidden), nn.ReLU(), nn.BatchNorm1d(hidden)),
            )
            for width in widths[:-1]
        )
        normalised = run.readout == "normalised"
        self.norm = nn.BatchNorm1d(sum(widths), 1, affine=False) if normalised else nn.Identity()
        self.classifier = nn.Sequential(
            nn.Linear(sum(widths), hidden),
            nn.ReLU(),
            nn.Dropout(run.dropout),
            nn.Linear(hidden, classes),
        )

    def forward(self, x, edge_index, batch, graphs):
        readouts = [self.pool(x, batch, graphs)]
        for aggregate, mlp in zip(self.aggregators, self.mlps, strict=True):
            x = mlp(aggregate(x, edge_index))
            readouts.append(self.pool(x, batch, graphs))
        return self.classifier(self.norm(torch.cat(readouts, 1)))


def as_data(graphs, features):
    """A list of `Data`, which is faster to batch than a `TUDataset`, with self-loops added once."""
    nodes = np.arange(graphs.node_offsets[-1])
    x = torch.from_numpy(encoding_of(graphs, features).encode(graphs, nodes))
    centres = np.repeat(nodes, np.diff(graphs.edge_offsets))
    edges = torch.from_numpy(np.stack([graphs.neighbours, centres]))
    data = []
    for i, target in enumerate(graphs.targets.tolist()):
        first, last = graphs.node_offsets[i : i + 2].tolist()
        own = edges[:, graphs.edge_offsets[first] : graphs.edge_offsets[last]] - first
        edge_index, _ = add_remaining_self_loops(own, num_nodes=last - first)
        data.append(Data(x=x[first:last], edge_index=edge_index, y=torch.tensor([target])))
    return data


def train_fold(run, data, classes, split, *, compiled=False, device="cpu"):
    """Yield each epoch's training loss, and the accuracy on the validation and test parts."""
    model = PygCPAN(run, data[0].num_features, classes).to(device)
    network = torch.compile(model, dynamic=True) if compiled else model
    optimiser = torch.optim.Adam(model.parameters(), run.lr, weight_decay=run.weight_decay)
    schedule = torch.optim.lr_scheduler.StepLR(optimiser, 50, 0.5)
    lone = len(split.train) % run.batch_size == 1  # torch's BatchNorm refuses a batch of one
    train = DataLoader([data[i] for i in split.train], run.batch_size, shuffle=True, drop_last=lone)
    parts = [split.test] if run.protocol == "paper" else [split.validation, split.test]
    held_out = [DataLoader([data[i] for i in part], run.batch_size) for part in parts]

    def forward(batch):
        batch = batch.to(device)
        return network(batch.x, batch.edge_index, batch.batch, batch.num_graphs), batch.y

    for _ in range(run.epochs):
        model.train()
        total = 0.0
        for batch in train:
            optimiser.zero_grad()
            loss = F.cross_entropy(*forward(batch))
            loss.backward()
            nn.utils.clip_grad_value_(model.parameters(), 2.0)
            optimiser.step()
            total += loss.detach() * batch.num_graphs
        schedule.step()
        model.eval()
        with torch.no_grad():
            scores = [
                int(sum((logits.argmax(1) == y).sum() for logits, y in map(forward, loader)))
                / len(loader.dataset)
                for loader in held_out
            ]
        yield float(total) / len(split.train), *scores
