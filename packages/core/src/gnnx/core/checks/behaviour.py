"""What every aggregator and attention must do. Each docstring is shown when its check passes."""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import replace
from random import Random

import torch
from safetensors.torch import load, save
from torch import Tensor

from gnnx.core import registry
from gnnx.core.checks.examples import WIDTH, Example, example, written
from gnnx.core.checks.report import CheckError, on
from gnnx.core.checks.subject import (
    EDGE_KINDS,
    Subject,
    expect_finite,
    expect_same,
    output,
    output_and_gradients,
    total,
)
from gnnx.core.fused import FusedNeighbourhoods
from gnnx.core.neighbourhoods import Neighbourhoods
from gnnx.core.options import ranges_of, validated
from gnnx.core.plugins import Aggregator, AttentionAggregator
from gnnx.core.run import Run


def shapes(subject: Subject) -> None:
    """One row for each node, at widths 1, 4 and 7, with one kind of edge and with four."""
    for width in WIDTH, 1, 7:
        note = f"At width {width}. In CPAN's first layer, the width is that of the features."
        with on(note if width != WIDTH else ""):
            for plugin, given in subject.cases(width):
                _expect_shapes(plugin, given)


def _expect_shapes(plugin: Aggregator, given: Example) -> None:
    def expect(found: object, shape: list[int], meaning: str) -> None:
        got = list(found.shape) if isinstance(found, Tensor) else type(found).__name__
        if got != shape:
            raise CheckError(f"Expected {meaning}, which is {shape}, got {got}.")

    with on(given):
        if isinstance(plugin, AttentionAggregator):
            hood = Neighbourhoods(given.edges(), given.states.clone())
            expect(plugin.attention(hood), [len(hood.index)], "scores of [edges]")
        expect(output(plugin, given), [len(given.members), plugin.out_width], "[nodes, out_width]")


def dtypes(subject: Subject) -> None:
    """The result has the type of the states, in float32 and in float64."""
    for plugin, given in subject.cases():
        for dtype in torch.float32, torch.float64:
            with on(f"After .to({dtype}). {given}"):
                out = output(plugin.to(dtype), replace(given, states=given.states.to(dtype)))
                if out.dtype != dtype:
                    raise CheckError(f"States of {dtype} gave a result of {out.dtype}.")


def determinism(subject: Subject) -> None:
    """The seed fixes weights and training; evaluation is not random; the input is left alone."""
    for _, given in subject.cases():
        with on(given):
            for mode in "evaluation", "training":
                first, second = (
                    output(subject.build(given.edge_kinds).train(mode == "training"), given)
                    for _ in range(2)
                )
                again = "when built and run again after the same torch.manual_seed"
                expect_same((f"in {mode}", first), (again, second), tolerance=1e-6)
            plugin, states = subject.build(given.edge_kinds), given.states.clone()
            with torch.no_grad():
                first = plugin(Neighbourhoods(given.edges(), states))
            expect_same(("as its state", given.states), ("once the plugin has run", states))
            second = output(plugin, given)
            expect_same(("in evaluation", first), ("in the next call", second), tolerance=1e-6)


def order(subject: Subject) -> None:
    """The order of the neighbours makes no difference, even where values tie."""
    random, cases = Random(0), list(subject.cases())
    tied = [(plugin, replace(given, states=given.states.round())) for plugin, given in cases]
    for plugin, given in cases + tied:
        backwards = [own[::-1] for own in given.members]
        shuffled = [random.sample(own, len(own)) for own in given.members]
        for how, members in ("reversed", backwards), ("shuffled", shuffled):
            with on(given):
                changed = output(plugin, replace(given, members=members))
                expect_same(("as given", output(plugin, given)), (f"with them {how}", changed))


def leaks(subject: Subject) -> None:
    """In evaluation, a result depends on no other neighbourhood and no other graph."""
    for plugin, given in subject.cases():
        expect_local(plugin, given)
    for plugin, given in _with_empty_ones(subject):
        try:
            expect_finite(deepcopy(plugin), given)
        except CheckError:
            continue  # which `empty` reports
        expect_local(plugin, given)


def _with_empty_ones(subject: Subject) -> Iterator[tuple[Aggregator, Example]]:
    layouts: list[list[list[int]]] = [[[], [0]], [[1], []], [[0, 2], [], [0]], [[], []]]
    for edge_kinds in EDGE_KINDS:
        for sources in layouts:
            yield subject.build(edge_kinds), example(sources, edge_kinds)


def expect_local(plugin: Aggregator, given: Example) -> None:
    nodes = len(given.members)
    other = example([range(7), [1], [0, 2], [3], [4], [5], [6]], given.edge_kinds, seed=99)
    other = replace(other, states=3 * other.states + 1)
    with on(given):
        alone = output(plugin, given)
        last, first = output(plugin, given.beside(other)), output(plugin, other.beside(given))
        expect_same(("alone", alone), ("with another graph before it in the batch", last[-nodes:]))
        expect_same(("alone", alone), ("with another graph after it in the batch", first[:nodes]))
        for changed in range(min(nodes, 8)):
            states = given.states.clone()
            states[changed] += 1
            near = [changed in (i, *(j for j, _ in own)) for i, own in enumerate(given.members)]
            out = output(plugin, replace(given, states=states))
            out = torch.where(torch.tensor(near).unsqueeze(1), alone, out)
            how = f"with 1 added to the state of node {changed}, which is not its neighbour"
            expect_same(("as given", alone), (how, out))


def empty(subject: Subject) -> None:
    """Results and gradients are finite where a node, or the whole batch, has no neighbours."""
    for plugin, given in _with_empty_ones(subject):
        _expect_shapes(plugin, given)
        expect_finite(plugin, given)


def large(subject: Subject) -> None:
    """Results and gradients are finite for states of 10,000 and for 2,000 neighbours."""
    for plugin, given in subject.cases():
        expect_finite(plugin, replace(given, states=given.states * 5000))
    for edge_kinds in EDGE_KINDS:
        hub = example([[0, 1, 2, 3] * 500, [1], [2], [3]], edge_kinds)
        expect_finite(subject.build(edge_kinds), hub)


def gradients(subject: Subject) -> None:
    """They equal finite differences, and are finite where all messages are equal or zero."""
    for plugin, given in subject.cases():
        for states in given.states[:1].expand_as(given.states), torch.zeros_like(given.states):
            expect_finite(plugin, replace(given, states=states))
    for plugin, given in subject.cases():
        with on(given):
            _expect_slopes(plugin.double(), replace(given, states=given.states.double()))


def _expect_slopes(plugin: Aggregator, given: Example) -> None:
    tensors = {"the states": given.states, **dict(plugin.named_parameters())}
    out, found = output_and_gradients(plugin, given)
    for name, gradient in found.items():
        values, direction = tensors[name].detach(), torch.randn_like(gradient)
        start, claimed = values.clone(), (gradient * direction).sum()
        # A corner may lie on one side, and a part that works in float32 needs a longer step.
        for step in 1e-7, -1e-7, 1e-3, -1e-3, 1e-4, -1e-4:
            values.copy_(start + step * direction)
            slope = (total(output(plugin, given)) - total(out)) / step
            values.copy_(start)
            # Along a random direction, a slope is about as large as the gradient's norm.
            if abs(slope - claimed) <= 0.02 * gradient.norm() + 1e-3:
                break
        else:
            raise CheckError(
                f"Along a random change of {name}, autograd gives a slope of {claimed:.4g} and "
                f"finite differences give {slope:.4g}. Is something detached?"
            )


def kernels(subject: Subject) -> None:
    """The fused CPU kernels give it the results and gradients of plain torch."""
    for plugin, given in subject.cases():
        with on(given):
            out, plain = output_and_gradients(plugin, given)
            fast_out, fast = output_and_gradients(plugin, given, FusedNeighbourhoods)
            expect_same(("in plain torch", out), ("on the kernels", fast_out), tolerance=1e-2)
            largest = max(gradient.norm() for gradient in plain.values())
            for name, gradient in plain.items():
                if (gradient - fast[name]).norm() > 0.02 * largest + 1e-5:
                    raise CheckError(
                        f"The gradient of {name} is {written(gradient)} in plain torch,\n"
                        f"but {written(fast[name])} on the kernels."
                    )


def saving(subject: Subject) -> None:
    """Its state_dict holds all that it needs."""
    for plugin, given in subject.cases():
        with on(given):
            output(plugin.train(), given)
            stored = save({k: v.contiguous().clone() for k, v in plugin.state_dict().items()})
            loaded = subject.build(given.edge_kinds, seed=1)
            loaded.load_state_dict(load(stored))
            how = "once saved and loaded. Is a tensor neither a parameter nor a buffer?"
            expect_same(
                ("after training", output(plugin.eval(), given)),
                (how, output(loaded, given)),
                tolerance=1e-6,
            )


def options(subject: Subject) -> None:
    """It runs with each choice, and each end, of its search ranges."""
    run = subject.run
    plugins = registry.load("aggregator", run.aggregator), registry.load("attention", run.attention)
    for key, range_ in (ranges_of(plugins[0]) | ranges_of(plugins[1])).items():
        [(kind, values)] = range_.items()
        if "uniform" in kind:  # a draw never is an end, so that may be open
            low, high = values
            values = [low + (high - low) * 1e-6, high - (high - low) * 1e-6]
        for value in values:
            with on(f"With {key}={value!r}, from its range {range_}."):
                changed = {**dict(run), "options": {**run.options, key: value}}
                variant = Subject(validated(Run, changed))
                for width in WIDTH, 1:
                    given = example([[0, 1, 2], [1, 0], [2]], width=width)
                    _expect_shapes(variant.build(width=width), given)
