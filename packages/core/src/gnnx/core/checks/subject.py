"""The plugin under test: building it, running it and comparing what it returns."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from gnnx.core.agnn.edges import KINDS
from gnnx.core.checks.examples import WIDTH, Example, examples, written
from gnnx.core.checks.report import CheckError, on
from gnnx.core.neighbourhoods import Edges, Neighbourhoods
from gnnx.core.plugins import Aggregator, Context, Properties, build_aggregator, properties_of
from gnnx.core.run import Run

DEGREES = (1, 8, 20, 12, 6, 2)
EDGE_KINDS = 1, KINDS


@dataclass(frozen=True)
class Subject:
    """The plugins of a run. An attention is tested inside the aggregator `original`."""

    run: Run

    @property
    def settings(self) -> dict[str, Any]:
        run = self.run
        return {"aggregator": run.aggregator, "attention": run.attention, "options": run.options}

    @property
    def properties(self) -> Properties:
        return properties_of(self.build())

    def build(self, edge_kinds: int = 1, width: int = WIDTH, seed: int = 0) -> Aggregator:
        """In evaluation mode, with weights moved off any zeros that would hide a fault."""
        torch.manual_seed(seed)
        context = Context(edge_kinds, DEGREES, self.run.attention, self.run.options)
        plugin = build_aggregator(self.run.aggregator, width, context)
        for parameter in plugin.parameters():
            if parameter.requires_grad:
                parameter.detach().add_(torch.randn_like(parameter) / 20)
        return plugin.eval()

    def cases(self, width: int = WIDTH) -> Iterator[tuple[Aggregator, Example]]:
        """Each example with a new plugin, first as in plain graphs and then as in frameworks."""
        for edge_kinds in EDGE_KINDS:
            for example in examples(edge_kinds, width):
                yield self.build(edge_kinds, width), example


def output(plugin: Aggregator, example: Example) -> Tensor:
    """On the plain neighbourhoods, which define what is right."""
    with torch.no_grad():
        out: Tensor = plugin(Neighbourhoods(example.edges(), example.states.clone()))
    return out


def output_and_gradients(
    plugin: Aggregator,
    example: Example,
    hood: Callable[[Edges, Tensor], Neighbourhoods] = Neighbourhoods,
) -> tuple[Tensor, dict[str, Tensor]]:
    """The gradients are those of `total(output)`."""
    states = example.states.clone().requires_grad_()
    inputs = {
        "the states": states,
        **{n: p for n, p in plugin.named_parameters() if p.requires_grad},
    }
    out = plugin(hood(example.edges(), states.clone()))
    loss = total(out) + 0 * states.sum()  # so that an output without a gradient gives zeros
    gradients = torch.autograd.grad(loss, list(inputs.values()), materialize_grads=True)
    return out.detach(), dict(zip(inputs, gradients, strict=True))


def total(out: Tensor) -> Tensor:
    """A sum with unequal weights, so that no two errors cancel."""
    return (out.flatten() * torch.arange(1, out.numel() + 1).cos()).sum()


def differ(a: Tensor, b: Tensor, tolerance: float = 1e-3) -> Tensor:
    """`[rows]`, whether they differ by more than rounding."""
    a, b = (x.reshape(len(x) if x.dim() else 1, -1).double() for x in (a, b))
    scale = b.nan_to_num(0, 0, 0).abs().amax(1, keepdim=True) + 0.01
    return ~(((a - b).abs() <= tolerance * scale) | (a == b) | (a.isnan() & b.isnan())).all(1)


def expect_same(
    first: tuple[str, Tensor],
    second: tuple[str, Tensor],
    row: str = "Node",
    tolerance: float = 1e-3,
) -> None:
    """Each result comes with the words for how it was obtained."""
    (how, a), (other, b) = first, second
    if a.shape != b.shape:
        raise CheckError(f"The result is {list(a.shape)} {how}, but {list(b.shape)} {other}.")
    for i in differ(a, b, tolerance).nonzero().flatten().tolist():
        raise CheckError(f"{row} {i} gets {written(a[i])} {how},\nbut {written(b[i])} {other}.")


def expect_finite(plugin: Aggregator, example: Example) -> None:
    with on(example):
        for training in False, True:
            out, gradients = output_and_gradients(plugin.train(training), example)
            for node in (~out.isfinite()).any(1).nonzero().flatten().tolist():
                raise CheckError(f"Node {node} gets {written(out[node])}.")
            for name, gradient in gradients.items():
                if not gradient.isfinite().all():
                    raise CheckError(f"The gradient of {name} is {written(gradient)}.")
