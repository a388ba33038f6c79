import json
import shlex
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

from gnnx.cli.app import app
from gnnx.core.data import Split
from gnnx.core.errors import InputError
from gnnx.experiments import report, train, tu, tuning
from gnnx.experiments.reports.tu import tu_tables
from gnnx.experiments.tu import budgets, columns, study, suite, training
from gnnx.experiments.tu.rows import rows_of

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
        ("", "MUTAG.zip"),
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
