"""`Layers` on the CPU kernels: the same functions of the same weights."""

from functools import cached_property, partial
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor

from gnnx.core.agnn.dense import Backward, Dense, Operation, Pass
from gnnx.core.agnn.factorised import FactorisedNeighbourhoods
from gnnx.core.agnn.folding import Term, gate_inputs, terms_of
from gnnx.core.agnn.kernels import rows
from gnnx.core.agnn.layers import Layers
from gnnx.core.arrays import Floats
from gnnx.core.kernels.simd import matrix
from gnnx.core.neighbourhoods import Edges
from gnnx.core.plugins import Aggregator, wrong_shape


class FusedLayers:
    """It keeps its own arrangement of the weights, so it serves only until they change.

    In inference, threads may share it: at worst, two of them fill a cache with the same value.
    """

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
        self._layers, self._pass, self._trains = layers, Pass(bf16), torch.is_grad_enabled()
        self._dense = dict(zip(weights, self._pass.share(*weights.values()), strict=True))
        self._kind_part = torch.addmm(message.hidden.bias, layers.flags, of_flags.T)
        self._terms = WeakKeyDictionary[Edges, list[Term]]()

    def project(self, states: Tensor) -> Tensor:
        """The sources' part of the message's first layer."""
        return self._pass.run(_projection(self._dense["source"]), states)

    def neighbourhoods(
        self, edges: Edges, states: Tensor, projected: Tensor | None = None
    ) -> FactorisedNeighbourhoods:
        centres = states if edges.centre is None else states.index_select(0, edges.centre)
        parts = (
            self._pass.run(_projection(self._dense["centre"]), centres),
            self.project(states) if projected is None else projected,
            self._kind_part,
        )
        output = self._dense["message"]
        return FactorisedNeighbourhoods(edges, states, self._layers, parts, output, self._pass)

    def step(
        self, aggregate: Aggregator, edges: Edges, states: Tensor, projected: Tensor | None = None
    ) -> Tensor:
        """projected: `project(states)`, where several steps share it."""
        hood, inputs = self.neighbourhoods(edges, states, projected), self._dense["inputs"]
        if edges not in self._terms:
            self._terms[edges] = terms_of(aggregate, edges, states.shape[1])
        if terms := self._terms[edges]:
            operation = partial(gate_inputs, terms, self._folded, inputs)
            return self._pass.run(partial(self._gru, operation), hood.centres, *hood.parts)
        aggregated, expected = aggregate(hood), (edges.nodes, inputs.weight.shape[1])
        if aggregated.shape != expected:  # the kernels check no bounds
            raise wrong_shape(aggregate, aggregated, edges.nodes)
        return self._pass.run(partial(self._gru, inputs.operation), hood.centres, aggregated)

    def read(self, states: Tensor) -> Tensor:
        return self._pass.run(self._readout, states)

    @cached_property
    def _folded(self) -> list[Dense]:
        """The message's second layer, followed by each slice of the GRU's input layer."""
        output, cell = self._layers.message.output, self._layers.cell
        slices = cell.weight_ih.split(cell.hidden_size, 1)
        return self._pass.share(*((part @ output.weight, part @ output.bias) for part in slices))

    def _gru(self, inputs: Operation, states: Floats, *given: Floats) -> tuple[Floats, Backward]:
        """inputs: The cell's input layer, as a function of `given`."""
        recurrent, (gates, to_given) = self._dense["recurrent"], inputs(*given)
        memories = matrix(len(states) if self._trains else 0, states.shape[1])

        def backward(gradient: Floats) -> tuple[Floats | None, ...]:
            to_states = rows.gate_gradients(gates, memories, states, gradient)
            to_inputs = to_given(gates)
            gates[:, -states.shape[1] :] = memories  # all that differs for the recurrent product
            to_states += recurrent.backward(states, gates)
            return to_states, *to_inputs

        return rows.gate(gates, recurrent(states), states, memories), backward

    def _readout(self, states: Floats) -> tuple[Floats, Backward]:
        hidden, logit = self._dense["hidden"], self._dense["logit"]
        active = hidden(states, floor=0.0)

        def backward(gradient: Floats) -> tuple[Floats]:
            rows.add_scaled_rows(gradient, active, logit.to_weight[0])
            np.add(logit.to_bias, gradient.sum(), out=logit.to_bias)
            to_active = rows.outer_where_positive(gradient, logit.weight[0], active)
            return (hidden.backward(states, to_active),)

        return rows.row_dots(active, logit.weight)[0] + logit.bias, backward


def _projection(dense: Dense) -> Operation:
    return lambda x: (dense(x), lambda gradient: (dense.backward(x, gradient, None),))
