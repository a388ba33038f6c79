import json
from contextlib import nullcontext
from pathlib import Path

import polars as pl
import pytest

from gnnx.core.errors import InputError
from gnnx.experiments import tables
from gnnx.experiments.folders import MANIFEST, claimed
from gnnx.experiments.tables import write_table


def claim(out, command="tune", resume=False):
    with claimed(out, command, {"lr": 1}, resume) as identifier:
        return identifier


@pytest.mark.parametrize("resume", [False, True])
def test_a_folder_of_other_files_is_left_alone(tmp_path, resume):
    (tmp_path / "thesis.tex").write_text("mine")
    with pytest.raises(InputError, match="already holds files"):
        claim(tmp_path, resume=resume)
    with pytest.raises(InputError, match="is a file"):
        claim(tmp_path / "thesis.tex", resume=resume)
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.tex"]


def test_a_run_is_entered_again_only_to_resume_it(tmp_path):
    identifier = claim(tmp_path)
    with pytest.raises(InputError, match="--resume"):
        claim(tmp_path)
    with pytest.raises(InputError, match="made by gnnx tune"):
        claim(tmp_path, "train", resume=True)
    assert claim(tmp_path, resume=True) == identifier


def test_a_command_that_was_refused_before_any_result_leaves_the_folder_free(tmp_path):
    with pytest.raises(InputError, match="workers differ"), claimed(tmp_path, "tune", {"lr": 2}):
        raise InputError("Some workers differ.")
    assert claim(tmp_path)


def test_two_commands_cannot_share_a_folder(tmp_path):
    with claimed(tmp_path, "tune", {"lr": 1}), pytest.raises(InputError, match="Another gnnx"):
        claim(tmp_path, resume=True)


@pytest.mark.parametrize(
    ("content", "message"), [(json.dumps({"format_version": 2}), "run format 2"), ("{", "damaged")]
)
def test_a_newer_or_damaged_folder_is_refused(tmp_path, content, message):
    (tmp_path / MANIFEST).write_text(content)
    with pytest.raises(InputError, match=message):
        claim(tmp_path, resume=True)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_large_table_on_a_full_disk_is_an_error_of_the_disk(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "atomically", lambda *_, **__: nullcontext(Path("/dev/full")))
    with pytest.raises(OSError, match="No space left"):
        write_table(pl.DataFrame({"score": range(100_000)}), tmp_path / "table")


def test_text_in_a_csv_is_no_formula(tmp_path):
    table = pl.DataFrame({"name": ["=1+1", "a=b"], "score": [-0.5, 1.0]})
    write_table(table, tmp_path / "table")
    assert (tmp_path / "table.csv").read_text() == "name,score\n'=1+1,-0.5\na=b,1.0\n"
    assert pl.read_parquet(tmp_path / "table.parquet").equals(table)
