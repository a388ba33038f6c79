import json
import shutil
from itertools import pairwise

import numpy as np
import polars as pl
import pytest
import torch
from torch.nn import functional as F
from torch_geometric.data import Batch, Data
from typer.testing import CliRunner

from gnnx.argumentation import Framework
from gnnx.cli.app import app
from gnnx.core.agnn.inference import infer
from gnnx.core.agnn.run import FrameworkRun
from gnnx.core.agnn.saved import build_network, load_model, save_model
from gnnx.core.cpan import attention_weights
from gnnx.core.cpan.classifier import Blueprint, load_classifier
from gnnx.core.cpan.features import Encoding
from gnnx.core.cpan.stacked import Packed, Resident, unpack
from gnnx.core.errors import InputError
from gnnx.core.run import GraphRun
from gnnx.datasets import from_pyg, load_dataset, to_pyg
from gnnx.experiments import load_ensemble, predict, train

LABELS = (3, 5, 6)
PATH = torch.tensor([[0, 1, 1, 2], [1, 0, 2, 1]])


def write_paths(folder, labels, classes=None, **parts):
    """A path for each list of node labels."""
    starts = np.cumsum([1, *map(len, labels)])
    parts = {
        "A": [f"{i}, {i + 1}" for a, b in pairwise(starts) for i in range(a, b - 1)],
        "graph_indicator": [graph for graph, own in enumerate(labels, 1) for _ in own],
        "node_labels": [label for own in labels for label in own],
        "graph_labels": classes,
    } | parts
    folder.mkdir()
    for part, rows in parts.items():
        if rows is not None:
            (folder / f"S_{part}.txt").write_text("".join(f"{row}\n" for row in rows))
    return folder


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """Paths of label 3 are class -1, and those of 5 and 6 are class 7."""
    root = tmp_path_factory.mktemp("trained")
    labels = [[LABELS[i % 3]] * (2 + i % 4) for i in range(36)]
    data = write_paths(root / "data", labels, [7 if i % 3 else -1 for i in range(36)])
    settings = {"folds": 3, "epochs": 25, "layers": 2, "batch_size": 8, "dropout": 0}
    train(dataset=data, out=root / "model", progress=False, **settings)
    return root / "model", data


@pytest.fixture
def untrained(tmp_path):
    def save(encoding, classes=("a", "b"), name="model", **settings):
        run = GraphRun(dataset="", features=encoding.features, layers=2, hidden=8, **settings)
        blueprint = Blueprint(run, encoding, classes, ())
        torch.manual_seed(0)
        blueprint.save(tmp_path / name, blueprint.build().state_dict())
        return tmp_path / name

    return save


def gnnx(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def test_new_files_without_classes_get_the_users_own_labels(trained, tmp_path):
    result = predict(trained[0], write_paths(tmp_path / "new", [[6, 6, 6], [3, 3], [5, 5]]))
    assert (result.labels, result.classes, result.score) == ([7, -1, 7], [-1, 7], None)
    assert result.table["graph"].to_list() == [1, 2, 3]


def test_an_answer_does_not_depend_on_the_other_labels_in_the_file(trained, tmp_path):
    alone = predict(trained[0], write_paths(tmp_path / "alone", [[6, 6]]))
    among = predict(trained[0], write_paths(tmp_path / "among", [[1, 3], [6, 6], [9, 5]]))
    np.testing.assert_allclose(alone.probabilities[0], among.probabilities[1], rtol=1e-4)


def test_the_ensemble_is_the_mean_of_its_models(trained):
    model, data = trained
    singles = [predict(folder, data).probabilities for folder in model.glob("repeat-*")]
    whole = predict(load_ensemble(model), data)
    assert len(singles) == len(whole.models) == 3
    np.testing.assert_allclose(whole.probabilities, np.mean(singles, 0), atol=1e-6)
    assert whole.score == (1, 2 / 3)
    assert any("no test accuracy" in note for note in whole.notes)


def test_unseen_labels_are_counted_and_all_mean_the_same(trained, tmp_path):
    result = predict(trained[0], write_paths(tmp_path / "new", [[4, 3, 4], [3], [99, 3, 4]]))
    assert result.unseen_labels == [(1, 4, 3), (1, 99, 1)]
    assert result.table["unseen_nodes"].to_list() == [2, 0, 2]
    np.testing.assert_allclose(result.probabilities[0], result.probabilities[2], rtol=1e-4)
    assert any("4 node(s) in 2 graph(s)" in note for note in result.notes)


def test_classes_that_the_model_does_not_know_give_no_accuracy(trained, tmp_path):
    result = predict(trained[0], write_paths(tmp_path / "new", [[3, 3], [5, 5]], [0, 7]))
    assert result.score is None
    assert result.table["true_label"].to_list() == [0, 7]


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"node_labels": ["3, 1", "3, 1"]}, "labels in 1 column.*have 2"),
        ({"node_labels": None}, "labels in 1 column.*have none"),
        ({"node_attributes": ["0.5", "1"]}, "attributes in 2 column.*have 1"),
        ({"graph_indicator": [1, 10**9]}, "line 2.*limit"),
    ],
)
def test_other_columns_than_in_training_are_refused(untrained, tmp_path, parts, message):
    model = untrained(Encoding("both", (LABELS,), 2))
    with pytest.raises(InputError, match=message):
        predict(model, write_paths(tmp_path / "new", [[3, 3]], **parts))


@pytest.mark.parametrize(
    "x",
    [
        torch.tensor([6, 5, 6]),
        torch.tensor([[6.0], [5.0], [6.0]]),
        F.one_hot(torch.tensor([2, 1, 2]), 3),  # a column for each training label
        F.one_hot(torch.tensor([3, 2, 3]), 4).float(),  # from the least to the greatest
        torch.tensor([[2.5, 0, 0, 1], [0, 0, 1, 0], [1, 0, 0, 1]]),  # after an attribute
    ],
)
def test_pyg_labels_are_read_against_the_training_vocabulary(untrained, tmp_path, x):
    model, graph = untrained(Encoding("labels", (LABELS,))), Data(x=x, edge_index=PATH)
    expected = predict(model, write_paths(tmp_path / "new", [[6, 5, 6]])).probabilities
    for given in (graph, [graph], Batch.from_data_list([graph])):
        result = predict(model, given)
        np.testing.assert_allclose(result.probabilities, expected, rtol=1e-5)
        assert not result.unseen_labels
    assert graph.y is None


@pytest.mark.parametrize("width", [2, 5, 7])
def test_a_one_hot_width_that_fits_no_layout_is_refused(untrained, width):
    graph = Data(x=F.one_hot(torch.tensor([1, 1, 1]), width).float(), edge_index=PATH)
    with pytest.raises(InputError, match="does not say which label"):
        predict(untrained(Encoding("labels", (LABELS,))), graph)


def one_hot(columns, width, y=0):
    return Data(x=F.one_hot(torch.tensor(columns), width).float(), edge_index=PATH, y=y)


def test_a_dataset_from_one_hot_rows_is_read_against_the_vocabulary_too(untrained, tmp_path):
    model = untrained(Encoding("labels", (LABELS,)))
    expected = predict(model, write_paths(tmp_path / "new", [[6, 5, 6]])).probabilities
    assert predict(model, from_pyg([one_hot([2, 1, 2], 3)])).probabilities == pytest.approx(
        expected
    )


def test_a_model_from_one_hot_rows_keeps_their_columns_though_some_were_never_hot(tmp_path):
    dataset = from_pyg([one_hot([(1, 6)[i % 2]] * 3, 10, i % 2) for i in range(20)])
    train(dataset=dataset, out=tmp_path / "m", epochs=1, max_folds=1, layers=1, progress=False)
    assert predict(tmp_path / "m", one_hot([6, 0, 1], 10)).unseen_labels == [(1, 0, 1)]
    assert predict(tmp_path / "m", dataset).unseen_labels == []
    with pytest.raises(InputError, match="10 one-hot columns"):
        predict(tmp_path / "m", one_hot([0, 1, 1], 2))
    with pytest.raises(InputError, match="start at 2"):
        predict(tmp_path / "m", write_paths(tmp_path / "new", [[2, 7]]))


def test_pyg_attributes_stay_attributes_when_they_look_one_hot(untrained, tmp_path):
    model = untrained(Encoding("attributes", attributes=2))
    files = write_paths(tmp_path / "new", [[0, 0, 0]], node_attributes=["1,0", "0,1", "1,0"])
    graph = Data(x=torch.tensor([[1.0, 0], [0, 1], [1, 0]]), edge_index=PATH)
    assert predict(model, graph).probabilities == pytest.approx(predict(model, files).probabilities)
    with pytest.raises(InputError, match=r"2 column.*with 3 column"):
        predict(model, Data(x=torch.rand(3, 3), edge_index=PATH))


def test_what_to_pyg_gives_is_read_as_its_files_are(untrained, tmp_path):
    parts = {"node_labels": ["3,1", "5,2", "6,1"], "node_attributes": [0.5, 2, -1]}
    files = write_paths(tmp_path / "new", [[0, 0], [0]], [1, 2], **parts)
    model = untrained(Encoding("both", (LABELS, (1, 2)), 1))
    from_data = predict(model, to_pyg(load_dataset(files))).probabilities
    np.testing.assert_allclose(from_data, predict(model, files).probabilities, rtol=1e-5)


def test_embeddings_are_those_of_the_plain_network(trained):
    folder, graphs = trained[0] / "repeat-0-fold-1", load_dataset(trained[1]).data
    classifier, everything = load_classifier(folder), np.arange(len(graphs))[None]
    resident = Resident(graphs, classifier.blueprint.encoding, "cpu")
    packed = Packed(*(part[0] for part in resident.pack(everything, torch.tensor(everything))))
    expected = classifier.model.eval().embed(unpack(packed, len(graphs))).detach()

    table = predict(*trained, embeddings=True).embeddings.filter(model=folder.name)

    np.testing.assert_allclose(table.drop("model", "graph"), expected, rtol=1e-3, atol=1e-3)


def test_attention_weights_are_equation_16_on_the_users_edges(untrained, tmp_path, monkeypatch):
    monkeypatch.setattr(attention_weights, "_EDGES_AT_ONCE", 4)
    model = untrained(Encoding("labels", (LABELS,)))
    files = write_paths(tmp_path / "new", [[3, 3], [], [3, 5, 6], [5], []], [1] * 5)
    table = predict(model, files, attention=True).attention
    gat = load_classifier(model).model.layers[0].aggregator.attention
    expected = F.leaky_relu(gat.centre[1] + gat.message, 0.2).softmax(0).tolist()
    middle = table.filter(graph=3, node=2).sort("neighbour")
    assert middle["neighbour"].to_list() == [1, 2, 3]
    assert middle["layer_1"].to_list() == pytest.approx(expected)
    totals = table.group_by("graph", "node").agg(pl.col("layer_2").sum())
    assert totals["layer_2"].to_list() == pytest.approx([1] * 6)


def test_each_head_has_a_column_and_a_sum_has_none(untrained):
    graph, encoding = Data(edge_index=PATH, num_nodes=3), Encoding("degree")
    table = predict(untrained(encoding, aggregator="attention"), graph, attention=True).attention
    assert table.columns[4:] == ["layer_1_head_1", *(f"layer_2_head_{h}" for h in (1, 2, 3, 4))]
    with pytest.raises(InputError, match="sum has no attention weights"):
        predict(untrained(encoding, name="sum", aggregator="sum"), graph, attention=True)


def test_models_that_were_not_trained_alike_make_no_ensemble(untrained, tmp_path):
    untrained(Encoding("constant"), ("a", "b"), "one")
    untrained(Encoding("constant"), ("b", "c"), "other")
    with pytest.raises(InputError, match="not trained alike"):
        load_ensemble(tmp_path)


def test_an_unfinished_training_says_so(trained, tmp_path):
    shutil.copytree(trained[0], tmp_path / "cut", ignore=shutil.ignore_patterns("result.json"))
    assert "unfinished" in predict(tmp_path / "cut", trained[1]).notes[0]


def test_the_command_prints_json_and_writes_tables_but_never_over_others(trained, tmp_path):
    arguments = "predict", *trained, "--embeddings", "--attention", "--out", tmp_path / "o"
    first = json.loads(gnnx(*arguments, "--json").stdout)["predictions"][0]
    assert (first["graph"], first["label"]) == (1, "-1")
    assert first["probabilities"]["-1"] == first["probability"] > 0.5
    assert pl.read_csv(tmp_path / "o/predictions.csv")["label"][0] == -1
    assert len(pl.read_csv(tmp_path / "o/embeddings.csv")) == 3 * 36
    assert gnnx(*arguments).exit_code == 2
    assert "12 as -1, 24 as 7, by 3 models" in gnnx("predict", *trained).stdout


def test_a_search_is_sent_on_to_train(trained, tmp_path):
    (tmp_path / "best.yaml").touch()
    done = gnnx("predict", tmp_path, trained[1])
    assert (done.exit_code, "gnnx train" in done.stderr) == (2, True)


def test_frameworks_are_answered_by_name_and_marked_as_predicted(trained, tmp_path):
    run = FrameworkRun(dataset="", aggregator="sum", hidden=16, steps=3)
    save_model(tmp_path / "net", run, (), build_network(run, ()).state_dict())
    (file := tmp_path / "f.apx").write_text("arg(x).\narg(y).\natt(x,y).\n")
    frameworks = load_dataset(file, solve=False).data
    logits = infer(load_model(tmp_path / "net").network, frameworks, 3)

    document = json.loads(gnnx("predict", tmp_path / "net", file, "--json").stdout)

    rows = pl.DataFrame(document["predictions"])
    assert (document["proven"], rows["argument"].to_list()) == (False, ["x", "y"])
    assert rows["probability"].to_list() == pytest.approx(1 / (1 + np.exp(-logits)))
    assert rows["predicted_accepted"].to_list() == (logits > 0).tolist()
    direct = predict(tmp_path / "net", Framework.of(["x", "y"], [(0, 1)])).table
    assert direct["probability"].equals(rows["probability"])
    assert "may be wrong" in gnnx("predict", tmp_path / "net", file).stdout
    assert "holds frameworks" in gnnx("predict", trained[0], file).stderr
    assert "holds graphs" in gnnx("predict", tmp_path / "net", trained[1]).stderr
