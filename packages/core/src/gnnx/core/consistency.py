"""What packed data must satisfy before it reaches the kernels, which check no bounds."""

from functools import lru_cache
from typing import Any

import numpy as np

from gnnx.core.arrays import Ints
from gnnx.core.data import TASKS, Frameworks, Graphs, Split
from gnnx.core.errors import InputError


@lru_cache(maxsize=1)  # a search asks once for each trial
def check_data(data: Graphs | Frameworks) -> None:
    if isinstance(data, Graphs):
        check_structure(data)
        _check_shape("targets", data.targets, len(data))
        _check_within("targets", data.targets, 0, len(data.classes))
    elif isinstance(data, Frameworks):
        _check_frameworks(data)
    else:
        raise InputError(f"Expected Graphs or Frameworks, got a {type(data).__name__}.")


def check_splits(splits: tuple[Split, ...] | None, size: int) -> None:
    for number, split in enumerate(splits or ()):
        if not (len(split.train) and len(split.test)):
            raise InputError(f"splits[{number}] needs a training part and a test part.")
        used = np.concatenate([part for part in vars(split).values() if len(part)])
        _check_within(f"splits[{number}]", used, 0, size)
        for position in np.flatnonzero(np.bincount(used) > 1):
            raise InputError(f"splits[{number}] holds position {position} more than once.")


def check_structure(graphs: Graphs) -> None:
    """All but the targets."""
    nodes = len(graphs.edge_offsets) - 1
    _check_offsets("node_offsets", graphs.node_offsets, nodes)
    _check_offsets("edge_offsets", graphs.edge_offsets, len(graphs.neighbours))
    for name in "node_labels", "node_attributes":
        if (table := getattr(graphs, name)) is not None:
            _check_shape(name, table, nodes, axes=2)
            for row in np.flatnonzero(~np.isfinite(table).all(1)):
                raise InputError(f"{name}[{row}] is {table[row]}.")
    _check_shape("neighbours", graphs.neighbours, len(graphs.neighbours))
    ends, entries = graphs.node_offsets, np.diff(graphs.edge_offsets[graphs.node_offsets])
    _check_within(
        "neighbours", graphs.neighbours, ends[:-1].repeat(entries), ends[1:].repeat(entries)
    )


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
            raise InputError(f"accepted has the key {task!r}. Tasks: {', '.join(TASKS)}.")
        _check_shape(f"accepted[{task!r}]", labels, arguments[-1])
        _check_within(f"accepted[{task!r}]", labels, -1, 2)


def _check_shape(name: str, array: Any, rows: int, axes: int = 1) -> None:
    if array.ndim != axes or len(array) != rows:
        expected = f"[{rows}{', columns' * (axes - 1)}]"
        raise InputError(f"Expected {name} of {expected}, got {list(array.shape)}.")


def _check_offsets(name: str, offsets: Ints, last: int) -> None:
    if offsets[0] != 0 or offsets[-1] != last or (np.diff(offsets) < 0).any():
        raise InputError(f"Expected {name} to rise from 0 to {last}, got {offsets}.")


def _check_within(name: str, values: Ints, low: Any, stop: Any) -> None:
    if values.size and values.dtype.kind not in "iu":
        raise InputError(f"Expected {name} to hold integers, got {values.dtype}.")
    low, stop, _ = np.broadcast_arrays(low, stop, values)
    for i in np.flatnonzero((values < low) | (values >= stop)):
        raise InputError(f"Entry {i} of {name} is {values[i]}, outside {low[i]} to {stop[i] - 1}.")
