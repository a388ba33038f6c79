"""A light stand-in for autograd, for steps so small that torch's overhead would be most of them.

A `Traced` value passes for a tensor in unchanged model and plugin code. The few operations below
run as primitives and are noted on a `Tape`. For any other, the value turns into a real tensor, and
torch's autograd covers that stretch.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F
from torch.utils._pytree import tree_map_only

from gnnx.core import primitives
from gnnx.core.arrays import Floats
from gnnx.core.kernels import rows
from gnnx.core.primitives import Primitive


class Tape:
    """Notes what is computed while gradients are enabled.

    `backward` adds to each parameter's `grad`, which must exist and stay in place.
    """

    def __init__(self, parameters: Iterable[Tensor] = ()) -> None:
        self._steps: list[tuple[Traced, Callable[..., None], Sequence[Traced]]] = []
        self._leaves = {
            id(p): Traced(self, p.detach().numpy(), p.grad.numpy())
            for p in parameters
            if p.grad is not None
        }

    def apply(self, primitive: Primitive, inputs: Iterable[Any], *constants: Any) -> Any:
        leaves = self._leaves
        operands = [
            x if type(x) is Traced else leaves[id(x)] if id(x) in leaves else self.lift(x)
            for x in inputs
        ]
        value, backward = primitive(*[x.value for x in operands], *constants)
        out = Traced(self, value)
        if torch.is_grad_enabled():
            self._steps.append((out, backward, operands))
        return out

    def constant(self, value: Floats) -> Any:
        return Traced(self, value, varies=False)

    def lift(self, x: Any) -> "Traced":
        """Take over a tensor or a number from torch."""
        if type(x) is Traced:
            return x
        tensor = torch.as_tensor(x, dtype=torch.float32)
        out = Traced(self, tensor.detach().contiguous().numpy(), varies=tensor.requires_grad)
        if tensor.requires_grad and torch.is_grad_enabled():
            self._steps.append(
                (out, lambda grad: tensor.backward(torch.from_numpy(grad), retain_graph=True), ())
            )
        return out

    def lower(self, x: "Traced") -> Tensor:
        """Hand a value to torch."""
        tensor = torch.from_numpy(x.value)
        if x.varies and torch.is_grad_enabled():
            # Torch adds to this buffer in place, and the tape finds the sum there.
            tensor.requires_grad_().grad = torch.from_numpy(x.gradient())
        return tensor

    def backward(self, out: Any, grad: Floats) -> None:
        self.lift(out).adjoint = grad
        while self._steps:
            result, backward, operands = self._steps.pop()
            if result.adjoint is not None:
                backward(result.adjoint, *[x.gradient() for x in operands])


class Traced:
    __slots__ = ("adjoint", "tape", "value", "varies")

    def __init__(
        self, tape: Tape, value: Floats, adjoint: Floats | None = None, varies: bool = True
    ) -> None:
        self.tape, self.value, self.adjoint, self.varies = tape, value, adjoint, varies

    def gradient(self) -> Floats:
        if self.adjoint is None:
            shape = self.value.shape
            self.adjoint = rows.zeros(*shape) if len(shape) == 2 else np.zeros(shape, np.float32)
        return self.adjoint

    @property
    def shape(self) -> torch.Size:
        return torch.Size(self.value.shape)

    def __len__(self) -> int:
        return len(self.value)

    def __bool__(self) -> bool:
        return bool(self.value)

    def __getattr__(self, name: str) -> Any:
        member = getattr(Tensor, name)
        if callable(member):
            return lambda *args, **kwargs: _dispatch(member, (self, *args), kwargs)
        return getattr(self.tape.lower(self), name)

    @classmethod
    def __torch_function__(cls, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        return _dispatch(function, args, kwargs or {})


Rule = Callable[..., Any]
RULES: dict[Any, Rule] = {}
"""How the tape runs a torch function. A rule returns None for arguments that it does not cover."""


def rule(*functions: Any) -> Callable[[Rule], Rule]:
    def register(implementation: Rule) -> Rule:
        RULES.update(dict.fromkeys(functions, implementation))
        return implementation

    return register


def _dispatch(function: Any, args: Any, kwargs: Any) -> Any:
    known = RULES.get(function)
    if known and (result := known(*args, **kwargs)) is not None:
        return result
    args, kwargs = tree_map_only(Traced, lambda x: x.tape.lower(x), (args, kwargs))
    return function(*args, **kwargs)


def _operator(name: str) -> Callable[..., Any]:
    function = getattr(Tensor, name)
    return lambda *args: _dispatch(function, args, {})


for _name in (
    *("add", "radd", "sub", "rsub", "mul", "rmul", "truediv", "rtruediv", "matmul", "rmatmul"),
    *("pow", "rpow", "neg", "abs", "getitem", "eq", "ne", "lt", "le", "gt", "ge"),
):
    setattr(Traced, f"__{_name}__", _operator(f"__{_name}__"))


def _axes(x: Any) -> int:
    return x.value.ndim if type(x) is Traced else getattr(x, "ndim", 0)


def _combine(a: Any, b: Any, multiply: bool) -> Any:
    if max(_axes(a), _axes(b)) > 2:
        return None
    return (a if type(a) is Traced else b).tape.apply(primitives.combine, (a, b), multiply)


@rule(Tensor.__add__, Tensor.__radd__, Tensor.add)
def _add(a: Any, b: Any, **others: Any) -> Any:
    return None if others else _combine(a, b, multiply=False)


@rule(Tensor.__mul__, Tensor.__rmul__, Tensor.mul)
def _multiply(a: Any, b: Any) -> Any:
    return _combine(a, b, multiply=True)


@rule(Tensor.__matmul__)
def _matmul(a: Any, b: Any) -> Any:
    covered = type(a) is Traced and _axes(a) == _axes(b) == 2
    return a.tape.apply(primitives.matmul, (a, b)) if covered else None


@rule(F.linear)
def _linear(x: Any, weight: Any, bias: Any = None) -> Any:
    covered = type(x) is Traced and (_axes(x), _axes(weight), _axes(bias)) == (2, 2, 1)
    return x.tape.apply(primitives.linear, (x, weight, bias)) if covered else None


@rule(F.leaky_relu)
def _leaky_relu(x: Traced, negative_slope: float = 0.01, inplace: bool = False) -> Any:
    return None if inplace else x.tape.apply(primitives.leaky_relu, (x,), float(negative_slope))


@rule(F.relu)
def _relu(x: Traced, inplace: bool = False) -> Any:
    return _leaky_relu(x, 0.0, inplace)


@rule(F.dropout)
def _dropout(x: Traced, p: float = 0.5, training: bool = True, inplace: bool = False) -> Any:
    if not (training and p):
        return x
    return None if inplace else _multiply(x, F.dropout(torch.ones(x.value.shape), p))


@rule(torch.cat)
def _cat(tensors: Sequence[Any], dim: int = 0) -> Any:
    if dim in (1, -1) and all(type(x) is Traced and _axes(x) == 2 for x in tensors):
        return tensors[0].tape.apply(primitives.side_by_side, tensors)
    return None
