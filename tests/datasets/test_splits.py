import json
import re

import pytest

from gnnx.core.errors import InputError
from gnnx.datasets import read_splits


def fold(train=(0, 1, 2), validation=(3,), test=(5, 4)):
    return {"test": test, "model_selection": [{"train": train, "validation": validation}]}


def read(tmp_path, content, n_graphs=6):
    path = tmp_path / "splits.json"
    text = content if isinstance(content, str) else json.dumps(content)
    path.write_text(text, encoding="utf-8")
    return read_splits(path, n_graphs)


@pytest.mark.parametrize(
    "content",
    [
        [fold()],
        "\ufeff" + json.dumps([fold()], indent=2).replace("\n", "\r\n"),
        [{"Train": [0, 1, 2.0], "validation": [3], "TEST": [5, 4], "comment": "mine"}],
    ],
)
def test_positions_come_as_written(tmp_path, content):
    (split,) = read(tmp_path, content)
    parts = [part.tolist() for part in (split.train, split.validation, split.test)]
    assert parts == [[0, 1, 2], [3], [5, 4]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            [fold(), fold(test=[6])],
            "fold 2 of 2: test lists 6, but expected a graph's number, from 0",
        ),
        ([fold(train=[-1])], "train lists -1"),
        ([fold(train=[0.5])], "train lists 0.5"),
        ([fold(train=[True])], "train lists true"),
        ([fold(train=[10**30])], "train lists 1000"),
        ([fold(train=[float("nan")])], "train lists NaN"),
        ([fold(train=[0, 4])], "graph 4 is in both train and test"),
        ([fold(validation=[5])], "graph 5 is in both validation and test"),
        ([fold(validation=[0])], "graph 0 is in both train and validation"),
        ([fold(test=[4, 4])], "test lists graph 4 more than once"),
        ([fold(validation=[])], "validation is empty"),
        ([fold(test=4)], "test is not a list"),
        ([{"test": [1]}], "fold 1 of 1: expected {"),
        ([{**fold(), "model_selection": fold()["model_selection"] * 2}], "one inner split, got 2"),
        ([], "expected a list of folds"),
        ('[{"test": [1], "test": [2]}]', "the key 'test' is given twice"),
        ("[\n{,", "line 2, column 2: not valid JSON"),
        pytest.param("[" * 100_000, "nested too deeply", id="deep"),
    ],
)
def test_faulty_splits_are_refused(tmp_path, content, message):
    with pytest.raises(InputError, match=rf"splits\.json.*{re.escape(message)}"):
        read(tmp_path, content)


def test_the_folds_of_a_smaller_set_are_refused(tmp_path):
    folds = [fold([0], [1], [2, 3]), fold([2], [3], [0, 1])]
    assert len(read(tmp_path, folds, 4)) == 2
    with pytest.raises(InputError, match="a set of 4 graphs, but this set has 6"):
        read(tmp_path, folds, 6)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"absent\.json: No such file"):
        read_splits(tmp_path / "absent.json", 6)


def test_published_folds_test_every_graph_once(shared_data):
    splits = read_splits(shared_data / "tu/splits/CHEMICAL/PROTEINS_full_splits.json", 1113)
    assert len(splits) == 10
    assert sorted(graph for split in splits for graph in split.test) == list(range(1113))
