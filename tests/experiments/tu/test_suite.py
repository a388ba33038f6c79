import json
import shlex
from collections import Counter
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from rich.console import Console
from typer.testing import CliRunner

from gnnx.cli import tu_report
from gnnx.cli.app import app
from gnnx.core.data import Split
from gnnx.core.errors import InputError
from gnnx.datasets import to_pyg
from gnnx.experiments import inputs, report, train, tu, tuning
from gnnx.experiments.reports.tu import tu_tables
from gnnx.experiments.tu import budgets, columns, study, suite, training
from gnnx.experiments.tu.rows import rows_of
from gnnx.experiments.tu.significance import paired_p

SMALL = {"epochs": 3, "layers": 1, "hidden": 8, "folds": 3, "attention": "gat"}
FIXED = {"batch_size": 32, "dropout": 0.0, "weight_decay": 0.0}


@pytest.fixture
def few(trees):
    return replace(trees, name="few", data=trees.data.select(np.arange(90)))


@pytest.fixture
def run(inline, monkeypatch, few):
    monkeypatch.setattr(training, "run_trials", tuning.run_trials)
    monkeypatch.setattr(suite, "tracking", tuning.tracking)

    def run(aggregators=("original", "f-scaled"), data=(few,), out="out", resume=False, **settings):
        settings = {key: value for key, value in (SMALL | settings).items() if value is not None}
        options = {"out": out, "resume": resume, "progress": False}
        return tu.evaluate(aggregators=aggregators, data=data, settings=settings, **options)

    return run


@pytest.mark.parametrize("protocol", ["nested", "paper"])
def test_a_cell_is_what_train_gives_with_the_same_settings(run, few, protocol):
    cell = run(**FIXED).results.filter(name="f-scaled, gat", protocol=protocol).row(0, named=True)
    alone = train(
        dataset=few, aggregator="f-scaled", protocol=protocol, progress=False, **SMALL, **FIXED
    ).to_json()
    assert cell["accuracy"] == pytest.approx(alone["test_accuracy"])
    assert cell["std"] == pytest.approx(alone["test_std"])


def test_a_folds_test_graphs_choose_nothing_for_it_under_nested(run, few):
    parts = np.split(np.arange(90), 3)
    splits = tuple(Split(*(parts[(fold + i) % 3] for i in range(3))) for fold in range(3))
    targets = few.data.targets.copy()
    targets[splits[0].test] = 1 - targets[splits[0].test]
    honest = replace(few, splits=splits)
    flipped = replace(honest, data=replace(few.data, targets=targets))
    a, b = (
        run(data=[data], out=out, protocol="nested", folds=None).folds.filter(fold=0)
        for data, out in ((honest, "a"), (flipped, "b"))
    )
    assert len(a) == 7
    assert a.drop("test_score").equals(b.drop("test_score"))
    assert (a["test_score"] + b["test_score"]).to_list() == pytest.approx([1] * 7)


def test_all_rows_of_a_fold_share_the_candidate_that_it_validated_best(run):
    result = run(protocol="nested", weight_decay=0, lr=0.05)
    stored = study.read_records(result.out / "datasets" / "few").values()
    best, taken = {}, {}
    for record in stored:
        candidate = record.config["batch_size"], record.config["dropout"]
        for row in record.rows.iter_rows(named=True):
            if record.values["stage"] == "tuning":
                merit = row["validation_score"], -row["validation_loss"]
                best[row["fold"]] = max(best.get(row["fold"], ()), (merit, candidate))
            else:
                taken.setdefault(row["fold"], set()).add(candidate)
    assert taken == {fold: {candidate} for fold, (_, candidate) in best.items()}
    assert len(result.tuning) == 4
    assert result.tuning["folds_nested"].sum() == 3


def test_an_interrupted_run_resumes_to_the_same_results(run, inline):
    whole = run(out="whole", dropout=0, weight_decay=0)
    trials, inline.ran, inline.interrupt_after = len(inline.ran), [], 4
    with pytest.raises(KeyboardInterrupt):
        run(dropout=0, weight_decay=0)
    inline.interrupt_after = None
    assert run(resume=True, dropout=0, weight_decay=0).results.equals(whole.results)
    assert len(inline.ran) == trials


def test_a_resumed_run_takes_more_rows_and_no_other_settings(run, inline):
    run(["f-scaled"], protocol="nested", **FIXED)
    inline.ran.clear()
    result = run(["f-scaled", "max"], resume=True, protocol="nested", **FIXED)
    assert len(inline.ran) == 1
    assert result.results["name"].to_list()[:3] == ["f-scaled, gat", "max", "GIN"]
    with pytest.raises(InputError, match="few: hidden was 8 and is now 9"):
        run(resume=True, hidden=9, **FIXED)


def test_a_row_that_fails_is_named_and_the_others_stand(run, plugins):
    result = run(["raises", "max"], protocol="nested", **FIXED)
    assert result.failed == {"raises on few (nested)": "RuntimeError: no [bold]luck[/]"}
    assert "raises" not in result.results["name"]
    assert "max" in result.results["name"]


def test_the_tables_hold_the_baselines_and_the_budget(run):
    result = run(**FIXED)
    nested, paper, optimism, *_ = tu_tables(result.to_json())
    rows = {name: cell for name, _, cell in paper.rows}
    assert list(rows) == [
        *("original, gat", "f-scaled, gat", "original, gat, degree features", "GIN"),
        *("WL kernel", "structure-blind", "majority class"),
    ]
    assert "optimistic" in paper.title
    assert "optimistic" not in nested.caption
    assert "3 drawn folds × 3 epochs" in nested.caption
    assert "optimistic" in optimism.caption
    assert (result.out / "tables" / "nested.tex").exists()
    assert b"WL kernel" in (result.out / "plots" / "figure-1.svg").read_bytes()


@pytest.mark.parametrize(
    ("difference", "paired", "corrected", "marks"),
    [(0.1, 0.01, 0.09, 2), (0.1, 0.09, 0.3, 1), (0.1, 0.11, 0.3, 0), (-0.1, 0.01, 0.01, 0)],
)
def test_marks_go_to_rows_that_beat_original(run, difference, paired, corrected, marks):
    result = run(protocol="nested", **FIXED).to_json()
    first = result["tests"][0]
    assert (first["name"], first["against"]) == ("f-scaled, gat", "original, gat")
    result["tests"] = [first | {"difference": difference, "p_paired": paired, "p_holm": corrected}]
    assert [cell.count("*") for *_, cell in tu_tables(result)[0].rows] == [0, marks, *[0] * 5]


def test_a_report_gives_the_command_that_repeats_the_suite(run):
    first = run(["max"], ["cardinality"], max_folds=1, epochs=1, protocol="nested", **FIXED)
    page = (report(first.out, out="report").page.parent / "report.md").read_text()
    command = shlex.split(page.split("```sh")[1].split("```")[0].replace("\\\n", ""))
    again = CliRunner().invoke(app, [*command[1:], "--json"], catch_exceptions=False)
    assert json.loads(again.stdout)["results"] == first.to_json()["results"]


def test_a_datasets_name_stays_text(run, few):
    name = "../[red]<b>$x$_"
    result = run(["max"], [replace(few, name=name)], protocol="nested", **FIXED)
    assert len(list((result.out / "datasets").iterdir())) == 1
    assert name not in report(result.out, out="report").page.read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--model x", "--model: the tu suite trains"),
        ("--set aggregator=sum", "Use --aggregator"),
        ("--budget huge", "Unknown budget"),
        ("--data cardinality --set epochs=0", "epochs"),
        ("--data cardinality --aggregator smu", "sum"),
        ("--plugin mine.py:Mine", "Use --aggregator FILE.py:CLASS"),
        ("--aggregator max --aggregator attention --set options.head=2", "Did you mean 'heads'"),
        ("--data cardinality --set features=labels", "cardinality: features=labels"),
        ("", "MUTAG.zip"),
        ("", "--data cardinality needs no download"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(
    run, tmp_path, monkeypatch, arguments, message
):
    monkeypatch.delenv("GNNX_DATA", raising=False)
    monkeypatch.setenv("GNNX_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("GNNX_MIRROR", (tmp_path / "nowhere").as_uri())
    result = CliRunner().invoke(app, ["eval", "--suite", "tu", "--out", "out", *arguments.split()])
    assert result.exit_code == 2
    assert message in result.stderr
    assert not (tmp_path / "out").exists()


def test_a_large_set_is_sampled_by_class_under_quick_alone(trees, monkeypatch):
    for module in (budgets, columns):
        monkeypatch.setattr(module, "MANY_NODES", 100)
    quick = budgets.BUDGETS["quick"]._replace(sample=trees.data.node_offsets[-1] // 2)
    monkeypatch.setattr(columns, "FEWEST_SAMPLED", 10)
    [sampled], [whole] = (
        columns.columns_of([trees], {}, budget, rows_of([]))
        for budget in (quick, budgets.BUDGETS["standard"])
    )
    assert (sampled.sampled_from, whole.sampled_from) == (len(trees.data), None)
    assert np.bincount(sampled.dataset.data.targets) == pytest.approx(
        np.bincount(trees.data.targets) / 2, abs=1
    )


def test_published_splits_are_found_beside_the_data(shared_data, monkeypatch):
    monkeypatch.setenv("GNNX_DATA", str(shared_data))
    names = ["MUTAG", "PROTEINS", "IMDB-BINARY"]
    found = columns.columns_of(names, {}, budgets.BUDGETS["standard"], rows_of([]))
    assert [column.settings.get("splits", "").split("splits/")[-1] for column in found] == [
        *("", "CHEMICAL/PROTEINS_full_splits.json", "COLLABORATIVE_1/IMDB-BINARY_splits.json")
    ]


def test_only_quoted_columns_hold_the_papers_figures(run, few):
    result = run(["f-scaled"], [replace(few, name="MUTAG")], **FIXED)
    quoted = result.results.filter(pl.col("quoted_accuracy").is_not_null())
    assert dict(quoted.select("name", "quoted_accuracy").rows()) == {
        "f-scaled, gat": 0.8869,
        "GIN": 0.894,
        "WL kernel": 0.904,
    }
    assert set(quoted["protocol"]) == {"paper"}
    assert tu_tables(result.to_json())[1].rows[-3] == ("PSCN (quoted)", "–", "92.63 ± 4.21")


def test_a_resume_leaves_no_table_of_the_run_before(run):
    tables = run(["original"], **FIXED).out / "tables"
    (tables / "mine.tex").write_text("kept")
    run(["original"], resume=True, protocol="paper", **FIXED)
    assert {path.stem for path in tables.iterdir()} == {"paper", "training", "tests-paper", "mine"}


def test_mlflow_gets_a_new_cell_only_where_a_resume_changed_it(run, inline):
    for heads in (1, 2):
        settings = {"protocol": "nested", "features": "degree", "layers": 2}
        run(["attention"], resume=heads > 1, options={"heads": heads}, **settings, **FIXED)
    runs = Counter({entry.key: entry.name for entry in inline.entries}.values())
    assert (runs["attention on few (nested)"], runs["GIN on few (nested)"]) == (2, 1)


def test_a_refused_resume_names_the_first_few_changes(run, few):
    run(["max"], protocol="nested", **FIXED)
    with pytest.raises(InputError, match=r'data was \["few"\] and is now .*; and \d+ more\.$'):
        run(["max"], [few, replace(few, name="other")], resume=True, protocol="nested", **FIXED)


def test_both_protocols_allow_for_the_same_overlap(run):
    result = run(["original", "max"], folds=5, features="degree", lr=0.05, **FIXED)
    for test in result.tests.iter_rows(named=True):
        one, other = (
            result.folds.filter(protocol=test["protocol"], name=test[side])["test_score"].to_numpy()
            for side in ("name", "against")
        )
        assert test["p_nadeau_bengio"] == pytest.approx(paired_p(one - other, 1 / 4))
    assert result.tests.filter(pl.col("p_nadeau_bengio") < 1, protocol="nested").height


def test_every_format_of_a_table_names_the_optimism_and_the_settings(run, few):
    tables = run(["original"], [replace(few, name="MUTAG")], features="degree", **FIXED).out
    for name in ("paper", "quoted", "tests-paper"):
        for suffix in ("md", "tex", "csv"):
            text = (tables / "tables" / f"{name}.{suffix}").read_text()
            assert all(word in text for word in ("optimistic", "the majority", "features=degree"))


def test_a_caption_explains_only_what_its_table_shows(run):
    result = run(protocol="nested", max_folds=1, **FIXED).to_json()
    assert not {"±", "*", "rank"} & set(tu_tables(result)[0].caption.split())
    del result["request"]["settings"]["epochs"]
    assert "too short to rank" in tu_tables(result)[0].caption


def test_a_narrow_terminal_breaks_no_figure(run, few):
    result = run(data=[replace(few, name=name) for name in "abcd"], epochs=1, **FIXED)
    console = Console(width=60, record=True)
    tu_report.render(console, result)
    lines = console.export_text().splitlines()
    for table in tu_tables(result.to_json())[:3]:
        for name, *cells in table.rows:
            assert all(any(name in line and cell in line for line in lines) for cell in cells)


def test_a_plugins_folder_is_shown_only_to_tell_rows_apart(tmp_path):
    code = "from gnnx.core import registry\nclass Mine(registry.load('aggregator', 'sum')): ..."
    for folder in "ab":
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "mine.py").write_text(code)
    names = [str(tmp_path / folder / "mine.py:Mine") for folder in "ab"]
    assert [row.name for row in rows_of(names[:1])] == ["mine.py:Mine", "GIN"]
    assert [row.name for row in rows_of(names)] == [*names, "GIN"]


@pytest.mark.parametrize("form", ["dataset", "name", "graphs", "pyg", "listed pyg"])
def test_python_takes_one_row_one_column_and_numpys_numbers(run, few, form):
    from torch_geometric.data import InMemoryDataset

    stored = InMemoryDataset()
    stored.data, stored.slices = stored.collate(graphs := to_pyg(few))
    forms = {"dataset": few, "name": "cardinality", "graphs": graphs, "pyg": stored}
    data = forms.get(form, [stored])
    result = run("max", data, hidden=np.int64(4), epochs=1, max_folds=1, protocol="paper", **FIXED)
    assert (len(result.datasets), result.request["aggregators"]) == (1, ["max"])
    assert (
        json.loads((result.out / "result.json").read_text())["request"]["settings"]["hidden"] == 4
    )


def test_published_splits_can_be_declined_and_keep_a_datasets_path(few, tmp_path, monkeypatch):
    def column(settings, data=few):
        return columns.columns_of([data], settings, budgets.BUDGETS["quick"], rows_of([]))[0]

    monkeypatch.setenv("GNNX_DATA", str(tmp_path))
    monkeypatch.setattr(inputs, "load_dataset", lambda *_, **__: few)
    fold = {"train": [0, 1], "validation": [2], "test": [89]}
    (tmp_path / "few_splits.json").write_text(json.dumps([fold]))
    found = column({}, str(tmp_path / "few.zip"))
    assert found.dataset.splits
    assert found.settings["dataset"] == str(tmp_path / "few.zip")
    assert column({"splits": None}).dataset.splits is None
    with pytest.raises(InputError, match="set splits=null"):
        column({}, replace(few, data=few.data.select(np.arange(20))))
