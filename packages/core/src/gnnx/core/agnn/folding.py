"""Aggregators that only set weighted sums side by side, with weights that the graph alone decides.

Sum, Mean and Conv are of that sort. Nothing but linear maps then lies between the message's hidden
layer and the GRU's gates, so the two layers fold into one. Each sum after the first skips its empty
neighbourhoods. The weights are computed once, and not at each step.

No plugin has to declare this. It is handed a stand-in for the neighbourhoods that offers no states,
and whose sums can only be concatenated. One that needs more takes the usual way.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from gnnx.core.agnn.dense import Backward, Dense
from gnnx.core.agnn.edges import arrays_of
from gnnx.core.agnn.kernels import hidden, rows
from gnnx.core.agnn.kernels.hidden import ALL_NODES, EdgeArrays
from gnnx.core.arrays import Floats, Ints
from gnnx.core.kernels.rows import take
from gnnx.core.neighbourhoods import Edges, Neighbourhoods
from gnnx.core.plugins import Aggregator
from gnnx.core.primitives import NOTHING


class Term(NamedTuple):
    """One sum, as the kernels of `hidden` take it.

    Those are its edges, their weights as `[edges, 1]`, and nodes that include all who have any.
    """

    edges: EdgeArrays
    weights: Floats
    occupied: Ints


def terms_of(aggregate: Aggregator, edges: Edges, width: int) -> list[Term]:
    """The sums that the aggregator returns on these edges, or none if it does anything else."""
    if not aggregate.pure or any(True for _ in aggregate.parameters()):
        return []
    try:
        terms: list[Term] = aggregate(_GraphAlone(Neighbourhoods(edges, torch.empty(0)))).terms
    except Exception:  # a real fault shows again on the usual way
        return []
    return terms if len(terms) * width == aggregate.out_width else []


def gate_inputs(
    terms: list[Term], folded: list[Dense], inputs: Dense, *parts: Floats
) -> tuple[Floats, Backward]:
    """The GRU's input layer on the aggregate, from the parts of the message's first layer."""
    # The first sum takes every node, so that its product can start the total.
    first = terms[0]._replace(occupied=ALL_NODES)
    (sums,), (totals,) = hidden.weighted_sums(parts, *first, False)
    out, kept = folded[0].after_relu(sums, inputs.bias), [(first, folded[0], sums, totals)]
    rows.place_with_outer(out, totals, folded[0].bias, out, 0)
    for term, dense in zip(terms[1:], folded[1:], strict=True):
        if len(term.occupied):  # none would read as `ALL_NODES`
            (sums,), (totals,) = hidden.weighted_sums(parts, *term, False)
            rows.add_with_outer(dense.after_relu(sums), totals, dense.bias, out, term.occupied)
            kept.append((term, dense, sums, totals))

    def backward(gradient: Floats) -> tuple[Floats, ...]:
        rows.add_scaled_rows(NOTHING, gradient, inputs.to_bias)
        to_parts = hidden.zeros_like(parts)
        for term, dense, sums, totals in kept:
            share = gradient if len(sums) == len(gradient) else take(gradient, term.occupied)
            to_sums = dense.backward(sums, share, totals)
            hidden.add_part_gradients(parts, *term, to_sums[None], to_parts)
        return to_parts

    return out, backward


@dataclass(frozen=True)
class _Sums:
    terms: list[Term]

    @classmethod
    def __torch_function__(cls, function: Any, _: Any, given: Any, named: Any = None) -> Any:
        if function is not torch.cat or [*given[1:], *(named or {}).values()] not in ([1], [-1]):
            return NotImplemented
        return cls([term for sums in given[0] for term in sums.terms])


class _GraphAlone:
    mean = Neighbourhoods.mean

    def __init__(self, hood: Neighbourhoods) -> None:
        self._hood = hood

    def __getattr__(self, name: str) -> Any:
        if name not in ("index", "kinds", "size", "neighbour_size"):
            raise AttributeError(name)
        return getattr(self._hood, name)

    def of_kind(self, kind: int) -> "_GraphAlone":
        return _GraphAlone(self._hood.of_kind(kind))

    def sum(self, weights: Tensor | None = None) -> _Sums:
        edges, count = self._hood.edges, len(self._hood.edges.index)
        column = torch.ones(count, 1) if weights is None else weights.float().reshape(count, 1)
        return _Sums([Term(arrays_of(edges), column.numpy().copy(), np.flatnonzero(edges.size))])
