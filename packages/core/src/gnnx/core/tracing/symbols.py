"""Stand-ins for tensors, which note the few operations that have a primitive.

Where a gradient is needed, any other operation raises `TypeError`.
"""

import re
from collections.abc import Callable, Sequence
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

from gnnx.core import perceptrons, primitives
from gnnx.core.fused import NO_SHARE
from gnnx.core.primitives import Primitive
from gnnx.core.tracing.program import Node

_DESCRIBING = ("__get__", "__len__", "dim", "is_contiguous", "numel", "size")


class Symbol(Node):
    def __getattr__(self, name: str) -> Any:
        member = getattr(Tensor, name)
        if not callable(member):
            raise TypeError(f"{name} is not known while tracing")
        return lambda *args, **kwargs: _call(member, (self, *args), kwargs)

    def __bool__(self) -> bool:
        raise TypeError("a branch on values cannot be traced")

    __iter__ = None
    __hash__ = object.__hash__

    @classmethod
    def __torch_function__(cls, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        return _call(function, args, kwargs or {})


def _operator(function: Any) -> Callable[..., Any]:
    return lambda *args: _call(function, args, {})


for _name in (
    *("add", "radd", "sub", "rsub", "mul", "rmul", "truediv", "rtruediv", "matmul", "pow", "neg"),
    *("getitem", "eq", "ne", "lt", "le", "gt", "ge"),
):
    setattr(Symbol, f"__{_name}__", _operator(getattr(Tensor, f"__{_name}__")))


def apply(primitive: Primitive, inputs: Sequence[Any], *constants: Any) -> Any:
    """Note a call of a primitive."""
    operands = [as_floats(x) for x in inputs]
    learns = [getattr(x, "requires_grad", False) for x in operands]
    if primitive in primitives.LAST_GRADIENT_OPTIONAL and not learns[-1]:
        learns.pop()
    return Symbol(primitive, (*operands, *constants), len(learns), any(learns))


def _row_by_row(primitive: Primitive, inputs: Sequence[Any], *constants: Any) -> Any:
    """A function of rows taken from a table is computed on the table, which has fewer."""
    symbols = [x for x in inputs if isinstance(x, Symbol)]
    if all(
        made_by(x, primitives.take_rows) and x.operands[1] is symbols[0].operands[1]
        for x in symbols
    ):
        tables = [x.operands[0] if isinstance(x, Symbol) else x for x in inputs]
        table = _row_by_row(primitive, tables, *constants)
        return apply(primitives.take_rows, (table,), symbols[0].operands[1])
    return apply(primitive, inputs, *constants)


def _combine(a: Any, b: Any, multiply: bool) -> Any:
    a, b = (a, b) if getattr(a, "requires_grad", False) else (b, a)
    for other, taken in (a, b), (b, a):
        if made_by(taken, primitives.take_rows) and isinstance(other, Symbol):
            table, chosen = taken.operands
            if not made_by(other, primitives.take_rows):
                return apply(primitives.combine, (other, table), multiply, chosen)
    return _row_by_row(primitives.combine, (a, b), multiply)


def derive(function: Callable[..., Any], *operands: Any) -> Any:
    """Note a function of arrays that needs no gradient."""
    return Symbol(lambda *values: (function(*values), None), operands)  # type: ignore[arg-type]


def as_floats(x: Any) -> Any:
    """The operand in the form that the kernels take."""
    if isinstance(x, Real):
        return np.full(1, x, np.float32)
    if isinstance(x, Tensor) and not (x.is_leaf and x.dtype == torch.float32 and x.is_contiguous()):
        raise TypeError("only parameters and constants can enter a trace")
    if isinstance(x, Symbol) and x.primitive is _in_torch:
        return derive(partial(np.asarray, dtype=np.float32, order="C"), x)
    return x


class OnlySymbolsReadParameters(TorchFunctionMode):
    """What torch computed from a parameter while tracing would stay frozen in the program."""

    def __torch_function__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        found, kwargs = _tensors_in(args, kwargs or {}), kwargs or {}
        result = function(*args, **kwargs)
        describes = function.__name__ in _DESCRIBING and not isinstance(result, Tensor)
        reads = any(isinstance(x, nn.Parameter) for x in found) and not describes
        if reads and not isinstance(result, Symbol):
            raise TypeError("an expression in parameters alone cannot be traced")
        return result


def _tensors_in(args: Any, kwargs: Any) -> list[Any]:
    found: list[Any] = []
    _map_tensors(found.append, [args, list(kwargs.values())])
    return found


def _call(function: Any, args: Any, kwargs: Any) -> Any:
    if kwargs.get("inplace") or re.fullmatch(r".*[^_]_|__i\w+__|__setitem__", function.__name__):
        raise TypeError("an operation in place cannot be traced")
    found = _tensors_in(args, kwargs)
    if any(x.requires_grad for x in found):
        if function not in _RULES:
            raise TypeError(f"{function} has no primitive")
        return _RULES[function](*args, **kwargs)
    if any(isinstance(value, Symbol | Tensor) for value in kwargs.values()):
        raise TypeError("tensors cannot be traced as keyword arguments")

    return Symbol(_in_torch, (partial(function, **kwargs), args, *found))


def _in_torch(function: Callable[..., Tensor], args: Any, *arrays: Any) -> Any:
    tensors = map(torch.from_numpy, arrays)
    return function(*_map_tensors(lambda _: next(tensors), args)).numpy(), None


def _map_tensors(function: Callable[[Any], Any], tree: Any) -> Any:
    if type(tree) in (tuple, list):
        return type(tree)([_map_tensors(function, branch) for branch in tree])
    return function(tree) if isinstance(tree, Symbol | Tensor) else tree


def made_by(x: Any, primitive: Primitive) -> bool:
    return isinstance(x, Symbol) and x.primitive is primitive


def before_norm(x: Any) -> Any:
    """What to hand a primitive that can normalise rows itself, so that x need not be written."""
    settled = made_by(x, perceptrons.project) and x.operands[1] is perceptrons.NO_WEIGHT
    return x.operands[0] if settled else x


def _add(a: Any, b: Any) -> Any:
    """`sum(weights) + share * sum()` takes one pass over the edges."""
    for weighted, other in (a, b), (b, a):
        if made_by(weighted, primitives.weighted_sum) and weighted.operands[2] is NO_SHARE:
            states, weights, _, graph = weighted.operands
            for plain, share in _as_multiple(other):
                if plain.operands[0] is states and plain.operands[1] is graph:
                    return apply(primitives.weighted_sum, (states, weights, share), graph)
    return _combine(a, b, multiply=False)


def _as_multiple(x: Any) -> list[tuple[Symbol, Any]]:
    """The ways to read x as a plain sum times a number or a vector."""
    if made_by(x, primitives.plain_sum):
        return [(x, 1.0)]
    if not (made_by(x, primitives.combine) and x.operands[2]):
        return []
    return [
        (plain, share)
        for plain, share in (x.operands[:2], x.operands[1::-1])
        if made_by(plain, primitives.plain_sum) and not isinstance(share, Symbol)
        if share.ndim == 1
    ]


def _leaky_relu(x: Symbol, negative_slope: float = 0.01, inplace: bool = False) -> Any:
    if made_by(x, primitives.pair_linear) and len(x.operands) == 4 and negative_slope > 0:
        return apply(primitives.pair_linear, x.operands[:3], x.operands[3], float(negative_slope))
    return _row_by_row(primitives.leaky_relu, (x,), float(negative_slope))


def _dropout(x: Symbol, p: float = 0.5, training: bool = True, inplace: bool = False) -> Any:
    return apply(primitives.dropout, (x,), p) if training and p else x


def _cat(tensors: Sequence[Any], dim: int = 0) -> Any:
    if dim not in (1, -1):
        raise TypeError("only columns can be joined in a trace")
    return apply(primitives.side_by_side, tensors)


_RULES: dict[Any, Callable[..., Any]] = {
    **dict.fromkeys((Tensor.__add__, Tensor.__radd__, Tensor.add), _add),
    **dict.fromkeys(
        (Tensor.__mul__, Tensor.__rmul__, Tensor.mul),
        partial(_combine, multiply=True),
    ),
    Tensor.__sub__: lambda a, b: a + b * -1,
    Tensor.__truediv__: lambda a, b: a * (1 / b),
    Tensor.__matmul__: lambda a, b: _row_by_row(primitives.matmul, (a, b)),
    F.linear: lambda x, weight, bias: _row_by_row(primitives.linear, (x, weight, bias)),
    F.relu: lambda x, inplace=False: _leaky_relu(x, 0.0),
    F.leaky_relu: _leaky_relu,
    F.dropout: _dropout,
    torch.cat: _cat,
}
