"""What lies between the dense products of a step, and its gradients."""

from gnnx.core.arrays import Floats
from gnnx.core.kernels.simd import LANES, exp, if_greater, kernel, load, matrix, splat, store


@kernel
def gated(states: Floats, outputs: Floats) -> Floats:
    """The new states. `outputs` is left holding the gate and the proposal."""
    out, width, one = matrix(*states.shape), states.shape[1], splat(1.0)
    for i in range(len(out)):
        for c in range(0, width, LANES):
            gate = one / (exp(load(outputs, i, c, width) * -1.0) + 1.0)
            proposal = splat(2.0) / (exp(load(outputs, i, width + c) * -2.0) + 1.0) - 1.0
            state = load(states, i, c)
            store(state + gate * (proposal - state), out, i, c)
            store(gate, outputs, i, c, width)
            store(proposal, outputs, i, width + c)
    return out


@kernel
def gated_gradients(states: Floats, outputs: Floats, gradient: Floats) -> tuple[Floats, Floats]:
    width, one = states.shape[1], splat(1.0)
    to_states, to_outputs = matrix(*states.shape), matrix(*outputs.shape)
    for i in range(len(states)):
        for c in range(0, width, LANES):
            gate, proposal = load(outputs, i, c), load(outputs, i, width + c)
            slope = load(gradient, i, c)
            store(slope * (one - gate), to_states, i, c)
            to_gate = slope * (proposal - load(states, i, c)) * gate * (one - gate)
            store(to_gate, to_outputs, i, c, width)
            store(slope * gate * (one - proposal * proposal), to_outputs, i, width + c)
    return to_states, to_outputs


@kernel
def where_positive(gradient: Floats, active: Floats) -> Floats:
    """The gradient of a ReLU that gave `active`."""
    out = matrix(*active.shape)
    for i in range(len(out)):
        for c in range(0, out.shape[1], LANES):
            store(if_greater(load(active, i, c), 0.0, load(gradient, i, c), 0.0), out, i, c)
    return out
