"""What a group of folds has done so far: their rows, and the weights that each would save."""

from collections.abc import Sequence

import torch
from torch import Tensor

from gnnx.core.checkpoints import Checkpoint
from gnnx.core.cpan.learners import Learner
from gnnx.core.jobs import Epoch, Fold, merit
from gnnx.core.run import GraphRun


class History:
    """keeps: Whether weights are wanted. Without them `kept` stays empty."""

    def __init__(
        self,
        run: GraphRun,
        learner: Learner,
        folds: Sequence[Fold],
        keeps: bool,
        device: str | None,
    ) -> None:
        self._run, self._learner, self._folds, self._keeps = run, learner, folds, keeps
        self._on_gpu = device == "cuda"
        self.rows: list[Epoch] = []
        self.kept: dict[int, tuple[Epoch, dict[str, Tensor]]] = {}

    @property
    def epochs(self) -> int:
        return len(self.rows) // len(self._folds)

    def add(self, rows: list[Epoch]) -> None:
        """Take one epoch's rows, one for each fold."""
        self.rows += rows
        for i, row in enumerate(rows):
            if self._prefers(i, row):
                self.kept[i] = row, self._learner.weights(i)

    def checkpoint(self) -> Checkpoint:
        """After the last epoch it needs no learner, and so may wait to be written."""
        kept = {i: weights for i, (_, weights) in self.kept.items()}
        return Checkpoint(self.rows, self._tensors(self.epochs, kept))

    def check(self, checkpoint: Checkpoint) -> None:
        checkpoint.check_rows(self._folds, self._run.epochs)
        last = checkpoint.rows[-1]
        keeping = (i for i in range(len(self._folds)) if self._prefers(i, last))
        kept = {i: self._learner.weights(i) for i in keeping}
        checkpoint.check_tensors(self._tensors(last.epoch, kept))
        torch.Generator().set_state(checkpoint.tensors["random"]["cpu"])

    def restore(self, checkpoint: Checkpoint) -> None:
        self.rows, tensors = checkpoint
        for place, row in enumerate(self.rows):
            if self._prefers(i := place % len(self._folds), row):
                self.kept[i] = row, tensors[f"kept-{i}"]
        if self.epochs < self._run.epochs:
            self._learner.restore(tensors)
        torch.set_rng_state(tensors["random"]["cpu"])
        if self._on_gpu:
            torch.cuda.set_rng_state(tensors["random"]["cuda"])

    def _tensors(
        self, epochs: int, kept: dict[int, dict[str, Tensor]]
    ) -> dict[str, dict[str, Tensor]]:
        random = {"cpu": torch.get_rng_state()}
        if self._on_gpu:
            random["cuda"] = torch.cuda.get_rng_state()
        tensors = {"random": random} | {f"kept-{i}": weights for i, weights in kept.items()}
        if epochs < self._run.epochs:
            tensors |= self._learner.state()
        return tensors

    def _prefers(self, fold: int, row: Epoch) -> bool:
        """The best epoch on the validation part, or the last if that is the test part."""
        if not self._keeps:
            return False
        if self._run.protocol == "paper":
            return row.epoch == self._run.epochs
        return fold not in self.kept or merit(row) > merit(self.kept[fold][0])
