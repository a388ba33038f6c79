"""What an earlier gnnx stored opens whole, and what a later one stored is refused by name."""

import json
import re
import shutil
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

from gnnx.core.errors import InputError
from gnnx.datasets import load_dataset
from gnnx.datasets.frameworks import store
from gnnx.experiments import predict, report, train, tu, tune
from gnnx.experiments.settings import read_settings

pytestmark = pytest.mark.usefixtures("stored")

SOLVE = "solve -f f.af -p DS-PR --mode neural --model train-solver"


@pytest.fixture
def untracked(monkeypatch):
    silent = SimpleNamespace(uri="none", ui="none", error=None, log=lambda *_: None)
    for module in "tuning", "tu.suite":
        monkeypatch.setattr(f"gnnx.experiments.{module}.tracking", lambda: nullcontext(silent))


def read(path):
    return json.loads(Path(path).read_text())


def rewrite(path, change):
    with safe_open(shutil.copy(path, "before"), "numpy") as file:
        save_file(load_file("before"), path, file.metadata() | change(file.metadata()))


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


@pytest.mark.parametrize("folder", ["train-graphs", "train-frameworks", "train-solver"])
def test_a_finished_training_resumes_to_its_own_result(folder):
    before = pl.read_parquet(f"{folder}/epochs.parquet")
    assert_frame_equal(resume(folder).epochs.select(before.columns), before)


@pytest.mark.parametrize("folder", ["train-interrupted", "train-graphs-interrupted"])
def test_an_interrupted_training_goes_on_from_its_checkpoint(folder):
    # A mark in the first row tells a resumed training from one that started again.
    [path] = Path(folder).rglob("checkpoint.safetensors")
    rewrite(path, lambda about: {"rows": re.sub(r"\d\.\d+", "9.0", about["rows"], count=1)})
    whole = train(f"{folder}/run.yaml", progress=False).epochs["train_loss"].to_list()
    assert resume(folder).epochs["train_loss"].to_list() == pytest.approx([9, *whole[1:]], abs=1e-2)


def test_a_tu_suite_resumes_without_training(untracked):
    before = read("eval-tu/result.json")
    before["request"]["settings"]["readout"] = "sum"
    tu.evaluate(**before["request"], out="eval-tu", resume=True, progress=False)
    assert read("eval-tu/result.json")["results"] == before["results"]
    assert len(list(Path("eval-tu/datasets/paths/trials").glob("*.json"))) == 2


def test_the_solver_runs_a_network_that_was_trained_for_it(gnnx):
    Path("f.af").write_text("p af 3\n1 2\n2 1\n2 3\n")
    done = gnnx(f"{SOLVE} --json")
    assert done.exit_code == 0
    found = [each["probability"] for each in json.loads(done.stdout)["arguments"].values()]
    assert found == pytest.approx([0.4933, 0.4933, 0.4919], abs=0.02)


def test_a_search_resumes_with_all_its_trials(untracked):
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
    report("train-graphs", "tune", "eval-argumentation", "eval-expressivity", "eval-tu", out="r")
    for table, column, expected in [
        ("1-result", "test_score", [read("train-graphs/result.json")["test_accuracy"]]),
        ("2-leaderboard", "test_score", pl.read_csv("tune/leaderboard.csv")["test_score"]),
        ("3-results", "mcc", pl.read_csv("eval-argumentation/results.csv")["mcc"]),
        ("4-results", "confused", pl.read_csv("eval-expressivity/results.csv")["confused"]),
        ("5-nested", "accuracy", pl.read_csv("eval-tu/results.csv")["accuracy"]),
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
        ("eval-tu/result.json", "report eval-tu"),
        ("train-solver/*/model.json", SOLVE),
        ("data/debates/*/*.labels.json", "data info debates"),
    ],
)
def test_a_newer_document_is_refused_by_name_whatever_else_changed(gnnx, edit, files, command):
    Path("f.af").write_text("p af 2\n1 2\n2 1\n")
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
        (
            "train-graphs-interrupted/checkpoints/repeat-0-fold-0/checkpoint.safetensors",
            lambda: resume("train-graphs-interrupted"),
        ),
    ],
)
def test_a_newer_file_of_arrays_is_refused_by_name(path, opened):
    rewrite(path, lambda _: {"format_version": "99"})
    with pytest.raises(InputError, match="format 99; this gnnx reads"):
        opened()


def test_no_fixture_names_a_machine():
    for path in Path(__file__).with_name("stored").rglob("*.*"):
        if path.is_file():
            assert not re.search(rb"/(tmp|home|root|work|Users)/", path.read_bytes()), path
