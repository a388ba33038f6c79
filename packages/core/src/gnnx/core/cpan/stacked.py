"""Training in plain torch, for a GPU: the data stays there, and folds train as one model."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from gnnx.core.arrays import Floats, Ints
from gnnx.core.cpan.colours import closed_neighbourhoods
from gnnx.core.cpan.features import Encoding
from gnnx.core.cpan.learners import State
from gnnx.core.cpan.network import CPAN
from gnnx.core.data import Graphs
from gnnx.core.neighbourhoods import Edges, Neighbourhoods
from gnnx.core.optimiser import Rates, StackedAdam
from gnnx.core.plugins import Aggregator


class Packed(NamedTuple):
    """One batch. Padding nodes belong to an extra graph, and have a count of zero."""

    features: Tensor
    graph: Tensor
    edge_index: Tensor
    edge_source: Tensor
    graph_counts: Tensor


@dataclass(frozen=True)
class PlainBatch:
    """A `Batch` with one row for each node."""

    features: Tensor
    edges: Edges
    members: Edges
    real: Tensor
    graph_counts: Tensor

    def aggregate(self, depth: int, aggregator: Aggregator, states: Tensor) -> Tensor:
        out: Tensor = aggregator(Neighbourhoods(self.edges, states))
        return out

    def counts(self, depth: int) -> Tensor:
        return self.real

    def readout(self, depth: int, states: Tensor, mean: bool) -> Tensor:
        nodes = Neighbourhoods(self.members, states)
        return (nodes.mean() if mean else nodes.sum())[:-1]


def unpack(packed: Packed, graphs: int) -> PlainBatch:
    features, graph, index, source, graph_counts = packed
    members = Edges(graphs + 1, graph, torch.arange(len(graph), device=graph.device))
    real = (graph < graphs).to(features.dtype)
    return PlainBatch(features, Edges(len(graph), index, source), members, real, graph_counts)


class Resident:
    """A dataset on a device. Batches are cut there; the host only works out their sizes."""

    def __init__(self, graphs: Graphs, encoding: Encoding, device: str) -> None:
        offsets, members = closed_neighbourhoods(graphs)
        nodes = np.arange(len(offsets) - 1)
        self.device, self.nothing = device, len(graphs)
        # The graph numbered `nothing` is empty, and fills up short batches.
        node_offsets = np.append(graphs.node_offsets, len(nodes))
        self.nodes, self.edges = np.diff(node_offsets), np.diff(offsets[node_offsets])
        self.targets = self.upload(np.append(graphs.targets, -1))
        self._offsets = self.upload(node_offsets), self.upload(offsets[node_offsets])
        self._index = self.upload(np.repeat(nodes, np.diff(offsets)))
        self._source = self.upload(members)
        self._features = torch.from_numpy(encoding.encode(graphs, nodes)).to(device)

    def upload(self, array: Ints) -> Tensor:
        return torch.from_numpy(array.astype(np.int64)).to(self.device)

    def pack(self, on_host: Ints, graphs: Tensor) -> Packed:
        """Pad `[models, batch_size]` graphs to one shape. A single model needs no padding."""
        nodes, edges = self.nodes[on_host].sum(1), self.edges[on_host].sum(1)
        rows = int(nodes.max()) + (len(on_host) > 1)
        node, graph, first_row = _lay_out(self._offsets[0], graphs, rows)
        edge, owner, first_edge = _lay_out(
            self._offsets[1], graphs, int((edges + rows - nodes).max())
        )
        shift = F.pad(first_row[:, :-1] - self._offsets[0][graphs], (0, 1)).gather(1, owner)
        # Each padding node gets a loop, and the last one gets all that are left over.
        spare = torch.arange(edge.shape[1], device=self.device) - first_edge[:, -1:]
        loop = (first_row[:, -1:] + spare).clamp(max=rows - 1)
        real = owner < graphs.shape[1]
        return Packed(
            self._features[node] * (graph < graphs.shape[1]).unsqueeze(2),
            graph,
            torch.where(real, self._index[edge] + shift, loop),
            torch.where(real, self._source[edge] + shift, loop),
            (graphs != self.nothing).float(),
        )


def _lay_out(offsets: Tensor, graphs: Tensor, length: int) -> tuple[Tensor, Tensor, Tensor]:
    """Set the graphs' runs end to end: each place's item, its graph, and where each run starts."""
    starts = F.pad((offsets[graphs + 1] - offsets[graphs]).cumsum(1), (1, 0))
    place = torch.arange(length, device=graphs.device).repeat(len(graphs), 1)
    owner = torch.searchsorted(starts, place, right=True) - 1
    item = place + F.pad(offsets[graphs] - starts[:, :-1], (0, 1)).gather(1, owner)
    return item * (owner < graphs.shape[1]), owner, starts


def _first_names(model: CPAN) -> dict[str, str]:
    """For each name of a parameter or buffer, the first name of the same tensor."""
    first: dict[int, str] = {}
    named = chain(
        model.named_parameters(remove_duplicate=False), model.named_buffers(remove_duplicate=False)
    )
    return {name: first.setdefault(id(tensor), name) for name, tensor in named}


class StackedLearner:
    """Each model keeps its own data, statistics and optimiser state.

    Several models need stackable plugins. Within an epoch the host never waits for the device.
    """

    def __init__(self, models: Sequence[CPAN], data: Resident, batch_size: int) -> None:
        self._data, self._batch_size = data, batch_size
        models = [model.to(data.device) for model in models]
        self._model = models[0]
        self._shapes = {n: p.shape for n, p in self._model.named_parameters() if p.requires_grad}
        self._first_name = _first_names(self._model)
        # A module that has two names must have its tensors replaced only once.
        modules = dict(self._model.named_modules())
        self._places = [name for name in self._first_name if name.rpartition(".")[0] in modules]
        states = [{**dict(m.named_buffers()), **dict(m.named_parameters())} for m in models]
        stacked = {name: torch.stack([s[name].detach() for s in states]) for name in states[0]}
        self._weights = torch.cat([stacked.pop(n).view(len(models), -1) for n in self._shapes], 1)
        self._buffers, self._adam = stacked, StackedAdam(self._weights.requires_grad_())

    def train(self, batches: Sequence[Sequence[Ints]], rates: Rates) -> list[tuple[float, float]]:
        self._model.train()
        totals = self._weights.new_zeros(len(batches), 2)
        for on_host, graphs in self._steps(batches):
            logits, targets = self._forward(on_host, graphs), self._data.targets[graphs]
            loss = F.cross_entropy(logits.mT, targets, ignore_index=-1, reduction="none").sum(1)
            sizes = (targets >= 0).sum(1)
            (grad,) = torch.autograd.grad((loss / sizes.clamp(min=1)).sum(), self._weights)
            self._adam.step(grad, (sizes > 0).float().unsqueeze(1), rates)
            totals += torch.stack([loss.detach(), (logits.argmax(2) == targets).sum(1)], 1)
        return [(loss, right) for loss, right in totals.tolist()]

    @torch.no_grad()
    def logits(self, graphs: Sequence[Ints]) -> list[Floats]:
        self._model.eval()
        size = self._batch_size
        steps = self._steps([np.split(part, range(size, len(part), size)) for part in graphs])
        logits = torch.cat([self._forward(*step) for step in steps], 1).cpu().numpy()
        return [own[: len(part)] for own, part in zip(logits, graphs, strict=True)]

    def weights(self, model: int) -> dict[str, Tensor]:
        state = self._state(self._weights[model], {n: b[model] for n, b in self._buffers.items()})
        return {n: state[self._first_name[n]].detach().clone() for n in self._model.state_dict()}

    def state(self) -> State:
        weights = {"flat": self._weights.detach()}
        return {"weights": weights, "buffers": self._buffers, "optimiser": self._adam.state()}

    def restore(self, state: State) -> None:
        for group, tensors in self.state().items():
            for name, tensor in tensors.items():
                tensor.copy_(state[group][name])

    def _steps(self, batches: Sequence[Sequence[Ints]]) -> list[tuple[Ints, Tensor]]:
        width = max(len(own[0]) for own in batches)
        table = np.full((max(map(len, batches)), len(batches), width), self._data.nothing)
        for model, own in enumerate(batches):
            for step, graphs in enumerate(own):
                table[step, model, : len(graphs)] = graphs
        return list(zip(table, self._data.upload(table), strict=True))

    def _state(self, weights: Tensor, buffers: dict[str, Tensor]) -> dict[str, Tensor]:
        parts = weights.split([shape.numel() for shape in self._shapes.values()])
        shaped = zip(self._shapes.items(), parts, strict=True)
        return {name: part.view(shape) for (name, shape), part in shaped} | buffers

    def _forward(self, on_host: Ints, graphs: Tensor) -> Tensor:
        def one(weights: Tensor, buffers: dict[str, Tensor], packed: Packed) -> Tensor:
            batch, state = unpack(packed, graphs.shape[1]), self._state(weights, buffers)
            places = {place: state[self._first_name[place]] for place in self._places}
            logits: Tensor = torch.func.functional_call(
                self._model, places, batch, tie_weights=False
            )
            return logits

        packed = self._data.pack(on_host, graphs)
        if len(graphs) == 1:
            buffers = {name: buffer[0] for name, buffer in self._buffers.items()}
            return one(self._weights[0], buffers, Packed(*(part[0] for part in packed)))[None]
        logits: Tensor = torch.vmap(one, randomness="different")(
            self._weights, self._buffers, packed
        )
        return logits
