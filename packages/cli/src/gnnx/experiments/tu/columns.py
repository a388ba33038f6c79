"""The datasets of the table, each with the folds that all its rows share."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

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

    def job(self, settings: Mapping[str, Any]) -> GraphJob:
        job = plan(settings, self.dataset)
        assert isinstance(job, GraphJob)
        return job


def columns_of(
    data: Sequence[Any], settings: Mapping[str, Any], budget: Budget, rows: Sequence[Row]
) -> list[Column]:
    columns: dict[str, Column] = {}
    for source in data or PAPERS_SETS:
        column = _column(source, settings, budget, rows)
        twin = columns.setdefault(column.name.casefold(), column)
        if twin.dataset.data.digest != column.dataset.data.digest:
            raise InputError(f"Two different datasets are named {column.name}. Rename one.")
    return list(columns.values())


def _column(source: Any, given: Mapping[str, Any], budget: Budget, rows: Sequence[Row]) -> Column:
    settings, dataset = with_data(read_settings(given, [("dataset", source)]).values)
    graphs = dataset.data
    if not isinstance(graphs, Graphs):
        raise InputError(f"{dataset.name} holds frameworks. Use --suite argumentation.")
    length, sampled_from = budget.length(graphs), None
    if dataset.splits is None:
        if budget.sample and graphs.node_offsets[-1] > MANY_NODES:
            dataset, sampled_from = (
                replace(dataset, data=_sample(graphs, budget.sample)),
                len(graphs),
            )
        elif "folds" not in settings and (splits := _published_splits(dataset.name)):
            settings, dataset = with_data({**settings, "dataset": dataset, "splits": splits})
    settings = nested(settings)
    column = Column(dataset, settings, length, rows, sampled_from)
    changed = {key: value for key, value in column.typed if key in settings and value}
    return replace(column, length=length.replaced(changed))


def _published_splits(name: str) -> str | None:
    """Errica et al. keep a second set of folds for the social networks, for degree features."""
    found: list[Path] = list(find_data(f"{name}_splits.json", f"{name}_full_splits.json"))
    found.sort(key=lambda path: path.parent.name == "COLLABORATIVE_DEGREE")
    return os.fspath(found[0]) if found else None


def _sample(graphs: Graphs, nodes: int) -> Graphs:
    """The same share of every class, and the same graphs whatever the seed."""
    shuffled = np.random.default_rng(0).permutation(len(graphs))
    by_class = shuffled[np.argsort(graphs.targets[shuffled], kind="stable")]
    step = min(int(graphs.node_offsets[-1]) // nodes, max(1, len(graphs) // FEWEST_SAMPLED))
    return graphs.select(np.sort(by_class[::step]))
