"""A job: a run bound to its data. `train` and `tune` see both models through this interface."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from gnnx.core.consistency import check_data, check_splits
from gnnx.core.data import Dataset, Graphs, Split
from gnnx.core.run import Run

if TYPE_CHECKING:
    from gnnx.core.checkpoints import Checkpoints


class Fold(NamedTuple):
    repeat: int
    fold: int
    split: Split

    @property
    def name(self) -> str:
        return f"repeat-{self.repeat}-fold-{self.fold}"


class Epoch(NamedTuple):
    """One row of results. Epochs count from 1; scores are in the job's metric.

    train_loss, train_score: Over the epoch's batches, as they were trained on.
    validation_loss, validation_score: What choices may be made by. Under the `paper` protocol
        these are measured on the test part.
    fit_score: The finished model on its training part, in the last epoch's row only.
    """

    repeat: int
    fold: int
    epoch: int
    train_loss: float
    train_score: float
    validation_loss: float
    validation_score: float
    test_score: float
    fit_score: float | None = None


class Job(Protocol):
    @property
    def run(self) -> Run: ...

    @property
    def metric(self) -> str:
        """`accuracy` or `mcc`."""

    @property
    def epochs(self) -> int: ...

    @property
    def folds(self) -> Sequence[Fold]:
        """They depend on the data, the seed and the fold settings, and not on the model."""

    def baseline(self, fold: Fold) -> tuple[str, float]:
        """The name and the test score of the trivial baseline."""

    def compile(self) -> None:
        """Build the kernels that this run needs, so that several workers do not each do it."""

    def train(
        self,
        folds: Sequence[Fold],
        on_epoch: Callable[[Epoch], None] | None = None,
        models: Path | None = None,
        checkpoints: "Checkpoints | None" = None,
    ) -> list[Epoch]:
        """Train the folds, and save each one's model under `models / fold.name`.

        A fold's numbers do not depend on which others are trained with it, nor on whether it
        went on from `checkpoints`, whose rows `on_epoch` is given again. Raises `TrainingError`
        on divergence.
        """


def plan(settings: Mapping[str, Any], dataset: Dataset) -> Job:
    """Validate the settings, over the dataset's defaults, or raise `InputError`. Trains nothing."""
    check_data(dataset.data)
    check_splits(dataset.splits, len(dataset.data))
    defaults = {"dataset": dataset.name, **dataset.defaults}
    if dataset.splits:
        defaults.pop("folds", None)
    merged = {**defaults, **settings}
    if isinstance(dataset.data, Graphs):
        from gnnx.core.cpan.job import plan_graphs

        return plan_graphs(merged, dataset.data, dataset.splits)
    if "network" in merged:
        from gnnx.core.solvernet.job import plan_solver

        return plan_solver(merged, dataset.data, dataset.splits)
    from gnnx.core.agnn.job import plan_frameworks

    return plan_frameworks(merged, dataset.data, dataset.splits)


def merit(row: Epoch) -> tuple[float, float]:
    """The order in which a fold prefers epochs. A trainer keeps the best one's model."""
    return row.validation_score, -row.validation_loss
