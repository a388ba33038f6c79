"""One network on one framework, a block at a time, with an eye on the clock."""

from collections.abc import Iterable
from math import inf
from typing import NamedTuple

import numpy as np

from gnnx.argumentation.clock import time_left
from gnnx.core.arrays import Floats
from gnnx.solver.network.layout import Layout
from gnnx.solver.network.weights import KINDS, Member

FEWEST_STEPS = 8
READOUT_STEPS = 4
"""The time that is kept for the readout, in steps."""


class Logits(NamedTuple):
    """accepted: `[arguments, OUTPUTS]`. Under ST, given that a stable extension exists.

    exists: `[components]`, whether each has one.
    """

    accepted: Floats
    exists: Floats


def settled(
    member: Member, layout: Layout, noise: Floats, steps: int, deadline: float, share: float = inf
) -> Floats:
    """The states, `[arguments, together, width]`, for noise of `[arguments, together, NOISE]`.

    share: The share of the time left that it may take. It takes fewer steps to stay within that.
    """
    size, together, width = len(noise), layout.together, member.width
    layers = member.layers
    message, hidden, output = layers["message"], layers["update.hidden"], layers["update.output"]
    states = np.zeros((size, together, width), np.float32)
    messages = np.empty((size, KINDS, together, len(message.bias) // KINDS), np.float32)
    by_slot = messages.reshape(KINDS * size, together, -1)
    # σ(x) is (1 + tanh(x / 2)) / 2, so one tanh serves the gate and the proposal.
    halves = np.repeat(np.array([0.5, 1], np.float32), width)
    output = output._replace(weight=output.weight * halves, bias=output.bias * halves)
    at_start = time_left(deadline)
    for done in range(1, steps + 1):
        for own, _ in layout.blocks:
            time_left(deadline)
            sent = message.relu(states[own])
            messages[own] = sent.reshape(len(sent), together, KINDS, -1).swapaxes(1, 2)
        for own, rectangles in layout.blocks:
            old = states[own]
            gathered = np.zeros((KINDS * len(old), *by_slot.shape[1:]), np.float32)
            for slots, sources in rectangles:
                time_left(deadline)
                gathered[slots] = np.maximum.reduce(by_slot.take(sources, 0))
            facts = np.broadcast_to(layout.facts[own, None], (len(old), together, KINDS + 1))
            by_kind = (gathered[kind::KINDS] for kind in range(KINDS))
            outputs = output(hidden.relu(np.concatenate([old, *by_kind, facts, noise[own]], 2)))
            np.tanh(outputs, out=outputs)
            change = outputs[..., width:] - old
            change *= outputs[..., :width] + np.float32(1)
            change *= np.float32(0.5)
            old += change
        if share < inf and at_start < inf:
            affordable = share * at_start * done / max(at_start - time_left(deadline), 1e-9)
            if done >= FEWEST_STEPS and affordable < done + 1 + READOUT_STEPS:
                break
    return states


def read_out(member: Member, layout: Layout, runs: Iterable[Floats], deadline: float) -> Logits:
    """runs: Results of `settled`, which are pooled one after another and not kept."""
    layers, component, width = member.layers, layout.component, member.width
    votes = np.zeros((len(component), 2, width), np.float32)
    summaries = np.zeros((component[-1] + 1, 2, width), np.float32)
    samples = 0
    for states in runs:
        samples += layout.together
        summary = _summary(member, layout, states, deadline)
        _pool(summaries, summary)
        for own, _ in layout.blocks:
            time_left(deadline)
            both = np.concatenate([states[own], summary[component[own]]], 2)
            _pool(votes[own], layers["readout.vote"].relu(both))
        del states

    def head(name: str, pooled: Floats) -> Floats:
        pooled[:, 0] /= samples
        active = layers[f"readout.{name}.hidden"].relu(pooled.reshape(len(pooled), -1))
        return layers[f"readout.{name}.output"](active)

    accepted = np.concatenate([head("accepted", votes[own]) for own, _ in layout.blocks])
    exists = head("exists", summaries)[:, 0]
    return Logits(accepted / member.temperatures[:-1], exists / member.temperatures[-1])


def _summary(member: Member, layout: Layout, states: Floats, deadline: float) -> Floats:
    """`[components, together, width]`."""
    sizes = np.bincount(layout.component)
    pooled = np.zeros((len(sizes), layout.together, 2, member.width), np.float32)
    for own, _ in layout.blocks:
        time_left(deadline)
        reports, component = (
            member.layers["readout.report"].relu(states[own]),
            layout.component[own],
        )
        starts = np.flatnonzero(np.diff(component, prepend=-1))
        met = pooled[component[0] : component[-1] + 1]
        met[:, :, 0] += np.add.reduceat(reports, starts)
        met[:, :, 1] = np.maximum(met[:, :, 1], np.maximum.reduceat(reports, starts))
    pooled[:, :, 0] /= sizes[:, None, None]
    return member.layers["readout.summary"].relu(pooled.reshape(len(sizes), layout.together, -1))


def _pool(pooled: Floats, rows: Floats) -> None:
    """Add the samples in `rows` to their running sum and maximum."""
    pooled[:, 0] += rows.sum(1)
    pooled[:, 1] = np.maximum(pooled[:, 1], rows.max(1))
