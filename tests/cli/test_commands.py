import json
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from gnnx.cli.app import app
from gnnx.experiments import training

SMALL = ["--set", "epochs=2", "--set", "layers=2", "--set", "max_folds=2"]


@pytest.fixture
def gnnx(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: CliRunner().invoke(app, arguments, catch_exceptions=False)


def imported_by(tmp_path, *arguments):
    script = (
        "import sys; from gnnx.cli.app import app\n"
        "try: app()\n"
        "except SystemExit as done: print(done.code, *sys.modules)"
    )
    done = subprocess.run(
        [sys.executable, "-c", script, *arguments], cwd=tmp_path, capture_output=True, text=True
    )
    status, *modules = done.stdout.splitlines()[-1].split()
    assert status == "0", done.stderr
    return set(modules)


@pytest.mark.parametrize("group", [[], ["cluster"], ["data"], ["plugins"]], ids=str)
def test_no_summary_of_a_command_is_cut_short_in_80_columns(group):
    shown = CliRunner().invoke(app, [*group, "--help"], terminal_width=78).output
    assert "..." not in shown.partition("Commands:")[2]


def test_help_imports_nothing_heavy(tmp_path):
    heavy = {"torch", "ray", "mlflow", "polars", "numba", "numpy"}
    assert not heavy & imported_by(tmp_path, "--help")


def test_train_imports_nothing_heavy_that_it_does_not_need(tmp_path):
    heavy = {"ray", "mlflow", "torch_geometric", "sympy"}
    assert not heavy & imported_by(tmp_path, "train", *SMALL)


def test_train_prints_one_json_document_and_leaves_its_models(gnnx, tmp_path):
    done = gnnx("train", *SMALL, "--json")
    result = json.loads(done.stdout)
    assert done.exit_code == 0
    assert (result["protocol"], result["config"]["epochs"]) == ("nested", 2)
    assert all(0 <= result[key] <= 1 for key in ("test_accuracy", "test_std", "train_accuracy"))
    assert len(list(tmp_path.glob("runs/*/*/model.safetensors"))) == 2


def test_train_shows_its_protocol_baseline_and_budget_and_paths_as_text(gnnx):
    shown = gnnx("train", *SMALL, "--set", "protocol=paper", "--out", "[red]a:smile:").stdout
    for part in ("optimistic", "majority class", "2 folds × 2 epochs", "[red]a:smile:"):
        assert part in shown


def test_an_interrupted_train_prints_the_command_that_resumes(gnnx, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(training, "_fit", interrupt)
    done = gnnx("train", "--set", "epochs=2", "--out", "a b")
    assert done.exit_code == 130
    assert "gnnx train --set epochs=2 --out 'a b' --resume" in done.stderr


def test_a_run_that_diverges_fails(gnnx):
    done = gnnx("train", *SMALL, "--set", "lr=1e30")
    assert (done.exit_code, done.stdout) == (1, "")
    assert "no longer finite" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train --set agregator=sum", "Did you mean 'aggregator'"),
        ("train --set out=x", "Unknown key 'out'"),
        ("train --set epochs", "KEY=VALUE"),
        ("train missing.yaml", "Cannot read missing.yaml"),
        ("train --resume", "needs the --out folder"),
        ("train --out ..", "already holds files"),
        ("tune --space cpan.yaml --out ..", "already holds files"),
        ("tune --space cpan.yaml --set search.gpus=99", "GPU"),
        ("tune --space cpan.yaml --set dataset=\x1b[2Jx", "\\x1b[2Jx"),
        ("data info nowhere/at/all", "no file or folder"),
    ],
)
def test_bad_input_gets_one_line_and_status_2(gnnx, tmp_path, arguments, message):
    done = gnnx(*arguments.split(), "--json")
    assert (done.exit_code, done.stdout) == (2, "")
    [line] = done.stderr.splitlines()
    assert message in line
    assert not list(tmp_path.iterdir())


def test_plugins_list_shows_what_is_installed(gnnx):
    plugins = json.loads(gnnx("plugins", "list", "--json").stdout)["plugins"]
    [additive] = [plugin for plugin in plugins if plugin["name"] == "f-additive"]
    assert (additive["kind"], additive["error"]) == ("aggregator", None)
    assert additive["distribution"].startswith("gnnx")
    assert "f-additive" in gnnx("plugins", "list").stdout


def test_data_info_counts_a_set(gnnx, shared_data):
    mutag = str(shared_data / "tu" / "MUTAG.zip")
    figures = json.loads(gnnx("data", "info", mutag, "--json").stdout)
    assert [figures[key] for key in ("graphs", "nodes", "edges", "classes")] == [188, 3371, 3721, 2]
    assert "3,371" in gnnx("data", "info", mutag).stdout
