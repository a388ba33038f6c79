"""The manual's examples run, and it names every key, command and option."""

import os
import re
import shlex
import tomllib
from pathlib import Path

import pytest
from typer.main import get_command
from typer.testing import CliRunner

from gnnx.cli.app import app
from gnnx.core import registry
from gnnx.core.checks import check
from gnnx.core.run import GraphRun
from gnnx.core.solvernet.run import SolverRun
from gnnx.experiments.space import Search

ROOT = Path(__file__).parents[1]
PAGES = {path.name: path.read_text(encoding="utf-8") for path in sorted(ROOT.glob("docs/*.md"))}
MANUAL = "\n".join(PAGES.values())

RUN_WHOLE = {"plugins.md", "pyg.md"}
"""Their commands run too. Other pages' take minutes or need data, and are only parsed."""
NOT_RUN = {"tuning.md"}
"""Its search is that of python-api.md over again, at the cost of starting Ray."""

SHORTENED = {
    "train": "--set epochs=2",
    "tune": "--set epochs=1 --set search.samples=1",
    "eval": "--data few --set dataset=few --set epochs=1 --set hidden=8",
}


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", page, re.MULTILINE | re.DOTALL)


def command_lines(code):
    lines = (shlex.split(line, comments=True) for line in code.replace("\\\n", " ").splitlines())
    return [words for words in lines if words]


def commands(command=None, path=()):
    command = command or get_command(app)
    if not hasattr(command, "commands"):
        return {path: command}
    below = (commands(child, (*path, name)) for name, child in command.commands.items())
    return {path: leaf for found in below for path, leaf in found.items()}


def gnnx(*arguments):
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output


@pytest.fixture
def pip_install(tmp_path, monkeypatch):
    """What `pip install -e` leaves behind. `.ci/install-check` uses a real installer."""

    def install(folder):
        project = tomllib.loads((folder / "pyproject.toml").read_text())["project"]
        info = folder / "src" / f"{project['name'].replace('-', '_')}-1.dist-info"
        info.mkdir()
        (info / "METADATA").write_text(f"Name: {project['name']}\nVersion: 1\n")
        [(group, points)] = project["entry-points"].items()
        lines = [f"[{group}]", *(f"{name} = {value}" for name, value in points.items())]
        (info / "entry_points.txt").write_text("\n".join(lines))
        monkeypatch.syspath_prepend(folder / "src")
        monkeypatch.setenv("PYTHONPATH", str(folder / "src"), prepend=os.pathsep)
        registry._entry_points.cache_clear()

    yield install
    registry._entry_points.cache_clear()


@pytest.mark.parametrize(
    "name", [name for name, page in PAGES.items() if "```python" in page and name not in NOT_RUN]
)
def test_the_examples_run_in_order_in_an_empty_folder(name, tmp_path, monkeypatch, pip_install):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for language, code in blocks(PAGES[name]):
        if language == "python" and (saved := re.match(r"# (\S+\.py)\n", code)):
            Path(saved[1]).write_text(code)
        elif language == "python":
            exec(compile(code, name, "exec"), namespace)
        elif language == "sh" and name in RUN_WHOLE:
            for program, *arguments in command_lines(code):
                if program == "pip":
                    pip_install(Path(arguments[-1]).absolute())
                    continue
                if arguments[0] == "eval":
                    gnnx("data", "generate", "pbbg", "--count", "10", "--size", "8", "--out", "few")
                gnnx(*arguments, *SHORTENED.get(arguments[0], "").split())


@pytest.mark.parametrize("name", PAGES)
def test_each_command_line_is_one_that_gnnx_reads(name):
    known = commands()
    for language, code in blocks(PAGES[name]):
        for program, *words in command_lines(code) if language == "sh" else ():
            if program == "gnnx":
                [path] = [path for path in known if tuple(words[: len(path)]) == path]
                options = {flag for p in known[path].params for flag in p.opts + p.secondary_opts}
                given = {word.split("=")[0] for word in words if word.startswith("--")}
                assert given <= {*options, "--help"}, words


@pytest.mark.parametrize("schema", [GraphRun, SolverRun, Search])
def test_every_key_is_in_the_reference(schema):
    reference = PAGES["tuning.md" if schema is Search else "runs.md"]
    assert [key for key in schema.model_fields if f"`{key}`" not in reference] == []


@pytest.mark.parametrize("path", commands(), ids=" ".join)
def test_every_command_and_option_is_named(path):
    pages = [page for page in PAGES.values() if " ".join(["gnnx", *path]) in page]
    assert pages
    options = [p.opts for p in commands()[path].params if p.opts[0][0] == "-" and not p.hidden]
    text = "\n".join([*pages, PAGES["runs.md"]])
    assert [flags for flags in options if not any(flag in text for flag in flags)] == []


@pytest.mark.parametrize("plugin", ["sum", "cardinality"])
def test_every_check_is_explained(plugin):
    assert [f.check for f in check(plugin).findings if f"`{f.check}`" not in MANUAL] == []


@pytest.mark.parametrize("name", PAGES)
def test_links_lead_somewhere(name):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", PAGES[name]):
        path = ROOT / "docs" / (target or name)
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
