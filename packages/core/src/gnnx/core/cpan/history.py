"""What a group of folds has done so far: their rows, and the weights that each would save."""

import torch
from torch import Tensor

from gnnx.core.checkpoints import Checkpoint
from gnnx.core.cpan.learners import Learner
from gnnx.core.jobs import Epoch, merit
from gnnx.core.run import GraphRun


class History:
    """keeps: Whether weights are wanted. Without them `kept` stays empty."""

    def __init__(
        self, run: GraphRun, learner: Learner, folds: int, keeps: bool, device: str | None
    ) -> None:
        self._run, self._learner, self._folds, self._keeps = run, learner, folds, keeps
        self._on_gpu = device == "cuda"
        self.rows: list[Epoch] = []
        self.kept: dict[int, tuple[Epoch, dict[str, Tensor]]] = {}

    @property
    def epochs(self) -> int:
        return len(self.rows) // self._folds

    def add(self, rows: list[Epoch]) -> None:
        """Take one epoch's rows, one for each fold."""
        self.rows += rows
        for i, row in enumerate(rows):
            if self._prefers(i, row):
                self.kept[i] = row, self._learner.weights(i)

    def checkpoint(self) -> Checkpoint:
        """After the last epoch it needs no learner, and so may wait to be written."""
        random = {"cpu": torch.get_rng_state()}
        if self._on_gpu:
            random["cuda"] = torch.cuda.get_rng_state()
        tensors = {"random": random} | {f"kept-{i}": kept[1] for i, kept in self.kept.items()}
        if self.epochs < self._run.epochs:
            tensors |= self._learner.state()
        return Checkpoint(self.rows, tensors)

    def restore(self, checkpoint: Checkpoint) -> None:
        self.rows, tensors = checkpoint
        for place, row in enumerate(self.rows):
            if self._prefers(i := place % self._folds, row):
                self.kept[i] = row, tensors[f"kept-{i}"]
        if self.epochs < self._run.epochs:
            self._learner.restore(tensors)
        torch.set_rng_state(tensors["random"]["cpu"])
        if self._on_gpu:
            torch.cuda.set_rng_state(tensors["random"]["cuda"])

    def _prefers(self, fold: int, row: Epoch) -> bool:
        """The best epoch on the validation part, or the last if that is the test part."""
        if not self._keeps:
            return False
        if self._run.protocol == "paper":
            return row.epoch == self._run.epochs
        return fold not in self.kept or merit(row) > merit(self.kept[fold][0])
