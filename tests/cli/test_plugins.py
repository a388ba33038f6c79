import json
import runpy
import tomllib
from importlib.metadata import EntryPoint
from pathlib import Path

import pytest
from typer.testing import CliRunner

from gnnx.cli.app import app
from gnnx.core import Aggregator

PNA = Path(__file__).parents[2] / "examples" / "pna"


@pytest.fixture
def gnnx(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: CliRunner().invoke(app, arguments, catch_exceptions=False)


@pytest.fixture
def run_own_tests(install, monkeypatch):
    """Install a project by its entry point, and run the tests that it holds."""

    def run(folder):
        monkeypatch.syspath_prepend(folder / "src")
        project = tomllib.loads((folder / "pyproject.toml").read_text())["project"]
        [(group, points)] = project["entry-points"].items()
        [(name, value)] = points.items()
        install(group.removeprefix("gnnx.")[:-1], name, EntryPoint(name, value, group).load())
        [path] = folder.glob("tests/test_*.py")
        tests = [test for key, test in runpy.run_path(str(path)).items() if key.startswith("test_")]
        assert tests
        for test in tests:
            test()

    return run


@pytest.mark.parametrize("kind", ["aggregator", "attention", "dataset"])
def test_a_new_project_passes_its_own_test_and_trains(gnnx, run_own_tests, kind):
    name = f"My-2nd_{kind}"
    project = json.loads(gnnx("plugins", "new", name, "--kind", kind, "--json").stdout)
    run_own_tests(Path(project["folder"]).absolute())
    trained = gnnx("train", "--set", f"{kind}={name.lower()}", "--set", "epochs=1", "--json")
    assert json.loads(trained.stdout)["config"][kind].lower() == name.lower()


def test_the_example_passes_its_own_tests(run_own_tests):
    run_own_tests(PNA)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["new", "../up"], "cannot name a plugin"),
        (["new", "2nd"], "cannot name a plugin"),
        (["new", "SUM"], "installed already"),
        (["new", "mine", "--kind", "atention"], "Did you mean 'attention'"),
        (["new", "taken"], "exists already"),
        (["check", "f-aditive"], "Did you mean 'f-additive'"),
        (["check", "attention", "--set", "heads=2"], "options.heads=VALUE"),
        (["check", "attention", "--set", "options.heads=0"], "heads=0"),
        (["check", "missing.py:Mine"], "Cannot read the plugin file"),
    ],
)
def test_bad_input_is_one_message_and_writes_nothing(gnnx, arguments, message):
    Path("taken").mkdir()
    Path("taken/notes").touch()
    result = gnnx("plugins", *arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr
    assert sorted(map(str, Path().rglob("*"))) == ["taken", "taken/notes"]


def test_a_failed_check_shows_the_documented_counterexample(gnnx, install):
    class Careless(Aggregator):
        def forward(self, hood):
            print("a stray line")
            return hood.sum() / hood.size

    install("aggregator", "careless", Careless)
    page = (PNA.parents[1] / "docs" / "plugins.md").read_text(encoding="utf-8")
    shown = gnnx("plugins", "check", "careless")
    assert shown.exit_code == 1
    assert page.split("```text\nfailed")[1].split("```")[0] in shown.stdout
    document = json.loads(gnnx("plugins", "check", "careless", "--json").stdout)
    assert not document["passed"]
    assert {"empty": "failed", "order": "passed", "pure": "skipped"}.items() <= {
        (entry["check"], entry["status"]) for entry in document["checks"]
    }


def test_the_list_shows_options_and_errors_as_text(gnnx, install):
    install("aggregator", "broken", ImportError("[red]x[/]"))
    shown = gnnx("plugins", "list").stdout
    assert "[red]x[/]" in shown
    assert "options.heads=4" in shown
