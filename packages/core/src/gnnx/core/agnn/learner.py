"""One network in training: a step on a batch, and a score on a set."""

from math import ceil, log2
from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from gnnx.core.agnn.colours import compressed
from gnnx.core.agnn.edges import edges_of, moved
from gnnx.core.agnn.inference import infer
from gnnx.core.agnn.model import Network
from gnnx.core.agnn.optimisers import Optimisers
from gnnx.core.agnn.run import FrameworkRun
from gnnx.core.arrays import Ints
from gnnx.core.data import UNKNOWN, Frameworks
from gnnx.core.metrics import confusion, mcc
from gnnx.core.plugins import properties_of
from gnnx.core.threads import each

SHARD = 700
"""The most arguments, on average, in each of the parts that a batch is worked through in."""


class Lesson(NamedTuple):
    """A batch's loss, and the confusion counts of its last step, before the update."""

    loss: float
    counts: Ints


class Learns(Protocol):
    """What a job asks of a network in training."""

    optimisers: Optimisers

    @property
    def network(self) -> nn.Module: ...

    def step(self, batch: Frameworks, steps: int, lr: float) -> Lesson: ...

    def score(self, frameworks: Frameworks, threads: int) -> tuple[float, float]: ...


class Learner:
    def __init__(self, network: Network, run: FrameworkRun) -> None:
        self.network, self.run = network, run
        self.optimisers = Optimisers(network, network.matrices(), run)
        self._pure_on_cpu = network.start.is_cpu and properties_of(network).pure

    def step(self, batch: Frameworks, steps: int, lr: float) -> Lesson:
        """Descend the cross-entropy, averaged over the labelled arguments and all the steps."""
        labelled = int((batch.accepted[self.run.task] != UNKNOWN).sum())

        def learn(shard: Frameworks) -> tuple[Tensor, Tensor, tuple[Tensor | None, ...]]:
            device = self.network.start.device
            edges, colours = edges_of(shard), None
            if self._pure_on_cpu:
                edges, colours = compressed(edges, steps)
            logits = self.network(moved(edges, device), steps, self._bf16)
            if colours is not None:
                logits = logits.index_select(1, torch.from_numpy(colours))
            labels = torch.from_numpy(shard.accepted[self.run.task]).to(device)
            loss = _total_loss(logits, labels) / (labelled * steps)
            gradients = torch.autograd.grad(loss, self.optimisers.weights, allow_unused=True)
            return loss.detach(), logits[-1].detach(), gradients

        losses, logits, gradients = zip(*each(learn, self._shards(batch)), strict=True)
        for weight, *shares in zip(self.optimisers.weights, *gradients, strict=True):
            given = [share for share in shares if share is not None]
            weight.grad = sum(given[1:], given[0]).contiguous() if given else None
        self.optimisers.step(lr)
        accepted = (torch.cat(logits) > 0).cpu().numpy()
        return Lesson(float(sum(losses)), confusion(accepted, batch.accepted[self.run.task]))

    def score(self, frameworks: Frameworks, threads: int) -> tuple[float, float]:
        """The loss and the pooled MCC after the run's last step, always in full precision."""
        logits = infer(self.network, frameworks, self.run.steps, threads=threads)
        labels = frameworks.accepted[self.run.task]
        counts = confusion(logits > 0, labels)
        loss = _total_loss(torch.from_numpy(logits), torch.from_numpy(labels)) / counts.sum()
        return float(loss), float(mcc(counts))

    @property
    def _bf16(self) -> bool:
        return self.run.precision == "bf16"

    def _shards(self, batch: Frameworks) -> list[Frameworks]:
        """They bound the memory and share out the work. The batch alone sets them, so that the
        number of threads changes no result.
        """
        offsets = batch.argument_offsets
        if not self._pure_on_cpu or offsets[-1] <= SHARD:
            return [batch]
        count = 2 ** ceil(log2(offsets[-1] / SHARD))
        cuts = np.unique(offsets.searchsorted(offsets[-1] * np.arange(1, count) / count))
        return [batch.select(part) for part in np.split(np.arange(len(batch)), cuts) if len(part)]


def _total_loss(logits: Tensor, labels: Tensor) -> Tensor:
    targets = labels.to(logits.dtype).expand_as(logits)
    return F.binary_cross_entropy_with_logits(logits, targets, labels != UNKNOWN, reduction="sum")
