import re
from zipfile import ZipFile

import numpy as np
import pytest
import torch
from torch_geometric.data import Batch, Data
from torch_geometric.datasets import TUDataset

from gnnx.core.data import Dataset, Frameworks
from gnnx.core.errors import InputError
from gnnx.datasets import from_pyg, load_dataset, to_pyg


def path_graph(**fields):
    edges = torch.tensor([[0, 1, 1, 2], [1, 0, 2, 1]])
    return Data(**{"edge_index": edges, "y": torch.tensor([1]), "num_nodes": 3, **fields})


@pytest.mark.parametrize(
    ("x", "labels", "attributes"),
    [
        (torch.tensor([7, 5, 7]), [[7], [5], [7]], None),
        (torch.tensor([[7, 1], [5, 0], [7, 0]]), [[7, 1], [5, 0], [7, 0]], None),
        (torch.eye(4)[[3, 0, 1]], [[3], [0], [1]], None),
        (torch.tensor([[0.5], [1], [2]], dtype=torch.bfloat16), None, [[0.5], [1], [2]]),
        (None, None, None),
    ],
)
def test_x_becomes_labels_or_attributes(x, labels, attributes):
    graphs = from_pyg([path_graph(x=x)]).data
    got = [None if a is None else a.tolist() for a in (graphs.node_labels, graphs.node_attributes)]
    assert got == [labels, attributes]


def test_directed_edges_and_unused_fields_are_noted():
    directed = path_graph(edge_index=torch.tensor([[0], [2]]), pos=torch.zeros(3, 2), y=-4)
    dataset = from_pyg([Data(num_nodes=1, y=torch.tensor(9.0)), directed], name="mine")
    assert dataset.data.edge_offsets.tolist() == [0, 0, 1, 1, 2]
    assert dataset.data.neighbours.tolist() == [3, 1]
    assert (dataset.name, dataset.data.classes) == ("mine", ("-4", "9"))
    assert "taken as undirected (1)" in dataset.notes[0]
    assert dataset.notes[1] == "These fields go unused: pos."


def test_a_batch_is_its_graphs():
    graphs = [path_graph(), path_graph(y=torch.tensor([0]))]
    assert from_pyg(Batch.from_data_list(graphs)).data.digest == from_pyg(graphs).data.digest


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        (path_graph(y=None), "has no class label"),
        (path_graph(y=torch.tensor([0.5])), "regression"),
        (path_graph(y=torch.tensor([0, 1, 0])), "expected one class label"),
        (path_graph(edge_index=torch.tensor([[0], [3]])), "names node 3"),
        (path_graph(edge_index=torch.zeros(3, 2, dtype=torch.long)), "[2, edges]"),
        (path_graph(edge_index=None, adj_t=torch.eye(3)), "Give its edge_index"),
        (path_graph(x=torch.ones(3, 2)), "x has 2 columns, but graph 0's has 0"),
        (path_graph(x=torch.ones(2, 2)), "expected x of shape [3, columns]"),
        (path_graph(x=torch.full((3, 1), torch.nan)), "not finite"),
        ("MUTAG", "is a str, not a Data"),
    ],
)
def test_a_faulty_graph_is_refused_by_position(graph, message):
    with pytest.raises(InputError, match=f"Graph 1 of pyg.*{re.escape(message)}"):
        from_pyg([path_graph(), graph])


def test_a_round_trip_keeps_empty_graphs_loops_and_attributes(write_tu):
    parts = {"A": "1,1\n1,2\n", "graph_indicator": "1\n1\n3\n", "node_attributes": ".5\n1\n2\n"}
    dataset = load_dataset(write_tu(**parts))
    assert from_pyg(to_pyg(dataset)).data.digest == dataset.data.digest


def test_frameworks_keep_their_direction_and_labels():
    accepted = {"DS-PR": np.array([1, 0, 1], np.int8)}
    attacks = np.array([[1, 0]], np.int32)
    offsets = np.array([0, 1, 3]), np.array([0, 0, 1])
    frameworks = Frameworks(*offsets, attacks, accepted, ("a", "b"), ("", ""))
    lone, pair = to_pyg(Dataset("two", frameworks))
    assert (lone.num_nodes, lone.num_edges) == (1, 0)
    assert (pair.edge_index.tolist(), pair.ds_pr.tolist()) == ([[1], [0]], [0, 1])


@pytest.mark.parametrize("name", ["MUTAG", "ENZYMES"])
def test_real_sets_equal_pygs_own_reading(shared_data, tmp_path, monkeypatch, name):
    archive = shared_data / "tu" / f"{name}.zip"
    ZipFile(archive).extractall(tmp_path / name)
    (tmp_path / name / name).rename(tmp_path / name / "raw")
    monkeypatch.setattr(TUDataset, "download", lambda self: None)
    dataset = load_dataset(archive)
    theirs = TUDataset(tmp_path, name, use_node_attr=True)
    for ours, graph in zip(to_pyg(dataset), theirs, strict=True):
        assert all(torch.equal(ours[key], graph[key]) for key in ("x", "edge_index", "y"))
    back = from_pyg(TUDataset(tmp_path, name))
    labels = dataset.data.node_labels
    assert back.name == name
    assert np.array_equal(back.data.neighbours, dataset.data.neighbours)
    assert np.array_equal(back.data.node_labels, labels - labels.min())
