"""`Layers` on the CPU kernels: the same functions of the same weights."""

import numpy as np
import torch
from torch import Tensor

from gnnx.core.agnn.dense import Backward, Dense, Operation, Pass
from gnnx.core.agnn.factorised import FactorisedNeighbourhoods
from gnnx.core.agnn.kernels import rows
from gnnx.core.agnn.layers import Layers
from gnnx.core.arrays import Floats
from gnnx.core.kernels.simd import matrix
from gnnx.core.neighbourhoods import Edges, Neighbourhoods


class FusedLayers:
    """Serves one pass: it keeps its own arrangement of the weights."""

    def __init__(self, layers: Layers, bf16: bool) -> None:
        message, cell, readout = layers.message, layers.cell, layers.readout
        width = cell.hidden_size
        of_centre, of_source, of_flags = message.hidden.weight.tensor_split([width, 2 * width], 1)
        weights = {
            "centre": (of_centre, torch.zeros(width)),
            "source": (of_source, torch.zeros(width)),
            "message": (message.output.weight, message.output.bias),
            "inputs": (cell.weight_ih, cell.bias_ih),
            "recurrent": (cell.weight_hh, cell.bias_hh),
            "hidden": (readout.hidden.weight, readout.hidden.bias),
            "logit": (readout.output.weight, readout.output.bias),
        }
        self._layers = layers
        self._pass = Pass(list(weights.values()), bf16)
        self._dense = dict(zip(weights, self._pass.layers, strict=True))
        self._kind_part = torch.addmm(message.hidden.bias, layers.flags, of_flags.T)
        self._trains = torch.is_grad_enabled()

    def neighbourhoods(self, edges: Edges, states: Tensor) -> Neighbourhoods:
        centres = states if edges.centre is None else states.index_select(0, edges.centre)
        parts = (
            self._pass.run(_projection(self._dense["centre"]), centres),
            self._pass.run(_projection(self._dense["source"]), states),
            self._kind_part,
        )
        output = self._dense["message"]
        return FactorisedNeighbourhoods(edges, states, self._layers, parts, output, self._pass)

    def update(self, aggregated: Tensor, states: Tensor) -> Tensor:
        expected = (len(states), self._layers.cell.input_size)
        if aggregated.shape != expected:  # the kernels check no bounds
            raise ValueError(
                f"The aggregator returned shape {tuple(aggregated.shape)}; expected {expected}."
            )
        return self._pass.run(self._gru, aggregated, states)

    def read(self, states: Tensor) -> Tensor:
        return self._pass.run(self._readout, states)

    def _gru(self, aggregated: Floats, states: Floats) -> tuple[Floats, Backward]:
        inputs, recurrent = self._dense["inputs"], self._dense["recurrent"]
        nodes, width = len(states) if self._trains else 0, states.shape[1]
        kept = matrix(nodes, 4 * width).reshape(nodes, 4, width)

        def backward(gradient: Floats) -> tuple[Floats, Floats]:
            to_inputs, to_recurrent, to_states = rows.gate_gradients(kept, states, gradient)
            to_states += recurrent.backward(states, to_recurrent)
            return inputs.backward(aggregated, to_inputs), to_states

        return rows.gate(inputs(aggregated), recurrent(states), states, kept), backward

    def _readout(self, states: Floats) -> tuple[Floats, Backward]:
        hidden, logit = self._dense["hidden"], self._dense["logit"]
        active = hidden(states, floor=0.0)

        def backward(gradient: Floats) -> tuple[Floats]:
            rows.add_scaled_rows(gradient, active, logit.to_weight[0])
            np.add(logit.to_bias, gradient.sum(), out=logit.to_bias)
            to_active = rows.outer_where_positive(gradient, logit.weight[0], active)
            return (hidden.backward(states, to_active),)

        return rows.row_dots(active, logit.weight[0]) + logit.bias, backward


def _projection(dense: Dense) -> Operation:
    return lambda x: (dense(x), lambda gradient: (dense.backward(x, gradient, None),))
