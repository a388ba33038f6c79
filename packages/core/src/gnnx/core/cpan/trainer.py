"""The paper's training recipe, for a group of folds in lockstep."""

from collections.abc import Callable, Iterator, Sequence
from math import isfinite

import numpy as np

from gnnx.core.arrays import Ints
from gnnx.core.cpan.learners import Learner
from gnnx.core.errors import TrainingError
from gnnx.core.jobs import Epoch, Fold
from gnnx.core.kernels.rows import cross_entropy
from gnnx.core.optimiser import Rates
from gnnx.core.run import GraphRun

CLIP = 2.0
HALVE_EVERY = 50


def seed_of(run: GraphRun, fold: Fold) -> int:
    return int(np.random.SeedSequence([run.seed, fold.repeat, fold.fold]).generate_state(1)[0])


def train_epochs(
    run: GraphRun, folds: Sequence[Fold], learner: Learner, targets: Ints, done: int = 0
) -> Iterator[list[Epoch]]:
    """After each epoch, yield one row for each fold. The learner has had the first `done`."""
    generators = [np.random.default_rng(seed_of(run, fold)) for fold in folds]
    targets, size = targets.astype(np.int64), run.batch_size

    def score(part_of: Callable[[Fold], Ints]) -> list[tuple[float, float]]:
        parts = [part_of(fold) for fold in folds]
        return [
            _means(*cross_entropy(logits, targets[part])[:2], part)
            for logits, part in zip(learner.logits(parts), parts, strict=True)
        ]

    for epoch in range(1, run.epochs + 1):
        orders = [g.permutation(f.split.train) for g, f in zip(generators, folds, strict=True)]
        if epoch <= done:  # its orders are drawn all the same, so that later ones are unchanged
            continue
        batches = [[order[i : i + size] for i in range(0, len(order), size)] for order in orders]
        lr = run.lr * 0.5 ** ((epoch - 1) // HALVE_EVERY)
        trained = learner.train(batches, Rates(lr, run.weight_decay, CLIP))
        validated = score(lambda fold: fold.split.validation)
        tested = validated if run.protocol == "paper" else score(lambda fold: fold.split.test)
        fitted = score(lambda fold: fold.split.train) if epoch == run.epochs else None
        rows = [
            Epoch(
                fold.repeat,
                fold.fold,
                epoch,
                *_means(*trained[i], fold.split.train),
                *validated[i],
                test_score=tested[i][1],
                fit_score=fitted[i][1] if fitted else None,
            )
            for i, fold in enumerate(folds)
        ]
        for row in rows:
            if not isfinite(row.train_loss + row.validation_loss):
                raise TrainingError(
                    f"The loss is no longer finite in epoch {epoch} of fold {row.fold}. "
                    "A lower lr, or features on a smaller scale, may help."
                )
        yield rows


def _means(loss: float, right: float, graphs: Ints) -> tuple[float, float]:
    return loss / len(graphs), right / len(graphs)
