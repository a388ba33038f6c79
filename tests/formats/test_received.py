"""Someone else's model or run folder runs no code, and reaches nothing outside itself."""

import os
import pickle
from pathlib import Path

import polars as pl
import pytest

from gnnx.core.errors import InputError
from gnnx.experiments.tables import read_parquet

pytestmark = pytest.mark.usefixtures("stored")

MODEL = "train-graphs/repeat-0-fold-0"
PREDICT = "predict train-graphs paths"
REPORT = "report train-graphs"
RESUME = "train train-graphs/run.yaml --out train-graphs --resume"


def refused(done, cause):
    return done.exit_code == 2 and cause in done.stderr


@pytest.mark.parametrize("key", ["aggregator", "attention"])
@pytest.mark.parametrize(
    ("folder", "command"),
    [
        ("train-graphs", PREDICT),
        ("train-frameworks", "predict train-frameworks debates"),
        ("train-frameworks", "eval --suite argumentation --model train-frameworks --data debates"),
    ],
)
def test_a_file_that_a_card_names_is_not_run(gnnx, edit, folder, command, key):
    Path("theirs.py").write_text("open('ran', 'w').close()")
    edit(f"{folder}/*/model.json", lambda card: card["run"].update({key: "theirs.py:Theirs"}))
    assert refused(gnnx(command), "runs no code")
    assert not Path("ran").exists()


def test_a_report_does_not_run_the_file_that_a_result_names(gnnx, edit):
    Path("theirs.py").write_text("open('ran', 'w').close()")
    edit("train-graphs/result.json", lambda d: d["config"].update(aggregator="theirs.py:Theirs"))
    assert gnnx(f"{REPORT} --out r").exit_code == 0
    assert "It runs the code of theirs.py:Theirs" in Path("r/report.html").read_text("utf-8")
    assert not Path("ran").exists()


def test_weights_are_never_unpickled(gnnx):
    class Runs:
        def __reduce__(self):
            return os.mkdir, ("ran",)

    Path(MODEL, "model.safetensors").write_bytes(pickle.dumps(Runs()))
    assert refused(gnnx(PREDICT), "not a gnnx model")
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("path", "command"),
    [
        ("eval-argumentation/mcc.png", "report eval-argumentation"),
        ("train-graphs/result.json", REPORT),
        (MODEL, RESUME),
        ("train-graphs/.lock", RESUME),
    ],
)
def test_a_link_out_of_a_run_is_not_followed(gnnx, path, command):
    if not Path(path).exists():
        Path(path).write_text("mine")
    Path(path).symlink_to(Path(path).rename("private").absolute())
    assert refused(gnnx(command), f"{path} is a link that leads out of")


def test_a_run_may_be_reached_through_a_link_and_a_model_may_be_made_of_them(gnnx):
    Path("latest").symlink_to("train-graphs")
    assert gnnx(RESUME.replace("train-graphs", "latest")).exit_code == 0
    weights = Path(MODEL, "model.safetensors")  # as tools for large files keep them
    weights.symlink_to(weights.rename("blob").absolute())
    assert gnnx(PREDICT).exit_code == 0


@pytest.mark.parametrize(
    ("path", "command"),
    [
        (f"{MODEL}/model.json", PREDICT),
        (f"{MODEL}/model.safetensors", PREDICT),
        ("train-graphs/epochs.parquet", REPORT),
        ("train-graphs/run.json", RESUME),
        ("data/debates/afgen/afgen-000001.labels.json", "data info debates"),
    ],
)
def test_a_pipe_is_not_waited_on(gnnx, path, command):
    Path(path).unlink()
    os.mkfifo(path)
    assert refused(gnnx(command), f"{path} is not a plain file")


@pytest.mark.parametrize(
    ("path", "command"),
    [
        (f"{MODEL}/model.json", PREDICT),
        ("train-graphs/result.json", REPORT),
        ("train-graphs/run.json", RESUME),
    ],
)
def test_a_document_that_is_too_deep_or_too_long_is_refused(gnnx, path, command):
    Path(path).write_text("[" * 100_000)
    assert refused(gnnx(command), "RecursionError")
    os.truncate(path, 129 << 20)
    assert refused(gnnx(command), "limit of 128 MiB")


@pytest.mark.parametrize("value", [0.0, [0] * 1000, "x" * 8000], ids=["rows", "lists", "texts"])
def test_a_small_table_cannot_unpack_to_a_huge_one(value):
    rows = 5_000_000 if value == 0.0 else 5000
    pl.DataFrame({"a": pl.Series([value]).new_from_index(0, rows)}).write_parquet("t")
    with pytest.raises(InputError, match="over the limit of 250 times its size"):
        read_parquet(Path("t"))


def test_a_pipe_among_frameworks_is_no_framework(gnnx):
    before = gnnx("data info debates").stdout
    os.mkfifo("data/debates/pipe.apx")
    assert gnnx("data info debates").stdout == before
