"""Training the argumentation network, as a `Job`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import ceil, isfinite
from pathlib import Path
from typing import Any

import numpy as np
import torch

from gnnx.core.agnn.edges import edges_of
from gnnx.core.agnn.learner import Learner, Learns
from gnnx.core.agnn.optimisers import learning_rate
from gnnx.core.agnn.run import FrameworkRun
from gnnx.core.agnn.saved import build_network, save_model
from gnnx.core.agnn.splits import draw_folds
from gnnx.core.arrays import Ints, digest_of, spans
from gnnx.core.checkpoints import (
    CHECKPOINT,
    Checkpoint,
    Checkpoints,
    read_checkpoint,
    write_checkpoint,
)
from gnnx.core.data import Frameworks, Split
from gnnx.core.errors import TrainingError
from gnnx.core.hardware import cores_of, device_of, one_quiet_thread
from gnnx.core.jobs import Epoch, Fold, merit
from gnnx.core.metrics import confusion, mcc
from gnnx.core.options import validated
from gnnx.core.threads import side_by_side

SAMPLE = 2000
"""Training frameworks, spread evenly, that give the degrees and the `fit_score`."""


def plan_frameworks(
    settings: Mapping[str, Any], frameworks: Frameworks, splits: tuple[Split, ...] | None
) -> "FrameworkJob":
    run = validated(FrameworkRun, settings)
    return FrameworkJob(run, frameworks, draw_folds(run, frameworks, splits))


@dataclass(frozen=True, eq=False)
class FrameworkJob:
    run: FrameworkRun
    frameworks: Frameworks
    folds: Sequence[Fold]
    metric: str = "mcc"

    @property
    def epochs(self) -> int:
        return self.run.epochs

    def baseline(self, fold: Fold) -> tuple[str, float]:
        labels = self.frameworks.accepted
        if "DS-GR" not in labels:
            return "reject all", 0.0
        test = spans(self.frameworks.argument_offsets, fold.split.test)
        counts = confusion(labels["DS-GR"][test] == 1, labels[self.run.task][test])
        return "grounded", float(mcc(counts))

    def compile(self) -> None:
        """Build the kernels that this run needs, so that several workers do not each do it."""
        if device_of(self.run) == "cpu":
            train = self.folds[0].split.train
            one = train[[np.diff(self.frameworks.argument_offsets)[train].argmin()]]
            brief = {"epochs": 1, "steps": 2, "train_steps": None, "threads": 1}
            job = replace(self, run=self.run.model_copy(update=brief))
            job.train([Fold(0, 0, Split(one, one, one))])

    def train(
        self,
        folds: Sequence[Fold],
        on_epoch: Callable[[Epoch], None] | None = None,
        models: Path | None = None,
        checkpoints: Checkpoints | None = None,
    ) -> list[Epoch]:
        """With `models`, a fold that was interrupted goes on from its last whole epoch."""
        rows = []
        with one_quiet_thread():
            for fold in folds:
                rows += self._train(fold, on_epoch, models and models / fold.name, checkpoints)
        return rows

    def _train(
        self,
        fold: Fold,
        on_epoch: Callable[[Epoch], None] | None,
        folder: Path | None,
        checkpoints: Checkpoints | None,
    ) -> list[Epoch]:
        run, train, threads = self.run, fold.split.train, cores_of(self.run)
        report = on_epoch or (lambda row: None)
        sample = self.frameworks.select(train[:: ceil(len(train) / SAMPLE)])
        validation, test = map(self.frameworks.select, (fold.split.validation, fold.split.test))
        degrees = tuple(edges_of(sample).size.bincount().tolist())
        self._reseed(fold, 0)
        learner = self._learner(degrees)

        rows: list[Epoch] = []
        kept: dict[str, torch.Tensor] = {}
        identity = self._identity(fold) if folder or checkpoints else ""
        check = partial(self._check, fold, learner, folder is not None)
        saved = checkpoints.load(fold.name, identity, check) if checkpoints and not folder else None
        if folder and (folder / CHECKPOINT).exists():
            saved = read_checkpoint(folder / CHECKPOINT, identity, check)
        if saved:
            rows, tensors = saved
            learner.network.load_state_dict(tensors["weights"])
            learner.optimisers.restore(tensors.get("optimisers", {}))
            kept = tensors.get("kept", {})
            for row in rows:
                report(row)

        for epoch in range(len(rows) + 1, run.epochs + 1):
            with side_by_side(threads):
                trained = self._train_epoch(learner, fold, epoch)
            held = learner.score(validation, threads)
            _check_finite(held[0], epoch)
            tested = learner.score(test, threads)[1]
            fit = learner.score(sample, threads)[1] if epoch == run.epochs else None
            rows.append(Epoch(fold.repeat, fold.fold, epoch, *trained, *held, tested, fit))
            if folder or (checkpoints and checkpoints.due):
                weights = learner.network.state_dict()
                if folder and self._chosen(rows).epoch == epoch:
                    kept = {name: weight.clone() for name, weight in weights.items()}
                state = {"weights": weights, "kept": kept, "optimisers": learner.optimisers.state()}
                if folder:
                    write_checkpoint(folder / CHECKPOINT, identity, Checkpoint(rows, state))
                elif checkpoints:
                    checkpoints.save(fold.name, identity, Checkpoint(rows, state))
            report(rows[-1])

        if folder:
            chosen = self._chosen(rows)
            save_model(
                folder,
                run,
                degrees,
                kept,
                epoch=chosen.epoch,
                optimiser_steps=run.epochs * len(self._batches(fold, 1)),
                validation_score=chosen.validation_score if run.protocol == "nested" else None,
                dataset_hash=self.frameworks.digest,
            )
            (folder / CHECKPOINT).unlink()
        return rows

    def _check(self, fold: Fold, learner: Learns, keeps: bool, saved: Checkpoint) -> None:
        weights = learner.network.state_dict()
        optimisers = learner.optimisers.state_like(saved.tensors.get("optimisers", {}))
        saved.check_rows([fold], self.epochs)
        saved.check_tensors(
            {"weights": weights, "kept": weights if keeps else {}, "optimisers": optimisers}
        )

    def _learner(self, degrees: tuple[int, ...]) -> Learns:
        return Learner(build_network(self.run, degrees).to(device_of(self.run)), self.run)

    def _train_epoch(self, learner: Learns, fold: Fold, epoch: int) -> tuple[float, float]:
        """Return the mean loss and the pooled MCC of the batches."""
        run, batches, rng = self.run, self._batches(fold, epoch), self._reseed(fold, epoch)
        lessons = []
        for done, batch in enumerate(batches, (epoch - 1) * len(batches)):
            steps, lr = _draw_steps(run, rng), learning_rate(run, done, len(batches))
            lessons.append(learner.step(self.frameworks.select(batch), steps, lr))
            _check_finite(lessons[-1].loss, epoch)
        losses, counts = zip(*lessons, strict=True)
        return float(np.mean(losses)), float(mcc(np.sum(counts, 0)))

    def _batches(self, fold: Fold, epoch: int) -> list[Ints]:
        """Short epochs take turns through one shuffle, and then through the next."""
        run, train = self.run, fold.split.train
        size = min(run.epoch_size or len(train), len(train))
        shuffle, turn = divmod(epoch - 1, len(train) // size)
        order = np.random.default_rng([run.seed, fold.fold, shuffle, 1]).permutation(train)
        chosen = order[turn * size : (turn + 1) * size]
        return np.split(chosen, range(run.batch_size, size, run.batch_size))

    def _reseed(self, fold: Fold, epoch: int) -> np.random.Generator:
        """Each epoch has its own random numbers, so that a checkpoint need not hold any."""
        rng = np.random.default_rng([self.run.seed, fold.fold, epoch, 2])
        torch.manual_seed(rng.integers(2**63))
        return rng

    def _chosen(self, rows: list[Epoch]) -> Epoch:
        """The best epoch on the validation part, or the last if that is the test part."""
        return max(rows, key=merit) if self.run.protocol == "nested" else rows[-1]

    def _identity(self, fold: Fold) -> str:
        settings = self.run.model_dump_json(exclude={"dataset", "splits", "device", "threads"})
        return f"{settings} {self.frameworks.digest} {digest_of(*vars(fold.split).values())}"


def _draw_steps(run: FrameworkRun, rng: np.random.Generator) -> int:
    if run.train_steps is None:
        return run.steps
    half = run.train_steps // 2
    return min(run.train_steps + int(rng.integers(-half, half + 1)), run.steps)


def _check_finite(loss: float, epoch: int) -> None:
    if not isfinite(loss):
        raise TrainingError(
            f"The loss became {loss} in epoch {epoch}. Try a lower lr, and for an aggregator "
            "of your own `gnnx plugins check`."
        )
