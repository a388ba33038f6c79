"""What a dataset plugin must do. Each docstring is shown when its check passes."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gnnx.core.arrays import Ints
from gnnx.core.checks.models import BRIEFLY
from gnnx.core.checks.report import CheckError
from gnnx.core.data import TASKS, Dataset, Frameworks, Graphs, Split
from gnnx.core.jobs import Fold, plan

Loader = Callable[[], Dataset]


def arrays(load: Loader) -> None:
    """It returns a Dataset whose arrays agree, and no edge leaves its graph."""
    dataset: Any = load()
    if not isinstance(dataset, Dataset):
        raise CheckError(f"Expected a Dataset, got a {type(dataset).__name__}.")
    if isinstance(dataset.data, Graphs):
        _check_graphs(dataset.data)
    elif isinstance(dataset.data, Frameworks):
        _check_frameworks(dataset.data)
    else:
        raise CheckError(f"Expected Graphs or Frameworks, got a {type(dataset.data).__name__}.")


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
    for number, split in enumerate(dataset.splits or ()):
        used = np.concatenate([split.train, split.validation, split.test])
        _check_within(f"splits[{number}]", used, 0, len(dataset.data))
        for position in np.flatnonzero(np.bincount(used) > 1):
            raise CheckError(f"splits[{number}] holds position {position} more than once.")


def training(load: Loader) -> None:
    """Its defaults are valid, and a model takes a step on it."""
    dataset = load()
    job = plan(BRIEFLY, dataset)
    few = job.folds[0].split.train[:4]
    job.train([Fold(0, 0, Split(few, few, few))])


def _check_graphs(graphs: Graphs) -> None:
    nodes = len(graphs.edge_offsets) - 1
    _check_offsets("node_offsets", graphs.node_offsets, nodes)
    _check_offsets("edge_offsets", graphs.edge_offsets, len(graphs.neighbours))
    _check_shape("targets", graphs.targets, len(graphs))
    _check_within("targets", graphs.targets, 0, len(graphs.classes))
    for name in "node_labels", "node_attributes":
        if (table := getattr(graphs, name)) is not None:
            _check_shape(name, table, nodes, axes=2)
            for row in np.flatnonzero(~np.isfinite(table).all(1)):
                raise CheckError(f"{name}[{row}] is {table[row]}.")
    node = np.repeat(np.arange(nodes), np.diff(graphs.edge_offsets))
    graph = np.repeat(np.arange(len(graphs)), np.diff(graphs.node_offsets))[node]
    neighbour = graphs.neighbours
    _check_within("neighbours", neighbour, *graphs.node_offsets[[graph, graph + 1]])
    listed, mirrored = node * nodes + neighbour, neighbour.astype(np.int64) * nodes + node
    for e in np.flatnonzero(~np.isin(mirrored, listed)):
        raise CheckError(f"Node {node[e]} lists {neighbour[e]}, which does not list it back.")


def _check_frameworks(frameworks: Frameworks) -> None:
    arguments, attacks = frameworks.argument_offsets, frameworks.attacks
    _check_offsets("argument_offsets", arguments, arguments[-1])
    _check_offsets("attack_offsets", frameworks.attack_offsets, len(attacks))
    _check_shape("attack_offsets", frameworks.attack_offsets, len(arguments))
    for name in "names", "families":
        _check_shape(name, np.array(getattr(frameworks, name)), len(frameworks))
    sizes = np.repeat(np.diff(arguments), np.diff(frameworks.attack_offsets))
    for end in 0, 1:
        _check_within(f"attacks[:, {end}]", attacks[:, end], 0, sizes)
    for task, labels in frameworks.accepted.items():
        if task not in TASKS:
            raise CheckError(f"accepted has the key {task!r}. Tasks: {', '.join(TASKS)}.")
        _check_shape(f"accepted[{task!r}]", labels, arguments[-1])
        _check_within(f"accepted[{task!r}]", labels, -1, 2)


def _check_shape(name: str, array: Any, rows: int, axes: int = 1) -> None:
    if array.ndim != axes or len(array) != rows:
        expected = f"[{rows}{', columns' * (axes - 1)}]"
        raise CheckError(f"Expected {name} of {expected}, got {list(array.shape)}.")


def _check_offsets(name: str, offsets: Ints, last: int) -> None:
    if offsets[0] != 0 or offsets[-1] != last or (np.diff(offsets) < 0).any():
        raise CheckError(f"Expected {name} to rise from 0 to {last}, got {offsets}.")


def _check_within(name: str, values: Ints, low: Any, stop: Any) -> None:
    if values.dtype.kind not in "iu":
        raise CheckError(f"Expected {name} to hold integers, got {values.dtype}.")
    low, stop, _ = np.broadcast_arrays(low, stop, values)
    for i in np.flatnonzero((values < low) | (values >= stop)):
        raise CheckError(f"Entry {i} of {name} is {values[i]}, outside {low[i]} to {stop[i] - 1}.")
