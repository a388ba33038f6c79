"""PyTorch Geometric's `Data` objects in and out. PyG is imported only on use."""

from collections.abc import Iterable
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from gnnx.core.arrays import Floats, Ints, offsets_of
from gnnx.core.data import Dataset, Frameworks, Graphs
from gnnx.core.errors import InputError
from gnnx.datasets.packing import dataset_of, pack_classes, pack_edges

if TYPE_CHECKING:
    from torch_geometric.data import Data

_USED = {"x", "y", "edge_index", "num_nodes"}


def from_pyg(data: "Iterable[Data]", name: str | None = None) -> Dataset:
    """Pack a list of `Data`, or a PyG dataset, for graph classification.

    `x` becomes node labels if it is of an integer type or one-hot, and else node attributes.
    """
    from torch_geometric.data import Data

    if isinstance(data, Data):
        if not hasattr(data, "to_data_list"):
            raise InputError("Expected a list of Data or a PyG dataset, got a single Data.")
        data = data.to_data_list()
    name = name or str(getattr(data, "name", "pyg"))
    sizes, edges, classes, features = [], [], [], []
    keys: set[str] = set()
    for position, graph in enumerate(data):
        where = f"Graph {position} of {name}"
        if not isinstance(graph, Data):
            raise InputError(f"{where} is a {type(graph).__name__}, not a Data.")
        sizes.append(graph.num_nodes or 0)
        edges.append(_edges(graph, sizes[-1], where))
        classes.append(_class(graph, where))
        features.append(_features(graph, sizes[-1], where))
        for key, rows in (("x", features), ("y", classes)):
            first, last = (0 if row is None else row.shape[1] for row in (rows[0], rows[-1]))
            if first != last:
                raise InputError(f"{where}: {key} has {last} columns, but graph 0's has {first}.")
        keys.update(graph.keys())
    if not sum(sizes):
        raise InputError(f"{name} has no nodes.")

    node_offsets = offsets_of(np.array(sizes))
    joined = np.concatenate(
        [ends + start for ends, start in zip(edges, node_offsets, strict=False)]
    )
    edge_offsets, neighbours, notes = pack_edges([joined], sum(sizes))
    targets, class_names, class_notes = pack_classes(np.concatenate(classes))
    columns = _labels_or_attributes([x for x in features if x is not None])
    if unused := sorted(keys - _USED):
        notes.append(f"These fields go unused: {', '.join(unused)}.")
    graphs = Graphs(node_offsets, edge_offsets, neighbours, targets, class_names, *columns)
    return dataset_of(name, graphs, notes + class_notes)


def to_pyg(dataset: Dataset) -> "list[Data]":
    """Unpack a dataset.

    A graph's `x` is its node attributes and then its one-hot node labels, or absent if it has
    neither; `y` is the position of its class. A framework's `edge_index` holds its attacks, and
    its labels go by their task: `ds_pr`, `dc_st` and so on.
    """
    import torch

    from gnnx.core.pyg import Data

    data = dataset.data
    unpacked = _unpack_graphs(data) if isinstance(data, Graphs) else _unpack_frameworks(data)
    return [
        Data(num_nodes=size, **{key: torch.tensor(array) for key, array in fields.items()})
        for size, fields in unpacked
    ]


def _array(tensor: Any) -> NDArray[Any]:
    import torch

    tensor = torch.as_tensor(tensor).detach().cpu().to_dense()
    array: NDArray[Any] = (tensor.float() if tensor.is_floating_point() else tensor.long()).numpy()
    return array


def _edges(graph: "Data", size: int, where: str) -> Ints:
    if graph.edge_index is None:
        if "adj_t" in graph or "adj" in graph:
            raise InputError(f"{where} has an adjacency matrix. Give its edge_index instead.")
        return np.empty((0, 2), np.int64)
    index = _array(graph.edge_index)
    if not index.size:
        return np.empty((0, 2), np.int64)
    if index.ndim != 2 or len(index) != 2 or index.dtype != np.int64:
        got = f"{index.dtype} {list(index.shape)}"
        raise InputError(f"{where}: expected an edge_index of integers [2, edges], got {got}.")
    if len(outside := index[(index < 0) | (index >= size)]):
        raise InputError(f"{where} has {size} nodes, but its edge_index names node {outside[0]}.")
    return index.T


def _class(graph: "Data", where: str) -> Ints:
    if graph.y is None:
        raise InputError(f"{where} has no class label y.")
    label = _array(graph.y)
    if not label.size or (label.ndim and len(label) != 1):
        raise InputError(f"{where}: expected one class label y, got shape {list(label.shape)}.")
    if not np.isfinite(label).all() or (label != np.rint(label)).any():
        raise InputError(
            f"{where}: y is {label.squeeze()}, which is not a class label; gnnx does not do "
            "regression."
        )
    return label.reshape(1, -1).astype(np.int64)


def _features(graph: "Data", size: int, where: str) -> NDArray[Any] | None:
    if graph.x is None:
        return None
    x = _array(graph.x)
    if x.ndim not in (1, 2) or len(x) != size:
        raise InputError(f"{where}: expected x of shape [{size}, columns], got {list(x.shape)}.")
    if not np.isfinite(x).all():
        raise InputError(f"{where}: x holds a value that is not finite.")
    return x[:, None] if x.ndim == 1 else x if x.shape[1] else None


def _labels_or_attributes(features: list[NDArray[Any]]) -> tuple[Ints | None, Floats | None, int]:
    """Also the width of one-hot rows."""
    if not features:
        return None, None, 0
    x = np.concatenate(features)
    if x.shape[1] > 1 and is_one_hot(x):
        return x.argmax(axis=1)[:, None], None, x.shape[1]
    return (x, None, 0) if x.dtype == np.int64 else (None, x.astype(np.float32), 0)


def is_one_hot(x: NDArray[Any]) -> bool:
    return bool(((x == 0) | (x == 1)).all() and (x.sum(axis=1) == 1).all())


def _unpack_graphs(graphs: Graphs) -> Iterable[tuple[int, dict[str, NDArray[Any]]]]:
    degrees = np.diff(graphs.edge_offsets)
    index = np.stack([np.repeat(np.arange(len(degrees)), degrees), graphs.neighbours])
    columns = [] if graphs.node_attributes is None else [graphs.node_attributes]
    for labels in () if graphs.node_labels is None else graphs.node_labels.T:
        columns.append((labels[:, None] == np.unique(labels)).astype(np.float32))
    x = np.hstack(columns) if columns else None
    for target, (start, stop) in zip(graphs.targets, pairwise(graphs.node_offsets), strict=True):
        entries = slice(graphs.edge_offsets[start], graphs.edge_offsets[stop])
        fields = {"edge_index": index[:, entries] - start, "y": np.array([target], np.int64)}
        yield int(stop - start), fields if x is None else {**fields, "x": x[start:stop]}


def _unpack_frameworks(frameworks: Frameworks) -> Iterable[tuple[int, dict[str, NDArray[Any]]]]:
    bounds = zip(
        pairwise(frameworks.argument_offsets), pairwise(frameworks.attack_offsets), strict=True
    )
    for (start, stop), (first, last) in bounds:
        fields = {"edge_index": frameworks.attacks[first:last].T.astype(np.int64, order="C")}
        for task, accepted in frameworks.accepted.items():
            fields[task.lower().replace("-", "_")] = accepted[start:stop].astype(np.int64)
        yield int(stop - start), fields
