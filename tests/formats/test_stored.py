"""What an earlier gnnx stored opens whole, and what a later one stored is refused by name."""

import json
import re
import shutil
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

from gnnx.core.errors import InputError
from gnnx.datasets import load_dataset
from gnnx.datasets.frameworks import store
from gnnx.experiments import predict, report, train, tune
from gnnx.experiments.settings import read_settings

pytestmark = pytest.mark.usefixtures("stored")


def read(path):
    return json.loads(Path(path).read_text())


def resume(folder):
    return train(f"{folder}/run.yaml", out=folder, resume=True, progress=False)


@pytest.mark.parametrize(("kind", "data"), [("graphs", "paths"), ("frameworks", "debates")])
def test_a_model_answers_as_it_did(kind, data):
    before = pl.read_parquet(f"predict-{kind}/predictions.parquet")
    now = predict(f"train-{kind}", data).table
    assert_frame_equal(now.select(before.columns), before, abs_tol=1e-4)


def test_labels_files_and_the_cache_hold_the_data_that_was_trained_on():
    digest = read("train-frameworks/run.json")["identity"]["dataset_hash"]
    assert load_dataset("debates", solve=False).data.digest == digest
    assert store.recall("debates").digest == digest


@pytest.mark.parametrize("folder", ["train-graphs", "train-frameworks"])
def test_a_finished_training_resumes_to_its_own_result(folder):
    before = pl.read_parquet(f"{folder}/epochs.parquet")
    assert_frame_equal(resume(folder).epochs.select(before.columns), before)


def test_an_interrupted_training_goes_on_from_its_checkpoint():
    whole = train("train-interrupted/run.yaml", progress=False).epochs["train_loss"].to_list()
    losses = resume("train-interrupted").epochs["train_loss"].to_list()
    assert losses[:2] == [0.6639851927757263, 0.6632952988147736]
    assert losses == pytest.approx(whole, abs=1e-3)


def test_a_search_resumes_with_all_its_trials():
    before = read("tune/result.json")
    space = {
        **read_settings("tune/best.yaml").values,
        "aggregator": {"grid": ["sum", "f-additive"]},
        "lr": {"loguniform": [1e-3, 1e-1]},
    }
    records = {path: path.read_bytes() for path in Path("tune/trials").iterdir()}
    tune(space, out="tune", resume=True, progress=False)
    assert read("tune/result.json")["leaderboard"] == before["leaderboard"]
    assert {path: path.read_bytes() for path in records} == records


def test_a_report_has_the_figures_of_every_kind_of_run():
    report("train-graphs", "tune", "eval-argumentation", "eval-expressivity", out="r")
    for table, column, expected in [
        ("1-result", "test_score", [read("train-graphs/result.json")["test_accuracy"]]),
        ("2-leaderboard", "test_score", pl.read_csv("tune/leaderboard.csv")["test_score"]),
        ("3-results", "mcc", pl.read_csv("eval-argumentation/results.csv")["mcc"]),
        ("4-results", "confused", pl.read_csv("eval-expressivity/results.csv")["confused"]),
    ]:
        found = pl.read_parquet(f"r/tables/{table}.parquet")[column].to_list()
        assert found[: len(expected)] == list(expected)


@pytest.mark.parametrize(
    ("files", "command"),
    [
        ("train-graphs/*/model.json", "predict train-graphs paths"),
        ("train-frameworks/*/model.json", "predict train-frameworks debates"),
        ("train-graphs/run.json", "train train-graphs/run.yaml --out train-graphs --resume"),
        ("tune/run.json", "report tune"),
        ("eval-argumentation/result.json", "report eval-argumentation"),
        ("eval-expressivity/result.json", "report eval-expressivity"),
        ("data/debates/*/*.labels.json", "data info debates"),
    ],
)
def test_a_newer_document_is_refused_by_name_whatever_else_changed(gnnx, edit, files, command):
    edit(files, lambda document: (document.clear(), document.update(format_version=99)))
    done = gnnx(command)
    assert done.exit_code == 2
    assert re.search(r"format 99; this gnnx reads", done.stderr)


@pytest.mark.parametrize(
    ("path", "opened"),
    [
        ("cache/frameworks/debates.safetensors", lambda: store.recall("debates")),
        (
            "train-interrupted/repeat-0-fold-0/checkpoint.safetensors",
            lambda: resume("train-interrupted"),
        ),
    ],
)
def test_a_newer_file_of_arrays_is_refused_by_name(path, opened):
    with safe_open(shutil.copy(path, "before"), "numpy") as file:
        save_file(load_file("before"), path, {**file.metadata(), "format_version": "99"})
    with pytest.raises(InputError, match="format 99; this gnnx reads"):
        opened()


def test_no_fixture_names_a_machine():
    for path in Path(__file__).with_name("stored").rglob("*.*"):
        if path.is_file():
            assert not re.search(rb"/(tmp|home|root|work|Users)/", path.read_bytes()), path
