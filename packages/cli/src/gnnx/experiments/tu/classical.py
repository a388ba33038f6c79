"""The baselines that are no networks.

Each gives rows as a training does, with its candidate settings in place of epochs, from the
simplest on. So they are chosen among by the same rule, on the same parts of the same folds.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from gnnx.core.arrays import Floats, Ints
from gnnx.core.cpan.colours import Level, colour
from gnnx.core.cpan.features import encoding_of
from gnnx.core.cpan.job import GraphJob
from gnnx.core.data import Graphs, Split
from gnnx.core.hardware import cores_of
from gnnx.core.jobs import Epoch, Fold
from gnnx.core.run import Features

WL, BLIND, MAJORITY = "WL kernel", "structure-blind", "majority class"
ROUNDS = (1, 3, 5)
PENALTIES = (1.0, 10.0, 100.0)
MOST_GRAPHS = 20_000
"""For an SVM, whose time and memory grow with the square of the graphs."""

Predict = Callable[[Ints], NDArray[np.integer]]


class Baselines:
    def __init__(self, graphs: Graphs, features: Features) -> None:
        self.graphs, self.features = graphs, features
        self.names = (WL, BLIND, MAJORITY) if len(graphs) <= MOST_GRAPHS else (MAJORITY,)

    def rows(self, name: str, job: GraphJob) -> list[Epoch]:
        if name == MAJORITY:
            return [_row(fold, 1, 0.0, job.baseline(fold)[1]) for fold in job.folds]
        fit, table = (_wl_svms, self.kernels) if name == WL else (_blind_svms, [self.totals])
        targets = self.graphs.targets

        def scored(fold: Fold) -> list[Epoch]:
            if len(np.unique(targets[fold.split.train])) == 1:  # an SVM needs two classes
                return [_row(fold, 1, 0.0, job.baseline(fold)[1])]
            return _scored(fold, targets, list(fit(table, targets, fold.split)))

        with ThreadPoolExecutor(cores_of(job.run)) as threads:
            return [row for rows in threads.map(scored, job.folds) for row in rows]

    @cached_property
    def kernels(self) -> list[Floats]:
        """The normalised subtree kernel after each of `ROUNDS`. It reads no attributes."""
        labelled = encoding_of(self.graphs, self.features).vocabulary
        encoding = encoding_of(self.graphs, "labels" if labelled else "constant")
        levels = colour(self.graphs, encoding, max(ROUNDS), compress=True, sized=False).levels
        total, kernels = np.zeros((len(self.graphs),) * 2), []
        for depth, level in enumerate(levels):
            counts = _counts(level)
            total += (counts @ counts.T).toarray()
            if depth in ROUNDS:
                norms = np.sqrt(np.maximum(total.diagonal(), 1))
                kernels.append((total / norms / norms[:, None]).astype(np.float32))
        return kernels

    @cached_property
    def totals(self) -> Floats:
        """The sum of each graph's input features, with large values drawn in."""
        encoding = encoding_of(self.graphs, self.features)
        colouring = colour(self.graphs, encoding, 0, compress=True, sized=False)
        totals: Floats = np.arcsinh(_counts(colouring.levels[0]) @ colouring.features)
        return totals


def _counts(level: Level) -> sparse.csr_array:
    """`[graphs, colours]`."""
    shape = len(level.graph_offsets) - 1, level.distinct
    return sparse.csr_array((level.counts, level.colours, level.graph_offsets), shape, np.float64)


def _wl_svms(kernels: Sequence[Floats], targets: Ints, split: Split) -> Iterator[Predict]:
    for kernel in kernels:
        inner = kernel[np.ix_(split.train, split.train)].astype(np.float64)
        for penalty in PENALTIES:
            svm = SVC(C=penalty, kernel="precomputed").fit(inner, targets[split.train])
            yield lambda part, svm=svm, k=kernel: svm.predict(k[np.ix_(part, split.train)])  # type: ignore[misc]


def _blind_svms(tables: Sequence[Floats], targets: Ints, split: Split) -> Iterator[Predict]:
    (totals,) = tables
    for penalty in PENALTIES:
        svm = make_pipeline(StandardScaler(), SVC(C=penalty))
        svm.fit(totals[split.train], targets[split.train])
        yield lambda part, svm=svm: svm.predict(totals[part])  # type: ignore[misc]


def _scored(fold: Fold, targets: Ints, candidates: Sequence[Predict]) -> list[Epoch]:
    def accuracy(predict: Predict, part: Ints) -> float:
        return float((predict(part) == targets[part]).mean())

    rows = [
        _row(fold, number, accuracy(each, fold.split.validation), accuracy(each, fold.split.test))
        for number, each in enumerate(candidates, 1)
    ]
    rows[-1] = rows[-1]._replace(fit_score=accuracy(candidates[-1], fold.split.train))
    return rows


def _row(fold: Fold, candidate: int, validation: float, test: float) -> Epoch:
    return Epoch(fold.repeat, fold.fold, candidate, 0.0, 0.0, 0.0, validation, test)
