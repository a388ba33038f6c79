"""`Network.step` on the CPU kernels: the same function of the same weights."""

from collections.abc import Callable
from functools import partial

import numpy as np
from torch import Tensor

from gnnx.core.agnn.dense import Backward, Pass
from gnnx.core.arrays import Floats
from gnnx.core.fused import FusedNeighbourhoods
from gnnx.core.plugins import wrong_shape
from gnnx.core.solvernet import kernels
from gnnx.core.solvernet.model import Network
from gnnx.core.solvernet.remainders import Graph


def stepper(
    network: Network, graph: Graph, given: Tensor, bf16: bool
) -> Callable[[Tensor], Tensor]:
    """The fastest step for one pass, forward and back, with the weights as they are now."""
    if given.is_cpu and given.element_size() == 4:
        return _FusedStep(network, graph, given, bf16)
    return partial(network.step, graph, given)


class _FusedStep:
    def __init__(self, network: Network, graph: Graph, given: Tensor, bf16: bool) -> None:
        self._aggregate, self._slots, self._given = network.aggregate, graph.slots, given.numpy()
        self._pass = Pass(bf16)
        layers = network.message, network.update.hidden, network.update.output
        self._message, self._hidden, self._output = self._pass.share(
            *((layer.weight, layer.bias) for layer in layers)
        )

    def __call__(self, states: Tensor) -> Tensor:
        messages = self._pass.run(self._messages, states)
        chosen = self._aggregate(FusedNeighbourhoods(self._slots, messages))
        if chosen.shape != (len(messages), self._aggregate.out_width):  # no kernel checks bounds
            raise wrong_shape(self._aggregate, chosen, len(messages))
        return self._pass.run(self._update, states, chosen)

    def _messages(self, states: Floats) -> tuple[Floats, Backward]:
        active = self._message(states, floor=0.0)

        def backward(gradient: Floats) -> tuple[Floats]:
            gradient = kernels.where_positive(gradient.reshape(active.shape), active)
            return (self._message.backward(states, gradient),)

        return active.reshape(self._slots.nodes, -1), backward

    def _update(self, states: Floats, chosen: Floats) -> tuple[Floats, Backward]:
        inputs = np.concatenate([states, chosen.reshape(len(states), -1), self._given], axis=1)
        active = self._hidden(inputs, floor=0.0)
        outputs = self._output(active)

        def backward(gradient: Floats) -> tuple[Floats, Floats]:
            to_states, to_outputs = kernels.gated_gradients(states, outputs, gradient)
            to_active = kernels.where_positive(self._output.backward(active, to_outputs), active)
            to_inputs, width = self._hidden.backward(inputs, to_active), states.shape[1]
            to_states += to_inputs[:, :width]
            return to_states, to_inputs[:, width : -self._given.shape[1]].reshape(chosen.shape)

        return kernels.gated(states, outputs), backward
