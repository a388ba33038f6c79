import json
import re
import shutil
import subprocess
import sys
from base64 import b64decode
from contextlib import nullcontext
from html.parser import HTMLParser
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from gnnx.cli.app import app
from gnnx.core.agnn.run import FrameworkRun
from gnnx.core.agnn.saved import build_network, save_model
from gnnx.core.errors import InputError
from gnnx.experiments import argumentation, expressivity, predict, report, train, tune
from gnnx.experiments.argumentation import suite
from gnnx.experiments.reports import commands, markup, quoted
from gnnx.experiments.reports.sections import Table
from gnnx.experiments.settings import assignment, read_settings

AWKWARD = "=<script>a_b & 50% | $(x) `y` 'z' [l](u) \\input{w}"
SMALL = {"epochs": 2, "layers": 1, "hidden": 8, "max_folds": 2, "progress": False}


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.addresses, self.text, self.commands = [], [], "", []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.addresses += [value for key, value in attributes if key in ("src", "href")]

    def handle_data(self, data):
        self.text += data
        if self.tags[-1:] == ["pre"] and data.strip():
            self.commands.append(data)


def as_run(command, folder):
    """The arguments and the input that a real shell gives to gnnx."""
    script = f"gnnx() {{ printf '%s\\0' \"$@\"; cat; }}\n{command}\n"
    done = subprocess.run(["sh", "-c", script], cwd=folder, input=b"", capture_output=True)
    *arguments, given = done.stdout.decode().split("\0")
    assert not done.stderr
    return arguments, given


def edit(path, change):
    document = json.loads(path.read_text())
    change(document)
    path.write_text(json.dumps(document))


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    out = tmp_path_factory.mktemp("reports") / "trained"
    return train(protocol="paper", aggregator="scaled", lr=1e-5, out=out, **SMALL)


def named(trained, name, folder):
    shutil.copytree(trained.out, folder)
    edit(folder / "run.json", lambda manifest: manifest["identity"].update(dataset=name))
    return folder


def test_a_training_has_its_figures_and_the_papers_marked_as_quoted(trained, tmp_path):
    written = report(named(trained, "MUTAG", tmp_path / "run"), out=tmp_path / "r")
    rows = pl.read_csv(tmp_path / "r/tables/result.csv")
    assert rows["model"].to_list()[:3] == ["scaled", "baseline: majority class", "WL (quoted)"]
    assert rows.select("test_score", "quoted_score").row(0) == (trained.test_score, 0.8857)
    assert "Paper (quoted)" in (text := Page(written.page).text)
    assert "88.57 ± 6.13" in text
    for path in written.tables:
        if path.suffix != ".parquet":
            for fact in ("optimistic", "majority class, 50.00", "2 folds", "2 epochs"):
                assert fact in path.read_text(encoding="utf-8"), path


def test_the_command_of_a_training_repeats_it(trained, tmp_path):
    (command,) = Page(report(trained.out, out=tmp_path / "r").page).commands
    arguments, _ = as_run(command, tmp_path)
    done = CliRunner().invoke(app, [*arguments, "--json", "--out", str(tmp_path / "again")])
    again = json.loads(done.stdout)
    assert (again["config"], again["test_accuracy"]) == (trained.config, trained.test_score)


@pytest.mark.parametrize("search", [{"samples": 2}, {"samples": 2, "scheduler": "asha"}])
def test_a_search_has_its_leaderboard_plots_and_a_command_that_repeats_it(inline, tmp_path, search):
    space = {"aggregator": {"grid": ["sum", "attention"]}, "lr": {"loguniform": [1e-5, 1e-2]}}
    result = tune(space, search=search, options={"heads": 2}, **SMALL)

    written = report(result.out, out="r")

    rows = pl.read_csv("r/tables/leaderboard.csv")
    expected = [*result.leaderboard["test_score"], result.best.test_score, 0.5]
    assert rows["test_score"].to_list() == expected
    assert [path.stem for path in written.plots] == ["leaderboard", "curves", "effects"]
    assert {"lr", "aggregator"} <= set(ElementTree.parse(written.plots[2]).getroot().itertext())
    arguments, given = as_run(*Page(written.page).commands, tmp_path)
    assert arguments == ["tune", "--space", "/dev/stdin"]
    Path("space.yaml").write_text(given)
    assert tune("space.yaml", progress=False).configs == result.configs


def test_a_search_under_the_paper_protocol_never_passes_test_scores_off_as_validation(inline):
    space = {"lr": {"loguniform": [1e-6, 1e-1]}, "search": {"samples": 9}, "protocol": "paper"}
    written = report(tune(space, **SMALL).out, out="r")
    for path in [*written.plots, *Path("r/tables").glob("*.md")]:
        text = path.read_text(encoding="utf-8").lower()
        assert ("test (optimistic)" in text, "validation" in text) == (True, False), path


def test_a_training_on_frameworks_is_reported_in_mcc_and_predicts(tmp_path):
    generate = ["data", "generate", "pbbg", "--count", "20", "--size", "6"]
    CliRunner().invoke(app, [*generate, "--out", str(tmp_path / "few")])
    settings = {"aggregator": "sum", "epochs": 1, "hidden": 16, "steps": 2, "progress": False}
    result = train(dataset=tmp_path / "few", out=tmp_path / "run", **settings)
    text = Page(report(result.out, out=tmp_path / "r").page).text
    assert f"grounded, {result.baseline.test_score:.3f}" in text
    assert len(predict(result.out, tmp_path / "few").table) == 20 * 6


def test_a_search_whose_trials_all_failed_says_so(inline, plugins):
    result = tune({"aggregator": "raises", "lr": {"grid": [0.1, 0.2]}}, **SMALL)
    assert "2 of 2 trials failed" in Page(report(result.out).page).text


def test_the_page_is_self_contained_and_users_text_stays_text(trained, tmp_path):
    expressivity.evaluate(aggregators=["max"], out=tmp_path / "e")
    folders = named(trained, AWKWARD, tmp_path / "<b>"), trained.out, tmp_path / "e"

    page = Page(report(*folders, out=tmp_path / "r").page)

    assert AWKWARD in page.text
    assert "{a, b} and {a, a, b}" in page.text
    assert not {"script", "iframe", "object"} & set(page.tags)
    assert all(address.startswith(("data:", "#")) for address in page.addresses)
    for address in page.addresses:
        if address.startswith("data:image/svg"):
            assert not re.search(rb'href="[^#]', b64decode(address.partition(",")[2]))
    assert pl.read_csv(tmp_path / "r/tables/overview.csv")["dataset"][0] == f"'{AWKWARD}"


def test_reporting_imports_no_torch():
    script = "import sys, gnnx.experiments.reports; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_markdown_and_latex_escape_what_they_would_read_as_markup():
    table = Table("t", "T", pl.DataFrame(), {"Model": ["[a]|b_c\n<i>", r"\input{x}&5%"]}, {})
    assert r"| \[a\]\|b\_c \<i\> |" in markup.markdown_table(table)
    assert "\n{[}a{]}\\textbar{}b\\_c " in markup.latex_table(table)
    assert r"\textbackslash{}input\{x\}\&5\% \\" in markup.latex_table(table)


@given(
    st.sampled_from([AWKWARD, "null", "1e3", " a", "a\nEND\nb", "{a}"])
    | st.text("a'\"\\$`#: \né", min_size=1)
)
def test_any_value_comes_back_from_the_shell_unchanged(tmp_path_factory, text):
    folder, settings = tmp_path_factory.getbasetemp(), {"dataset": text, "options.x": text}
    arguments, _ = as_run(commands.command("gnnx train", commands.assignments(settings)), folder)
    assert dict(map(assignment, arguments[2::2])) == settings
    (folder / "space.yaml").write_text(
        as_run(commands.search_command(settings), folder)[1], "utf-8"
    )
    assert read_settings(folder / "space.yaml").values["options.x"] == text


def test_the_argumentation_suite_keeps_its_baseline_and_plots(tmp_path, monkeypatch):
    silent = SimpleNamespace(uri="none", ui="none", error=None, log=lambda *_: None)
    monkeypatch.setattr(suite, "tracking", lambda: nullcontext(silent))
    monkeypatch.setattr(suite, "write_plots", lambda result: [])
    run = FrameworkRun(dataset="pbbg", aggregator="sum", hidden=16, steps=2)
    save_model(tmp_path / "net", run, (), build_network(run, ()).state_dict())
    (file := tmp_path / "mine.apx").write_text("arg(x).\narg(y).\natt(x,y).\n")
    out = argumentation.evaluate(models=[tmp_path / "net"], data=[file], out=tmp_path / "e").out
    (out / "mcc.png").write_bytes(b"\x89PNG\r\n\x1a\n")
    (out / "steps.png").write_text("no image")

    written = report(out, out=tmp_path / "r")

    assert "| grounded | 1.000 |" in (tmp_path / "r/tables/results.md").read_text("utf-8")
    assert [path.name for path in written.plots] == ["mcc.png"]
    arguments, _ = as_run(*Page(written.page).commands, tmp_path)
    assert arguments[-4:] == ["--model", str(tmp_path / "net"), "--data", "mine"]


def test_quoted_figures_are_those_of_the_papers_table(shared_data):
    paper = (shared_data.parent / "papers/cardinality-preserved-attention.txt").read_text("utf-8")
    table = paper[paper.index("Table 1: Testing") : paper.index("orem 1 in all 6")]
    printed = re.findall(r"\d+\.\d\d", table)
    variants = ["original", "additive", "scaled", "f-additive", "f-scaled"]
    ours = [figure for name in quoted._SETS for figure in quoted.others(name).values()]
    for attention in ("gat", "bilinear"):
        ours += [quoted.cpan(name, v, attention) for name in quoted._SETS for v in variants]
    assert [f"{100 * number:.2f}" for figure in ours for number in figure] == printed


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda run: (run / "result.json").unlink(), "unfinished"),
        (lambda run: (run / "run.json").unlink(), "not the folder of"),
        (lambda run: (run / "result.json").write_text("[]"), "damaged"),
        (lambda run: edit(run / "result.json", lambda d: d.pop("baseline")), "damaged"),
        (lambda run: (run / "epochs.parquet").write_text("?"), "epochs.parquet"),
        (lambda run: edit(run / "run.json", lambda d: d.update(format_version=9)), "format 9"),
    ],
)
def test_a_folder_that_cannot_be_read_is_refused_and_nothing_is_written(
    trained, tmp_path, damage, message
):
    damage(named(trained, "x", tmp_path / "run"))
    with pytest.raises(InputError, match=message):
        report(tmp_path / "run", out=tmp_path / "r")
    assert not (tmp_path / "r").exists()


def test_the_command_leaves_out_other_folders_and_overwrites_nothing(trained, tmp_path):
    arguments = ["report", str(trained.out), str(tmp_path), "--out", str(tmp_path / "r"), "--json"]
    document = json.loads(CliRunner().invoke(app, arguments).stdout)
    assert Path(document["page"]).is_file()
    assert str(tmp_path) in document["notes"][0]
    assert CliRunner().invoke(app, arguments).exit_code == 2
