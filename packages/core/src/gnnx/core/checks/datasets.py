"""What a dataset plugin must do. Each docstring is shown when its check passes."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from gnnx.core.checks.models import BRIEFLY
from gnnx.core.checks.report import CheckError
from gnnx.core.consistency import check_data, check_splits
from gnnx.core.data import Dataset, Graphs, Split
from gnnx.core.errors import InputError
from gnnx.core.jobs import Fold, plan

Loader = Callable[[], Dataset]


def arrays(load: Loader) -> None:
    """It returns a Dataset whose arrays agree, and no edge leaves its graph."""
    dataset: Any = load()
    if not isinstance(dataset, Dataset):
        raise CheckError(f"Expected a Dataset, got a {type(dataset).__name__}.")
    with _as_check():
        check_data(dataset.data)
    if isinstance(graphs := dataset.data, Graphs):
        nodes, neighbour = len(graphs.edge_offsets) - 1, graphs.neighbours.astype(np.int64)
        node = np.repeat(np.arange(nodes), np.diff(graphs.edge_offsets))
        for e in np.flatnonzero(~np.isin(neighbour * nodes + node, node * nodes + neighbour)):
            raise CheckError(f"Node {node[e]} lists {neighbour[e]}, which does not list it back.")


def determinism(load: Loader) -> None:
    """Two calls give the same data and splits."""
    first, second = (
        (each.data.digest, [part.tolist() for s in each.splits or () for part in vars(s).values()])
        for each in (load(), load())
    )
    if first != second:
        what = "data" if first[0] != second[0] else "splits"
        raise CheckError(f"Two calls gave different {what}. Is a random generator unseeded?")


def splits(load: Loader) -> None:
    """The parts of each fixed split are disjoint."""
    dataset = load()
    with _as_check():
        check_splits(dataset.splits, len(dataset.data))


def training(load: Loader) -> None:
    """Its defaults are valid, and a model takes a step on it."""
    dataset = load()
    job = plan(BRIEFLY, dataset)
    few = job.folds[0].split.train[:4]
    job.train([Fold(0, 0, Split(few, few, few))])


@contextmanager
def _as_check() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise CheckError(str(error)) from None
