"""An expression of primitives, and the program that evaluates and differentiates it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from gnnx.core.arrays import Floats
from gnnx.core.kernels.rows import zeros
from gnnx.core.primitives import FIRST_GRADIENT_RETURNED, Primitive


@dataclass(eq=False, repr=False)
class Node:
    """A primitive's result or, without a primitive, the program's input at `position`.

    Operands are nodes, tensors (read in place, so the program follows a parameter) or constants.
    The first `differentiable` of them have gradients.
    """

    primitive: Primitive | None = None
    operands: tuple[Any, ...] = ()
    differentiable: int = 0
    requires_grad: bool = False
    position: int = 0


class _WayBack(NamedTuple):
    """A step, and the slots of its result and of the gradients that it adds to or may return."""

    step: int
    result: int
    added_to: Sequence[int]
    returned: int


class _Step(NamedTuple):
    """spent: The slots of the results with gradients that no later step reads."""

    primitive: Primitive
    operands: Callable[[list[Any]], Any]
    result: int
    spent: list[int]


class Program:
    """`backward` adds to each parameter's `grad`, which must exist and stay in place.

    A result with a gradient is freed once it is spent, so that its memory is reused from the cache.
    """

    def __init__(self, result: Node, inputs: int) -> None:
        self._values: list[Any] = [None] * inputs
        self._gradients: list[Any] = [None] * inputs
        self._slots: dict[int, int] = {}
        self._steps: list[_Step] = []
        self._ways_back: list[_WayBack] = []
        self._last_reader: dict[int, _Step] = {}
        self._result = self._slot(result)
        for way in self._ways_back:
            if way.result in self._last_reader:
                self._last_reader[way.result].spent.append(way.result)

    def evaluate(self, inputs: Sequence[Any]) -> Any:
        values = [*inputs, *self._values[len(inputs) :]]
        for primitive, operands, slot, spent in self._steps:
            values[slot] = primitive(*operands(values))[0]
            for earlier in spent:
                values[earlier] = None
        return values[self._result]

    def forward(self, inputs: Sequence[Any]) -> tuple[Floats, Callable[[Floats], list[Any]]]:
        """Return the result, and a function from its gradient to those of the inputs."""
        values, shapes = [*inputs, *self._values[len(inputs) :]], {}
        backwards: list[Any] = []
        for primitive, operands, slot, spent in self._steps:
            values[slot], step_back = primitive(*operands(values))
            backwards.append(step_back)
            for earlier in spent:
                shapes[earlier], values[earlier] = values[earlier].shape, None

        def backward(grad: Floats) -> list[Any]:
            gradients = self._gradients.copy()
            gradients[self._result] = grad
            for step, slot, operands, returned in reversed(self._ways_back):
                for part in operands:
                    if gradients[part] is None:
                        shape = shapes[part] if part in shapes else values[part].shape
                        gradients[part] = _zeros(shape)
                new = backwards[step](gradients[slot], *[gradients[part] for part in operands])
                if new is not None:
                    earlier = gradients[returned]
                    gradients[returned] = new if earlier is None else np.add(earlier, new, earlier)
                backwards[step] = gradients[slot] = new = None
            return gradients[: len(inputs)]

        return values[self._result], backward

    def _slot(self, operand: Any) -> int:
        """Lay out the operand after all that it depends on. What the result needs not, is left."""
        pending = [operand]
        while pending:  # no recursion, which a deep network would exhaust
            last = pending[-1]
            parts = last.operands if isinstance(last, Node) else ()
            if missing := [part for part in parts if id(part) not in self._slots]:
                # What returns a gradient goes last, so that the others can add to it.
                pending.extend(sorted(missing, key=_returns_gradient)[::-1])
            elif id(pending.pop()) not in self._slots:
                self._slots[id(last)] = self._place(last, [self._slots[id(p)] for p in parts])
        return self._slots[id(operand)]

    def _place(self, operand: Any, parts: list[int]) -> int:
        slot, value, gradient = len(self._values), operand, None
        if isinstance(operand, Node):
            if operand.primitive is None:
                return operand.position
            if operand.requires_grad:
                first = int(_returns_gradient(operand))
                added_to = parts[first : operand.differentiable]
                self._ways_back.append(_WayBack(len(self._steps), slot, added_to, parts[0]))
            fetch = (
                itemgetter(*parts) if len(parts) > 1 else itemgetter(slice(parts[0], parts[0] + 1))
            )
            self._steps.append(_Step(operand.primitive, fetch, slot, []))
            self._last_reader.update(dict.fromkeys(parts, self._steps[-1]))
        elif isinstance(operand, Tensor):
            value = operand.detach().numpy()
            gradient = None if operand.grad is None else operand.grad.numpy()
        elif isinstance(operand, np.ndarray) and not operand.size:
            gradient = operand
        self._values.append(value)
        self._gradients.append(gradient)
        return slot


def _returns_gradient(operand: Any) -> bool:
    return isinstance(operand, Node) and operand.primitive in FIRST_GRADIENT_RETURNED


def _zeros(shape: tuple[int, ...]) -> Floats:
    return zeros(*shape) if len(shape) == 2 else np.zeros(shape, np.float32)
