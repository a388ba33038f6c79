"""What a trace of an aggregator on a small example shows that it may be spared."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any

import numpy as np
import torch

from gnnx.core import primitives
from gnnx.core.arrays import Floats, Ints, offsets_of
from gnnx.core.fused import NO_SHARE
from gnnx.core.plugins import Aggregator, properties_of
from gnnx.core.primitives import Adjacency
from gnnx.core.tracing.aggregation import aggregate, of_messages
from gnnx.core.tracing.program import Program
from gnnx.core.tracing.symbols import Symbol, made_by

_SOURCES = 7
"""More than the centres, as with colours, so that one cannot pass for the other."""


def is_traceable(aggregator: Aggregator, width: int, sized: bool) -> bool:
    """Whether a trace gives this aggregator the values and gradients that autograd does.

    A symbol is no tensor, which an `isinstance` test or a custom autograd function would notice
    without an error. And a trace may be run on edges that stand for several, which a plugin
    that counts them itself would miss.
    """
    if not properties_of(aggregator).pure:
        return False
    aggregator, random = deepcopy(aggregator), np.random.default_rng(0)
    parameters = [p for p in aggregator.parameters() if p.requires_grad]
    gradients = [torch.zeros_like(p) for p in parameters]
    for parameter, gradient in zip(parameters, gradients, strict=True):
        parameter.grad = gradient
    merged, plain, sizes = _example(random)
    states = random.standard_normal((_SOURCES, width), np.float32)
    grad = random.standard_normal((len(plain.centre), aggregator.out_width), np.float32)

    def trace(traced: bool) -> Program:
        x, known = Symbol(requires_grad=True), sizes if sized else None
        return Program(
            aggregate(aggregator, x, merged if traced else plain, known, traced), inputs=1
        )

    def outcome(program: Program) -> Floats:
        for gradient in gradients:
            gradient.zero_()
        out, backward = program.forward([states])
        if out.shape != grad.shape:
            raise ValueError("the result is not [nodes, out_width]")
        parts = out, *backward(grad), *(gradient.numpy() for gradient in gradients)
        return np.concatenate([part.ravel() for part in parts])

    try:
        for training in False, True:
            aggregator.train(training)
            programs = trace(traced=True), trace(traced=False)
            for parameter in parameters:
                noise = random.standard_normal(parameter.shape, np.float32) / (4 * width)
                parameter.detach().add_(torch.as_tensor(noise))
            traced, expected = map(outcome, programs)
            if not np.abs(traced - expected).max() <= 1e-4 * np.abs(expected).max():
                return False
    except Exception:
        return False
    return True


def keeps_equal_messages(aggregator: Aggregator) -> bool:
    """Whether a traceable aggregator returns equal messages unchanged, whatever its parameters."""
    states = Symbol(requires_grad=True)
    for training in False, True:
        out = aggregate(aggregator.train(training), states, Symbol(), Symbol(), traced=True)
        attends = (
            made_by(out, primitives.weighted_sum)
            and made_by(out.operands[1], primitives.softmax)
            and out.operands[2] is NO_SHARE
        )
        averages = attends or made_by(out, primitives.mean) or made_by(out, primitives.highest)
        if not (averages and out.operands[0] is states):
            return False
    return True


def weighs_whole_rows(aggregator: Aggregator, width: int) -> bool:
    """Whether a traceable aggregator is a weighted sum that treats all channels alike.

    A Linear then gives the same before it as after it. Messages of another width tell, since they
    fit no head and no factor for each channel.
    """
    graph, _, sizes = _example(np.random.default_rng(0))
    states, messages = Symbol(requires_grad=True), Symbol(requires_grad=True, position=1)
    inputs = [np.ones((_SOURCES, channels), np.float32) for channels in (width, width + 1)]
    for training in False, True:
        out = aggregate(aggregator.train(training), states, graph, sizes, traced=True)
        if (moved := of_messages(out, states, messages)) is None:
            return False
        try:
            Program(moved, inputs=2).evaluate(inputs)
        except ValueError:
            return False
    return aggregator.out_width == width


def fixed_weights(
    aggregator: Aggregator, graph: Callable[[], tuple[Adjacency, Ints]]
) -> Floats | None:
    """The weights of a traceable aggregator that is `sum(weights)`, if the graph alone sets them.

    graph: Gives the neighbourhoods and the sizes of their sources.
    """
    if aggregator.state_dict():  # which may be loaded later
        return None
    states, programs = Symbol(requires_grad=True), []
    for training in False, True:
        given = Symbol(position=1), Symbol(position=2)
        out = aggregate(aggregator.train(training), states, *given, traced=True)
        if not (made_by(out, primitives.fixed_sum) and out.operands[0] is states):
            return None
        programs.append(Program(out.operands[1], inputs=3))
    inputs = [None, *graph()]
    scoring, learning = (program.evaluate(inputs) for program in programs)
    return scoring if scoring.ndim == 1 and np.array_equal(scoring, learning) else None


def _example(random: np.random.Generator) -> tuple[Adjacency, Adjacency, Ints]:
    """Neighbourhoods with equal edges merged, the same without, and the sizes of the sources."""
    index = np.array([0, 1, 1, 2, 2, 2, 3, 4, 4, 4])
    source, repeats = random.integers(0, _SOURCES, len(index)), random.integers(1, 4, len(index))
    repeats[-1] = 100  # a hub
    plain = _adjacency(index.repeat(repeats), source.repeat(repeats), np.ones(repeats.sum()))
    return _adjacency(index, source, repeats), plain, np.resize(np.diff(plain.offsets), _SOURCES)


def _adjacency(index: Ints, source: Ints, repeats: Any) -> Adjacency:
    offsets, centre = offsets_of(np.bincount(index)), np.arange(index[-1] + 1)
    source, index, centre = (part.astype(np.int32) for part in (source, index, centre))
    return Adjacency(offsets, source, repeats.astype(np.float32), index, centre)
