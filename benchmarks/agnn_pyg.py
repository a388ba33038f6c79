"""The argumentation network as a PyG user writes it."""

import torch
from torch import nn
from torch.nn import functional as F
from torch_geometric.data import Data
from torch_geometric.nn import MessagePassing
from torch_geometric.utils import degree, scatter, softmax

from gnnx.core.agnn.edges import FLAGS, KINDS, edges_of

HEADS = 4


def to_data(framework):
    """One framework, packed alone, as a PyG object."""
    edges = edges_of(framework)
    return Data(
        edge_index=torch.stack([edges.source, edges.index]),
        edge_attr=torch.tensor(FLAGS, dtype=torch.float32)[edges.kinds],
        edge_type=edges.kinds,
        y=torch.from_numpy(framework.accepted["DS-PR"]).float(),
        num_nodes=edges.nodes,
    )


def mlp(inputs, width, outputs):
    return nn.Sequential(nn.Linear(inputs, width), nn.ReLU(), nn.Linear(width, outputs))


class Reduction(MessagePassing):
    def __init__(self, width, aggr="sum"):
        super().__init__(aggr=aggr)
        self.mlp = mlp(2 * width + 3, width, width)

    def forward(self, x, edge_index, edge_attr, norms):
        return self.propagate(edge_index, x=x, edge_attr=edge_attr, norms=norms)

    def message(self, x_i, x_j, edge_attr):
        return self.mlp(torch.cat([x_i, x_j, edge_attr], 1))


class Attention(Reduction):
    def __init__(self, width):
        super().__init__(width)
        self.centre = nn.Parameter(nn.init.xavier_uniform_(torch.empty(width, HEADS)))
        self.other = nn.Parameter(nn.init.xavier_uniform_(torch.empty(width, HEADS)))

    def message(self, x_i, x_j, edge_attr, index, size_i):
        messages = self.mlp(torch.cat([x_i, x_j, edge_attr], 1))
        scores = F.leaky_relu(x_i @ self.centre + messages @ self.other, 0.2)
        weights = softmax(scores, index, num_nodes=size_i)
        return (messages.unflatten(1, (HEADS, -1)) * weights.unsqueeze(2)).flatten(1)


class Convolution(Reduction):
    def aggregate(self, inputs, index, dim_size, norms):
        overall, own_kind, slots = norms
        whole = scatter(inputs * overall, index, 0, dim_size)
        by_kind = scatter(inputs * own_kind, slots, 0, dim_size * KINDS)
        return torch.cat([whole, by_kind.view(dim_size, -1)], 1)


def convolution_norms(batch):
    def norm(source, target, count):
        degrees = degree(target, count).clamp(min=1)
        return (degrees[source] * degrees[target]).rsqrt().unsqueeze(1)

    slots = batch.edge_index * KINDS + batch.edge_type
    return norm(*batch.edge_index, batch.num_nodes), norm(*slots, batch.num_nodes * KINDS), slots[1]


class Step(nn.Module):
    def __init__(self, aggregator, width):
        super().__init__()
        special = {"attention": Attention, "conv": Convolution}.get(aggregator)
        self.conv = special(width) if special else Reduction(width, aggregator)
        self.cell = nn.GRUCell(width * (1 + KINDS if aggregator == "conv" else 1), width)
        self.readout = mlp(width, width, 1)

    def forward(self, x, edge_index, edge_attr, norms, read):
        x = self.cell(self.conv(x, edge_index, edge_attr, norms), x)
        return x, self.readout(x).squeeze(1) if read else None


class PygNetwork(nn.Module):
    def __init__(self, aggregator, width):
        super().__init__()
        self.register_buffer("start", torch.empty(width).uniform_(-1, 1))
        self.step = Step(aggregator, width)

    def forward(self, batch, steps):
        """Logits after every step in training, and after the last alone in evaluation."""
        norms = convolution_norms(batch) if isinstance(self.step.conv, Convolution) else None
        x, logits = self.start.repeat(batch.num_nodes, 1), []
        for left in reversed(range(steps)):
            read = self.training or not left
            x, out = self.step(x, batch.edge_index, batch.edge_attr, norms, read)
            logits += [out] if read else []
        return torch.stack(logits)

    def copy_weights(self, network):
        """Take a gnnx network's weights, to show that both compute the same function."""
        layers, step = network.layers, self.step
        self.start.copy_(network.start)
        step.cell.load_state_dict(layers.cell.state_dict())
        for ours, theirs in (step.conv.mlp, layers.message), (step.readout, layers.readout):
            ours[0].load_state_dict(theirs.hidden.state_dict())
            ours[2].load_state_dict(theirs.output.state_dict())
        if isinstance(step.conv, Attention):
            step.conv.centre.data.copy_(network.aggregate.centre)
            step.conv.other.data.copy_(network.aggregate.message)
