"""The steps of training and inference on the CPU, one model at a time."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor

from gnnx.core.arrays import Floats, Ints
from gnnx.core.cpan.colours import Colouring
from gnnx.core.cpan.network import CPAN
from gnnx.core.cpan.traced import trace
from gnnx.core.data import Graphs
from gnnx.core.kernels.rows import cross_entropy
from gnnx.core.optimiser import FlatAdam, Rates
from gnnx.core.threads import ahead

_NODES_AT_ONCE = 8192
"""About how many nodes a batch holds at inference, so that its states stay in the cache."""
_BATCHES_KEPT = 64
"""A part that is scored in fewer batches keeps them for the next epoch."""

State = Mapping[str, dict[str, Tensor]]


class Learner(Protocol):
    """Trains one or more models. Each sequence here has one entry for each of them."""

    def train(self, batches: Sequence[Sequence[Ints]], rates: Rates) -> list[tuple[float, float]]:
        """Take a step on each batch of graphs. Return the summed loss and the right answers."""

    def logits(self, graphs: Sequence[Ints]) -> list[Floats]: ...

    def weights(self, model: int) -> dict[str, Tensor]:
        """A copy of that model's `state_dict`."""

    def state(self) -> State:
        """The weights and the optimiser's state, in groups. They are valid until the next step."""

    def restore(self, state: State) -> None: ...


class TracedLearner:
    def __init__(self, model: CPAN, graphs: Graphs, colouring: Colouring) -> None:
        self._model, self._adam = model, FlatAdam(model)
        self._targets, self._nodes = graphs.targets.astype(np.int64), np.diff(graphs.node_offsets)
        self._training, self._inference, self._batcher = trace(model, colouring)
        self._modules = list(model.modules())
        self._scored: dict[bytes, list[list[Any]]] = {}

    def train(self, batches: Sequence[Sequence[Ints]], rates: Rates) -> list[tuple[float, float]]:
        self._set_mode(training=True)
        loss, right = 0.0, 0
        for graphs, inputs in zip(batches[0], ahead(self._batcher.cut, batches[0]), strict=True):
            logits, backward = self._training.forward(inputs)
            batch_loss, batch_right, grad = cross_entropy(logits, self._targets[graphs])
            backward(grad)
            self._adam.step(rates)
            loss, right = loss + batch_loss, right + batch_right
        return [(loss, right)]

    @torch.no_grad()
    def logits(self, graphs: Sequence[Ints]) -> list[Floats]:
        self._set_mode(training=False)
        (part,), key = graphs, graphs[0].tobytes()
        batches: Iterable[list[Any]] | None = self._scored.get(key)
        if batches is None:
            group = np.cumsum(self._nodes[part]) // _NODES_AT_ONCE
            cuts = [0, *np.flatnonzero(np.diff(group)) + 1, len(group)]
            batches = (self._batcher.cut(part[a:b]) for a, b in pairwise(cuts))
            if group[-1] < _BATCHES_KEPT:
                batches = self._scored[key] = list(batches)
        return [np.concatenate([self._inference.evaluate(batch) for batch in batches])]

    def weights(self, model: int) -> dict[str, Tensor]:
        return {name: value.clone() for name, value in self._model.state_dict().items()}

    def state(self) -> State:
        return {"weights": self._model.state_dict(), "optimiser": self._adam.state()}

    def restore(self, state: State) -> None:
        self._model.load_state_dict(state["weights"])  # in place, where the programs read them
        self._adam.restore(state["optimiser"])

    def _set_mode(self, training: bool) -> None:
        """The programs have their modes built in, except where a plugin runs under autograd."""
        for module in self._modules:
            vars(module)["training"] = training
