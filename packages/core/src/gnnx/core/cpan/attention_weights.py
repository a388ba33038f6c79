"""The attention weights of a trained CPAN, for any aggregator that calls `hood.softmax`."""

from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from gnnx.core.arrays import Floats, Ints
from gnnx.core.cpan.classifier import Classifier
from gnnx.core.cpan.colours import closed_neighbourhoods
from gnnx.core.data import Graphs
from gnnx.core.errors import InputError
from gnnx.core.neighbourhoods import Edges, Neighbourhoods

_EDGES_AT_ONCE = 32_768


class Weights(NamedTuple):
    """A row for each node and each member of its neighbourhood, itself first.

    node, neighbour: `[edges]`, numbered across the set.
    layers: For each layer, `[edges, heads]`.
    """

    node: Ints
    neighbour: Ints
    layers: list[Floats]


@dataclass(frozen=True, eq=False)
class _Watched(Neighbourhoods):
    seen: list[Tensor] = field(default_factory=list)

    def softmax(self, scores: Tensor) -> Tensor:
        weights = super().softmax(scores)
        self.seen.append(weights.unsqueeze(1).flatten(1).clone())
        return weights


@torch.no_grad()
def attention_weights(classifier: Classifier, graphs: Graphs) -> Weights:
    """Several calls of `softmax` in one layer count as further heads."""
    encoding, model = classifier.blueprint.encoding, classifier.model.eval()
    encoding.check(graphs)
    offsets, members = closed_neighbourhoods(graphs)
    centres = np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))
    _, firsts = np.unique(offsets[graphs.node_offsets] // _EDGES_AT_ONCE, return_index=True)
    parts: list[list[Tensor]] = [[] for _ in model.layers]
    for start, stop in pairwise(np.union1d(graphs.node_offsets[firsts], len(offsets) - 1).tolist()):
        span = slice(offsets[start], offsets[stop])
        index, source = (torch.from_numpy(ends[span] - start).long() for ends in (centres, members))
        states = torch.from_numpy(encoding.encode(graphs, np.arange(start, stop)))
        states = model.inputs(states)
        edges, counts = Edges(stop - start, index, source), torch.ones(stop - start)
        for layer, kept in zip(model.layers, parts, strict=True):
            hood = _Watched(edges, states)
            first, second, aggregator = map(layer.get_submodule, ("first", "second", "aggregator"))
            states = second(first(aggregator(hood), counts), counts)
            if not hood.seen:
                name = classifier.blueprint.run.aggregator
                raise InputError(f"{name} has no attention weights: it never calls hood.softmax.")
            kept.append(torch.cat(hood.seen, 1))
    return Weights(centres, members, [torch.cat(kept).numpy() for kept in parts])
