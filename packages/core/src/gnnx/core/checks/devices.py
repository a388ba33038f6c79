"""Whether a plugin would run on a GPU, found out with or without one."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from gnnx.core.agnn.edges import moved
from gnnx.core.checks.report import CheckError, explained, on
from gnnx.core.checks.subject import Subject, expect_same, output
from gnnx.core.neighbourhoods import Neighbourhoods

_MOVES = {Tensor.to, Tensor.cuda, Tensor.type_as, Tensor.new_tensor, Tensor.copy_}
_INDEXES = {Tensor.__getitem__, Tensor.__setitem__}


def devices(subject: Subject) -> None:
    """No tensor stays behind on the CPU when the model moves to another device."""
    for plugin, given in subject.cases():
        with on(given):
            if torch.cuda.is_available():
                expected, gpu = output(plugin, given), torch.device("cuda")
                out = plugin.to(gpu)(Neighbourhoods(moved(given.edges(), gpu), given.states.cuda()))
                expect_same(("on the CPU", expected), ("on the GPU", out.cpu()), tolerance=1e-2)
                continue
            loose = [x for m in plugin.modules() for x in vars(m).values() if torch.is_tensor(x)]
            hood = Neighbourhoods(given.edges(), given.states.clone())
            try:
                with _Stragglers(loose):
                    plugin(hood)
            except RuntimeError as error:
                raise CheckError(explained(error).removeprefix("RuntimeError: ")) from None


class _Stragglers(TorchFunctionMode):
    """Follows the tensors that no `.to(device)` would move, until one meets the model's."""

    def __init__(self, loose: list[Tensor]) -> None:
        super().__init__()
        self._behind = {id(tensor): tensor for tensor in loose}

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        result = function(*args, **kwargs)
        if function in _MOVES or kwargs.get("device") is not None:
            for tensor in _tensors(result):
                if id(tensor) in self._behind:  # on the CPU, `to` returns the tensor itself
                    return tensor.clone()
            return result
        operands = list(_tensors([args[:1] if function in _INDEXES else args, [*kwargs.values()]]))
        behind = [x for x in operands if id(x) in self._behind]
        if len(behind) == len(operands):
            self._behind |= {id(x): x for x in _tensors(result)}
        elif arrays := [x for x in behind if x.dim()]:  # a scalar may stay on the CPU
            raise RuntimeError(
                f"A tensor of {list(arrays[0].shape)} would stay on the CPU. Make it with "
                "device=... or new_zeros, or keep it with register_buffer."
            )
        return result


def _tensors(tree: Any) -> Iterator[Tensor]:
    if isinstance(tree, Tensor):
        yield tree
    elif isinstance(tree, list | tuple):
        for branch in tree:
            yield from _tensors(branch)
