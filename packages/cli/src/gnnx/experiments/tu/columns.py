"""The datasets of the table, each with the folds that all its rows share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from gnnx.core.cpan.folds import by_class
from gnnx.core.cpan.job import GraphJob
from gnnx.core.data import Dataset, Graphs
from gnnx.core.errors import InputError
from gnnx.core.jobs import plan
from gnnx.core.run import GraphRun
from gnnx.datasets.lookup import find_data
from gnnx.experiments.inputs import with_data
from gnnx.experiments.settings import nested, read_settings
from gnnx.experiments.tu.budgets import MANY_NODES, Budget, Length
from gnnx.experiments.tu.rows import TUNED, Row

PAPERS_SETS = ("MUTAG", "PROTEINS", "ENZYMES", "NCI1", "REDDIT-BINARY", "REDDIT-MULTI-5K")
FEWEST_SAMPLED = 200


@dataclass(frozen=True, eq=False)
class Column:
    """settings: What all its rows share. sampled_from: The number of graphs in the whole set."""

    dataset: Dataset
    settings: Mapping[str, Any]
    length: Length
    rows: Sequence[Row]
    sampled_from: int | None = None

    @property
    def name(self) -> str:
        return self.dataset.name

    @cached_property
    def typed(self) -> GraphRun:
        """The settings as they were given, validated."""
        return self.job(TUNED.settings(self.settings, self.rows)).run

    @cached_property
    def reference(self) -> GraphJob:
        return self.job(self.settings_of(TUNED, "nested", self.length.tuning))

    def settings_of(self, row: Row, protocol: str, epochs: int) -> dict[str, Any]:
        folds = {"max_folds": self.length.max_folds, "repeats": self.length.repeats}
        own = row.settings(self.settings, self.rows)
        return {**own, **folds, "protocol": protocol, "epochs": epochs}

    def job_of(self, row: Row, protocol: str) -> GraphJob:
        """Of one epoch, for its folds and its network."""
        return self.job(self.settings_of(row, protocol, 1))

    def job(self, settings: Mapping[str, Any]) -> GraphJob:
        job = plan(settings, self.dataset)
        assert isinstance(job, GraphJob)
        return job


def columns_of(
    data: Sequence[Any], settings: Mapping[str, Any], budget: Budget, rows: Sequence[Row]
) -> list[Column]:
    columns: dict[str, Column] = {}
    for source in data or PAPERS_SETS:
        try:
            values, dataset = with_data(read_settings(settings, [("dataset", source)]).values)
        except InputError as error:
            if data or source not in str(error):
                raise
            raise InputError(
                f"{error}\nThe suite needs {', '.join(PAPERS_SETS)}. --data chooses fewer or "
                "others, and --data cardinality needs no download."
            ) from None
        if not isinstance(dataset.data, Graphs):
            raise InputError(f"{dataset.name} holds frameworks. Use --suite argumentation.")
        try:
            column = _column(dataset, dataset.data, values, budget, rows)
        except InputError as error:
            raise InputError(f"{dataset.name}: {error}") from None
        twin = columns.setdefault(column.name.casefold(), column)
        if twin.dataset.data.digest != column.dataset.data.digest:
            raise InputError(
                f"Two different datasets are named {column.name}. Rename one, "
                "as `from_pyg(graphs, name=...)` does for PyG's."
            )
    return list(columns.values())


def _column(
    dataset: Dataset, graphs: Graphs, settings: dict[str, Any], budget: Budget, rows: Sequence[Row]
) -> Column:
    length, sampled_from = budget.length(graphs), None
    if dataset.splits is None:
        if budget.sample and graphs.node_offsets[-1] > MANY_NODES:
            dataset = replace(dataset, data=_sample(graphs, budget.sample))
            sampled_from = len(graphs)
        elif settings.keys().isdisjoint(("folds", "splits")):
            settings, dataset = _on_published_splits(settings, dataset)
    settings = nested(settings)
    column = Column(dataset, settings, length, rows, sampled_from)
    changed = {key: value for key, value in column.typed if key in settings and value}
    return replace(column, length=length.replaced(changed))


def _on_published_splits(
    settings: dict[str, Any], dataset: Dataset
) -> tuple[dict[str, Any], Dataset]:
    """Errica et al. keep a second set of folds for the social networks, for degree features."""
    found = find_data(f"{dataset.name}_splits.json", f"{dataset.name}_full_splits.json")
    path = min(found, key=lambda path: path.parent.name == "COLLABORATIVE_DEGREE", default=None)
    if path is None:
        return settings, dataset
    try:
        read, dataset = with_data({"dataset": dataset, "splits": path})
    except InputError as error:  # a part of a published set has its name too
        raise InputError(f"{error} To draw folds instead, set splits=null.") from None
    return settings | {"splits": read["splits"]}, dataset


def _sample(graphs: Graphs, nodes: int) -> Graphs:
    """The same share of every class, and the same graphs whatever the seed."""
    order = by_class(np.arange(len(graphs)), graphs.targets, [0])
    step = min(int(graphs.node_offsets[-1]) // nodes, max(1, len(graphs) // FEWEST_SAMPLED))
    return graphs.select(np.sort(order[::step]))
