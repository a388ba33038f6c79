"""Edge lists and labels, from whatever source, into a `Dataset` of packed graphs."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gnnx.core.arrays import Ints, offsets_of
from gnnx.core.data import Dataset, Graphs

SOCIAL_DEFAULTS = {"features": "constant", "hidden": 64, "lr": 0.0025, "readout": "mean"}
_LOW = 2**32 - 1


def pack_edges(blocks: Iterable[Ints], n_nodes: int) -> tuple[Ints, Ints, list[str]]:
    """Make blocks of `[edges, 2]` undirected and free of repeats.

    Returns `Graphs.edge_offsets`, `Graphs.neighbours` and notes on what that changed.
    """
    listed = 0
    parts = [np.empty(0, np.int64)]
    for block in blocks:
        listed += len(block)
        parts.append(_distinct(block[:, 0].astype(np.int64) << 32 | block[:, 1]))
    keys = _distinct(np.concatenate(parts))
    del parts
    notes = []
    if not listed:
        notes.append("No graph has an edge.")
    if repeats := listed - len(keys):
        notes.append(f"Repeated edges count once ({repeats:,} of {listed:,} listed).")
    reverse = keys << 32 | keys >> 32
    reverse.sort()
    if not np.array_equal(keys, reverse):
        keys = _distinct(np.concatenate([keys, reverse]))
        one_way = len(keys) - len(reverse)
        notes.append(f"Edges listed in one direction only are taken as undirected ({one_way:,}).")
    degrees = np.bincount(keys >> 32, minlength=n_nodes)
    return offsets_of(degrees), (keys & _LOW).astype(np.int32), notes


def _distinct(keys: NDArray[np.int64]) -> NDArray[np.int64]:
    # np.unique hashes, which is many times slower than a vectorised sort at this size.
    keys.sort()
    first = np.ones(len(keys), bool)
    np.not_equal(keys[1:], keys[:-1], out=first[1:])
    return keys[first]


def pack_classes(labels: Ints) -> tuple[Ints, tuple[str, ...], list[str]]:
    """Turn `[graphs, columns]` labels into `Graphs.targets`, `Graphs.classes` and notes."""
    if labels.shape[1] == 1:
        values, targets = np.unique(labels[:, 0], return_inverse=True)
        return targets, tuple(map(str, values)), []
    rows, targets = np.unique(labels, axis=0, return_inverse=True)
    note = f"Graph labels have {labels.shape[1]} columns: each combination is a class."
    return targets.ravel(), tuple(",".join(map(str, row)) for row in rows), [note]


def dataset_of(name: str, graphs: Graphs, notes: Iterable[str]) -> Dataset:
    """Give the graphs the CPAN paper's settings for their kind."""
    notes = list(notes)
    defaults: dict[str, Any]
    if graphs.node_labels is not None:
        defaults = {"features": "labels"}
        if graphs.node_attributes is not None:
            notes.append(
                "Node attributes go unused unless features is attributes, both or standardised."
            )
    elif graphs.node_attributes is not None:
        defaults = {"features": "attributes"}
    else:
        defaults = dict(SOCIAL_DEFAULTS)
    if empty := np.count_nonzero(np.diff(graphs.node_offsets) == 0):
        notes.append(f"Graphs without nodes are kept ({empty:,} of {len(graphs):,}).")
    return Dataset(name, graphs, defaults=defaults, notes=tuple(notes))
