"""Stratified, repeated cross-validation."""

import numpy as np

from gnnx.core.arrays import Ints
from gnnx.core.data import Split
from gnnx.core.errors import InputError
from gnnx.core.jobs import Fold
from gnnx.core.run import GraphRun

VALIDATION_PARTS = 10
"""One of this many parts of a fold's training graphs validates."""


def draw_folds(run: GraphRun, targets: Ints, fixed: tuple[Split, ...] | None) -> list[Fold]:
    """Under the `paper` protocol a fold trains on all but its test part, and validates on that."""
    if not fixed and run.folds < 2:
        raise InputError("folds=1: cross-validation needs two. To run one fold, set max_folds=1.")
    if not fixed and run.folds > len(targets):
        raise InputError(f"folds={run.folds}, but the dataset has only {len(targets)} graphs.")
    folds = []
    train: Ints
    validation: Ints
    for repeat in range(run.repeats):
        order = by_class(np.arange(len(targets)), targets, [run.seed, repeat])
        for fold in range(min(run.folds, run.max_folds or run.folds)):
            if fixed:
                train, validation, test = (
                    part.astype(np.int64)
                    for part in (fixed[fold].train, fixed[fold].validation, fixed[fold].test)
                )
            else:
                test = np.sort(order[fold :: run.folds])
                train, validation = np.setdiff1d(order, test), test[:0]
            if run.protocol == "paper":
                train, validation = np.union1d(train, validation), test
            elif not len(validation):
                train, validation = _hold_out(train, targets, [run.seed, repeat, fold + 1])
            folds.append(Fold(repeat, fold, Split(train, validation, test)))
    return folds


def _hold_out(graphs: Ints, targets: Ints, seed: list[int]) -> tuple[Ints, Ints]:
    if len(graphs) < 2:
        raise InputError("Too few graphs: a fold needs one to train on and one to validate on.")
    order = by_class(graphs, targets, seed)
    # The only graph of its class has to be trained on.
    spare = order[np.bincount(targets[order])[targets[order]] > 1]
    order = spare if len(spare) else order
    validation = np.sort(order[min(len(order), VALIDATION_PARTS) // 2 :: VALIDATION_PARTS])
    return np.setdiff1d(graphs, validation), validation


def by_class(graphs: Ints, targets: Ints, seed: list[int]) -> Ints:
    """Shuffled within each class, so that every k-th graph makes a stratified sample."""
    shuffled = np.random.default_rng(seed).permutation(graphs)
    return shuffled[np.argsort(targets[shuffled], kind="stable")]
