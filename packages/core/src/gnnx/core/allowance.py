"""Building a network from a model's card, which may ask for far more than its weights fill."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from gnnx.core.errors import InputError

# For what a plugin builds and does not save.
SPARE_NUMBERS = 1 << 25
# A tensor and its module take memory too, however few numbers they hold.
LEAST_CHARGE = 1 << 10

_FACTORIES = {
    *(torch.empty, torch.zeros, torch.ones, torch.full, torch.rand, torch.randn, torch.eye),
    *(Tensor.new_empty, Tensor.new_zeros, Tensor.new_ones, Tensor.new_full),
}


class Allowance(TorchFunctionMode):
    """Within it, new tensors are refused before they add up to much more than these weights."""

    def __init__(self, weights: Mapping[str, Tensor]) -> None:
        super().__init__()
        self.stored = sum(tensor.numel() for tensor in weights.values())
        self.left = SPARE_NUMBERS + 4 * self.stored

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: Any,
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        kwargs = kwargs or {}
        if func in _FACTORIES and "out" not in kwargs:
            shape_only = func(*args, **{**kwargs, "device": "meta"})
            self.left -= max(LEAST_CHARGE, shape_only.numel())
            if self.left < 0:
                raise InputError(
                    f"Its card describes a far larger network than its {self.stored:,} weights."
                )
        return func(*args, **kwargs)
