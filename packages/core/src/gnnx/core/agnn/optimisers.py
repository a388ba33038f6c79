"""The optimisers of a run, and the course of their learning rate."""

from collections import defaultdict

import torch
from torch import Tensor, nn

from gnnx.core.agnn.run import FrameworkRun

CLIP = 0.5
LOWEST_RATE = 1e-8
WARM_UP = 0.03


def learning_rate(run: FrameworkRun, done: int, per_epoch: int) -> float:
    """The rate for the next optimiser step, after `done` of them."""
    if run.schedule == "cyclic":
        height = 1 - abs(2 * (done % per_epoch + 0.5) / per_epoch - 1)
        return LOWEST_RATE + (run.lr - LOWEST_RATE) * height
    total = run.epochs * per_epoch
    return run.lr * min((done + 1) / (WARM_UP * total), 1 - done / total)


class Optimisers:
    """AdamW for all weights, or Muon for the given matrices and undecayed Adam for the rest."""

    def __init__(self, network: nn.Module, matrices: list[Tensor], run: FrameworkRun) -> None:
        self.weights = [weight for weight in network.parameters() if weight.requires_grad]
        self._parts: list[torch.optim.Optimizer]
        if run.optimiser == "adamw":
            self._parts = [torch.optim.AdamW(self.weights, weight_decay=run.weight_decay)]
            return
        rest = [weight for weight in self.weights if not any(weight is m for m in matrices)]
        self._parts = [
            torch.optim.Muon(
                matrices, weight_decay=run.weight_decay, adjust_lr_fn="match_rms_adamw"
            ),
            torch.optim.Adam(rest, betas=(0.9, 0.99), fused=True),
        ]

    def step(self, lr: float) -> None:
        """Update the weights by their clipped gradients, and clear those."""
        torch.nn.utils.clip_grad_norm_(self.weights, CLIP)
        for part in self._parts:
            part.param_groups[0]["lr"] = lr
            part.step()
            part.zero_grad()

    def state(self) -> dict[str, Tensor]:
        return {
            f"{number}.{weight}.{name}": tensor
            for number, part in enumerate(self._parts)
            for weight, named in part.state_dict()["state"].items()
            for name, tensor in named.items()
        }

    def state_like(self, saved: dict[str, Tensor]) -> dict[str, Tensor]:
        """The names and shapes that it must have. A weight has a state once it had a gradient."""
        like: dict[str, Tensor] = {}
        for number, part in enumerate(self._parts):
            for place, weight in enumerate(part.param_groups[0]["params"]):
                named = {"exp_avg": weight, "exp_avg_sq": weight, "step": torch.zeros(())}
                if isinstance(part, torch.optim.Muon):
                    named = {"momentum_buffer": weight}
                own = {f"{number}.{place}.{name}": tensor for name, tensor in named.items()}
                if own.keys() & saved.keys():
                    like |= own
        return like

    def restore(self, tensors: dict[str, Tensor]) -> None:
        states: list[dict[int, dict[str, Tensor]]] = [defaultdict(dict) for _ in self._parts]
        for key, tensor in tensors.items():
            number, weight, name = key.split(".")
            states[int(number)][int(weight)][name] = tensor
        for part, state in zip(self._parts, states, strict=True):
            part.load_state_dict({**part.state_dict(), "state": dict(state)})
