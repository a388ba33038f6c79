import json

import pytest
from typer.testing import CliRunner

from gnnx.cli.app import app


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


def data(words):
    return CliRunner().invoke(app, ["data", *words.split()])


def test_a_generated_set_can_be_described_and_labelled_again(tmp_path):
    made = data("generate Erdos_Renyi --count 4 --size 9 --format tgf.gz --out mine --json")
    for labels in tmp_path.rglob("*.labels.json"):
        labels.unlink()
    bare = json.loads(data("info mine --json").stdout)
    assert (bare["graphs"], bare["nodes"], bare["labelled"]) == (4, 36, {})
    assert bare["edges"] == json.loads(made.stdout)["edges"]
    assert "4 labels files written" in data("label mine --task ds-pr").stdout
    assert json.loads(data("info mine --json").stdout)["labelled"] == {"DS-PR": 4}


def test_labelling_names_what_ran_out_of_time(tmp_path):
    (tmp_path / "f.af").write_text("p af 2\n1 2\n2 1\n")
    done = data("label f.af --task DS-PR --task DS-GR --timeout 0 --json")
    assert json.loads(done.stdout) == {"frameworks": 1, "written": 1, "unsolved": {"f": ["DS-PR"]}}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("generate pbg --out x", "Did you mean 'pbbg'"),
        ("generate pbbg", "--out"),
        ("generate pbbg-test --count 3", "is fixed"),
        ("generate pbbg --size 9-5 --out x", "got 9 to 5"),
        ("generate pbbg --size big --out x", "a number or a range"),
        ("generate pbbg --count 99999999999 --out x", "The count must be"),
        ("generate kwt --size 9 --out x", "151 arguments"),
        ("generate pbbg --format csv --out x", "Unknown format"),
        ("label bad.af --task DS-ID", "Unknown task"),
        ("label absent", "no file or folder"),
        ("label iccma17", "set is absent"),
        ("label bad.af", "bad.af, line 2: argument 3 is out of range"),
        ("info bad.af", "bad.af, line 2: argument 3 is out of range"),
    ],
)
def test_bad_input_exits_2_with_its_cause(tmp_path, words, message):
    (tmp_path / "bad.af").write_text("p af 2\n1 3\n")
    done = data(words)
    assert (done.exit_code, done.stdout) == (2, "")
    assert message in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["bad.af"]
