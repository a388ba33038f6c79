"""The steps of training and inference on the CPU, one model at a time."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from gnnx.core.arrays import Floats, Ints
from gnnx.core.cpan.batches import Batcher, ColourBatch
from gnnx.core.cpan.colours import Colouring
from gnnx.core.cpan.network import CPAN
from gnnx.core.data import Graphs
from gnnx.core.kernels.rows import cross_entropy
from gnnx.core.optimiser import FlatAdam, Rates
from gnnx.core.tape import Tape
from gnnx.core.traced import is_traceable

_NODES_AT_ONCE = 8192
"""About how many nodes a batch holds at inference, so that its states stay in the cache."""


class Learner(Protocol):
    """Trains one or more models. Each sequence here has one entry for each of them."""

    def train(self, batches: Sequence[Sequence[Ints]], rates: Rates) -> list[tuple[float, float]]:
        """Take a step on each batch of graphs. Return the summed loss and the right answers."""

    def logits(self, graphs: Sequence[Ints]) -> list[Floats]: ...

    def weights(self, model: int) -> dict[str, Tensor]:
        """A copy of that model's `state_dict`."""


class TapeLearner:
    def __init__(self, model: CPAN, graphs: Graphs, colouring: Colouring) -> None:
        self._model, self._adam = model, FlatAdam(model)
        self._targets, self._nodes = graphs.targets.astype(np.int64), np.diff(graphs.node_offsets)
        self._tape = Tape(model.parameters())
        aggregators = [model.get_submodule(f"layers.{i}") for i in range(len(model.layers))]
        traced = [is_traceable(layer.aggregator, layer.width) for layer in aggregators]  # type: ignore[arg-type]
        self._batcher = Batcher(colouring, self._tape, traced)
        self._scored: dict[bytes, list[ColourBatch]] = {}

    def train(self, batches: Sequence[Sequence[Ints]], rates: Rates) -> list[tuple[float, float]]:
        self._set_training(True)
        loss, right = 0.0, 0
        for graphs in batches[0]:
            logits = self._model(ColourBatch(self._batcher, graphs))
            batch_loss, batch_right, grad = cross_entropy(logits.value, self._targets[graphs])
            self._tape.backward(logits, grad)
            self._adam.step(rates)
            loss, right = loss + batch_loss, right + batch_right
        return [(loss, right)]

    @torch.no_grad()
    def logits(self, graphs: Sequence[Ints]) -> list[Floats]:
        self._set_training(False)
        key = graphs[0].tobytes()
        if key not in self._scored:
            group = np.cumsum(self._nodes[graphs[0]]) // _NODES_AT_ONCE
            cuts = [0, *np.flatnonzero(np.diff(group)) + 1, len(group)]
            self._scored[key] = [
                ColourBatch(self._batcher, graphs[0][a:b]) for a, b in pairwise(cuts)
            ]
        return [np.concatenate([self._model(batch).value for batch in self._scored[key]])]

    def weights(self, model: int) -> dict[str, Tensor]:
        return {name: value.clone() for name, value in self._model.state_dict().items()}

    def _set_training(self, training: bool) -> None:
        if self._model.training != training:
            self._model.train(training)
