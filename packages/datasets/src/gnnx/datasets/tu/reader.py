"""The TU reader: checks a set's files against each other and packs them."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gnnx.core.arrays import Ints, offsets_of
from gnnx.core.data import UNKNOWN, Dataset, Graphs
from gnnx.core.errors import InputError
from gnnx.datasets.packing import dataset_of, pack_classes, pack_edges
from gnnx.datasets.tu.files import Member, SetFiles, open_set
from gnnx.datasets.tu.tables import read_blocks

MAX_GRAPHS = 10_000_000
MAX_NODES = 200_000_000

_REGRESSION = "gnnx classifies graphs, and does not do regression"
_UNUSED = {
    "edge_labels": "Edge labels",
    "edge_attributes": "Edge attributes",
    "graph_attributes": "Graph attributes",
}


def read_tu(path: Path, *, need_classes: bool = True) -> Dataset:
    """Read a folder or zip in the TU format, or raise `InputError` with the file and line.

    need_classes: If false, a set without graph labels has no classes, and `UNKNOWN` targets.
    """
    with open_set(path) as files:
        _require_parts(path, files, need_classes)
        parts = files.parts
        if member := parts.get("graph_labels"):
            targets, classes, class_notes = pack_classes(_read_graph_labels(member))
            excess = f"has no label; {member.path.name} has {len(targets):,}"
            graph_of = _read_indicator(parts["graph_indicator"], len(targets), excess)
        else:
            excess = f"is past the limit of {MAX_GRAPHS:,} graphs"
            graph_of = _read_indicator(parts["graph_indicator"], MAX_GRAPHS, excess)
            targets, classes, class_notes = np.full(graph_of.max() + 1, UNKNOWN), (), []
        # Nodes are packed graph by graph, however the indicator orders them.
        order = np.argsort(graph_of, kind="stable") if (np.diff(graph_of) < 0).any() else None
        edges = _read_edges(parts["a"], graph_of, order)
        edge_offsets, neighbours, notes = pack_edges(edges, len(graph_of))
        graphs = Graphs(
            offsets_of(np.bincount(graph_of, minlength=len(targets))),
            edge_offsets,
            neighbours,
            targets,
            classes,
            _read_per_node(parts.get("node_labels"), len(graph_of), order, whole=True),
            _read_per_node(parts.get("node_attributes"), len(graph_of), order, whole=False),
        )
    notes += class_notes
    if (last := int(graph_of.max()) + 1) < len(targets):
        notes.append(
            f"There are {len(targets):,} graph labels, but no node lies past graph {last:,}. "
            "The rest are taken as graphs without nodes."
        )
    notes += [f"{what} go unused." for part, what in _UNUSED.items() if part in parts]
    return dataset_of(files.name, graphs, notes)


def _require_parts(path: Path, files: SetFiles, need_classes: bool) -> None:
    for part in ("A", "graph_indicator", *(["graph_labels"] if need_classes else [])):
        if part.lower() not in files.parts:
            only_targets = part == "graph_labels" and "graph_attributes" in files.parts
            why = f" It has continuous targets only: {_REGRESSION}." if only_targets else ""
            raise InputError(f"{path} lacks {files.name}_{part}.txt.{why}")


def _read_graph_labels(member: Member) -> Ints:
    rows = []
    for block in read_blocks(member, fraction=f"{{}} is not a class label; {_REGRESSION}"):
        rows.append(block.values)
        _check_count(member, rows, MAX_GRAPHS, "graphs")
    return _joined(member, rows)


def _read_indicator(member: Member, n_graphs: int, excess: str) -> Ints:
    """Each node's graph, counted from zero. excess: What is wrong with a graph past the last."""
    rows = []
    for block in read_blocks(member, columns=1):
        block.refuse(block.values < 1, "there is no graph {}; graphs are numbered from 1")
        if (beyond := block.values[:, 0] > n_graphs).any():
            row = int(beyond.argmax())
            raise block.error(row, f"graph {block.values[row, 0]} {excess}")
        rows.append(block.values[:, 0].astype(np.int32) - 1)
        _check_count(member, rows, MAX_NODES, "nodes")
    return _joined(member, rows)


def _read_edges(member: Member, graph_of: Ints, order: Ints | None) -> Iterator[Ints]:
    position = None if order is None else np.argsort(order)
    for block in read_blocks(member, columns=2):
        block.refuse(block.values < 1, "there is no node {}; nodes are numbered from 1")
        block.refuse(
            block.values > len(graph_of),
            f"there is no node {{}}; the graph indicator lists {len(graph_of):,}",
        )
        ends = block.values - 1
        first, second = graph_of.take(ends[:, 0]), graph_of.take(ends[:, 1])
        if (across := first != second).any():
            row = int(across.argmax())
            raise block.error(
                row,
                f"the edge joins node {ends[row, 0] + 1} of graph {first[row] + 1} "
                f"to node {ends[row, 1] + 1} of graph {second[row] + 1}",
            )
        yield ends if position is None else position[ends]


def _read_per_node(
    member: Member | None, n_nodes: int, order: Ints | None, *, whole: bool
) -> NDArray[Any] | None:
    if member is None:
        return None
    fraction = "{} is not a label; continuous values belong in the node attributes"
    rows, count = [], 0
    for block in read_blocks(member, fraction=fraction if whole else None):
        if count + len(block.values) > n_nodes:
            problem = f"there are more rows than the graph indicator's {n_nodes:,} nodes"
            raise block.error(n_nodes - count, problem)
        block.refuse(np.abs(block.values) > np.finfo(np.float32).max, "{} is too large")
        rows.append(block.values if whole else block.values.astype(np.float32))
        count += len(block.values)
    if count < n_nodes:
        raise InputError(
            f"{member.title} ends after {count:,} rows, but the graph indicator lists "
            f"{n_nodes:,} nodes."
        )
    values = np.concatenate(rows)
    return values if order is None else values[order]


def _check_count(member: Member, rows: list[NDArray[Any]], limit: int, what: str) -> None:
    if sum(map(len, rows)) > limit:
        raise InputError(f"{member.title} lists more than the limit of {limit:,} {what}.")


def _joined(member: Member, rows: list[NDArray[Any]]) -> NDArray[Any]:
    if not rows:
        raise InputError(f"{member.title} is empty.")
    return np.concatenate(rows)
