import json
import re
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
import torch
from typer.testing import CliRunner

from gnnx.cli.app import app
from gnnx.core import registry
from gnnx.core.agnn.inference import infer
from gnnx.core.agnn.run import FrameworkRun
from gnnx.core.agnn.saved import build_network, load_model, save_model
from gnnx.core.errors import InputError
from gnnx.datasets.frameworks import named
from gnnx.datasets.frameworks.folder import load_frameworks
from gnnx.datasets.frameworks.labelled import unpack
from gnnx.datasets.frameworks.writing import generate
from gnnx.experiments.argumentation import columns, evaluate, retraining, rows, suite, summary
from gnnx.experiments.trials import run_trial
from gnnx.solver import solve
from gnnx.solver.network.weights import SHIPPED

FLOATING = "p af 4\n1 2\n2 1\n1 3\n2 3\n3 4\n"
TINY = {"hidden": 16, "steps": 3, "train_steps": None, "epochs": 1}


def untrained(folder, aggregator="sum", **settings):
    run = FrameworkRun(dataset="pbbg", aggregator=aggregator, **{**TINY, **settings})
    torch.manual_seed(run.seed)
    save_model(folder, run, (0, 1, 1), build_network(run, (0, 1, 1)).state_dict())
    return folder


@pytest.fixture(scope="module")
def mine(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sets") / "mine"
    generate("pbbg", folder, 30, (5, 40))
    return folder


@pytest.fixture(autouse=True)
def here(monkeypatch, tmp_path):
    """Two small shipped rows, small sets, and no Ray, MLflow or plots unless a test wants them."""
    state = SimpleNamespace(entries=[], trials=[], real=dict(vars(suite)))

    @contextmanager
    def tracking():
        log = lambda _, entry: state.entries.append(entry)  # noqa: E731
        yield SimpleNamespace(uri="none", ui="none", error=None, log=log)

    def run_trials(trials, dataset, placement, on_outcome, on_progress, *_):
        state.trials += trials
        for trial in trials:
            on_outcome(run_trial(trial, dataset, lambda row: None))

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(suite, "tracking", tracking)
    monkeypatch.setattr(suite, "write_plots", lambda result: [])
    monkeypatch.setattr(retraining, "run_trials", run_trials)
    monkeypatch.setattr(rows, "WEIGHTS", tmp_path / "weights")
    monkeypatch.setattr(rows, "SHIPPED", ("sum", "mean"))
    monkeypatch.setattr(columns, "GENERATED", dict.fromkeys(columns.GENERATED, 3))
    monkeypatch.setattr(columns, "WHOLE", 5)
    for name in rows.SHIPPED:
        untrained(rows.WEIGHTS / name, name)
    return state


def gnnx(*words):
    return CliRunner().invoke(app, [str(word) for word in words])


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def test_the_default_table_samples_the_papers_sets_and_quotes_its_figures(here, monkeypatch):
    monkeypatch.setattr(named, "TRAIN", None)
    done = gnnx("eval", "--suite", "argumentation", "--json", "--out", "out")
    document = json.loads(done.stdout)
    cells = {(cell["model"], cell["dataset"]): cell for cell in document["results"]}
    sets = ("pbbg-test", "pbbg-scale", "kwt")
    models = ("sum", "mean", "grounded", "neural", "auto")
    assert list(cells) == [(m, d) for d in sets for m in models]
    assert [cells[m, "kwt"]["paper_mcc"] for m in ("sum", "mean", "grounded")] == [0.57, 0.61, None]
    assert all((each["scored"], each["total"]) == (3, 5) for each in document["datasets"])
    assert "no ICCMA column" in document["notes"][0]
    assert pl.read_csv("out/results.csv")["mcc"].to_list() == [c["mcc"] for c in cells.values()]
    logged = {entry.name: entry.metrics.get("mcc") for entry in here.entries}
    assert logged["grounded on kwt"] == cells["grounded", "kwt"]["mcc"]
    assert here.entries[-1].status == "FINISHED"


def test_only_the_standard_budget_spends_time_on_unlabelled_iccma_files(tmp_path, monkeypatch):
    files = {"iccma/a/f.af": FLOATING, "iccma/a/f.labels.json": '{"DS-PR": [4]}'}
    monkeypatch.setenv("GNNX_DATA", str(write(tmp_path / "data", files | {"iccma/g.af": FLOATING})))
    assert [len(column.data) for column in evaluate().columns] == [3, 3, 3, 1]
    whole = evaluate(budget="standard").columns
    assert [(len(column.data), column.sample) for column in whole[2:]] == [(5, None), (2, None)]


def test_every_figure_follows_from_the_networks_own_answers(mine):
    result = evaluate(data=[mine], aggregators=["Sum"])
    data = load_frameworks(mine).data
    truth = data.accepted["DS-PR"] == 1
    network = load_model(rows.WEIGHTS / "sum").network
    answers = {"sum": infer(network, data, 3) > 0, "grounded": data.accepted["DS-GR"] == 1}
    assert result.results["model"].to_list() == list(answers)
    for cell in result.results.to_dicts():
        right = answers[cell["model"]] == truth
        pearson = np.corrcoef(answers[cell["model"]], truth)[0, 1] if cell["mcc"] else 0
        assert (cell["dataset"], cell["paper_mcc"]) == ("mine", None)
        assert (cell["mcc"], cell["accuracy"]) == pytest.approx((pearson, right.mean()))
        flawless = [part.all() for part in np.split(right, data.argument_offsets[1:-1])]
        assert cell["flawless"] == pytest.approx(np.mean(flawless))
    assert result.steps["mcc"][-1] == result.results["mcc"][0]
    assert result.times["model"].to_list() == ["sum", "grounded", "exact solver"]
    for part in (result.families, result.sizes):
        assert part.filter(model="sum")["arguments"].sum() == len(truth)


def test_the_solvers_rows_stand_apart_and_only_auto_searches(mine, tmp_path):
    done = gnnx("eval", "--suite", "argumentation", "--data", mine, "--out", "out")
    cells = {
        c["model"]: c for c in json.loads((tmp_path / "out/result.json").read_text())["results"]
    }
    data = load_frameworks(mine).data
    alone = [solve(unpack(data, i).framework, mode="neural").accepted for i in range(len(data))]
    assert cells["neural"]["accuracy"] == (np.concatenate(alone) == data.accepted["DS-PR"]).mean()
    assert (cells["auto"]["mcc"], cells["auto"]["proven_share"]) == (pytest.approx(1), 1)
    assert 0 < cells["neural"]["proven_share"] < 1
    assert cells["sum"]["proven_share"] is None
    assert re.search(r"─ *\n *neural .*100\.0% proven", done.stdout, re.DOTALL)
    own = evaluate(data=[mine], aggregators=["sum"], models=[SHIPPED / "seed-1"])
    assert own.results["model"].to_list() == ["sum", "grounded", "neural", "auto"]
    assert own.solver.model == SHIPPED / "seed-1"


def test_the_interval_resamples_whole_frameworks_and_the_gain_is_paired():
    def counts(model, seed, cells):
        frame = pl.DataFrame(cells, schema=["tn", "fp", "fn", "tp"], orient="row")
        return frame.with_columns(model=pl.lit(model), seed=seed, dataset=pl.lit("d"))

    right, wrong = (500, 0, 0, 500), (0, 500, 500, 0)
    mixed, perfect = [right, wrong] * 50, [right] * 100
    frameworks = [counts("grounded", 0, mixed), counts("same", 0, mixed)]
    frameworks += [counts("seeds", 0, mixed), counts("seeds", 1, perfect)]
    grounded, same, seeds = summary.intervals(pl.concat(frameworks)).to_dicts()
    # The MCC is the mean of 100 values of ±1, whose standard error is 0.1.
    assert (grounded["mcc_low"], grounded["mcc_high"]) == pytest.approx((-0.2, 0.2), abs=0.03)
    assert (same["gain_low"], same["gain_high"]) == (0, 0)
    assert (seeds["mcc_low"], seeds["mcc_high"]) == pytest.approx((0.4, 0.6), abs=0.02)


def test_what_is_unsolved_is_named_and_not_scored(tmp_path):
    files = {"hard.af": FLOATING, "easy.af": "p af 2\n1 2", "empty.tgf": ""}
    result = evaluate(data=[write(tmp_path / "set", files)], timeout=0)
    assert result.to_json()["datasets"][0]["unsolved"] == ["hard"]
    assert result.results.filter(model="grounded").select("mcc", "frameworks").row(0) == (1, 2)
    assert "1 of 3" in result.notes[0]


def test_a_plugin_trains_at_the_budget_of_the_other_rows_and_resumes(mine, here, install):
    install("aggregator", "theirs", type("Theirs", (registry.load("aggregator", "mean"),), {}))
    asked = {"aggregators": ["theirs", "sum"], "data": [mine], "train": True, "out": "out"}
    asked |= {"seeds": 2, "settings": {**TINY, "dataset": str(mine)}}
    result = evaluate(**asked)
    theirs, built_in = (row.to_json() for row in result.rows)
    assert {**theirs["config"], "aggregator": "sum"} == built_in["config"]
    assert (theirs["seeds"], theirs["config"]["budget"]) == ([0, 1], "quick")
    assert result.results.select("model", "seeds").rows() == [
        ("theirs", 2),
        ("sum", 2),
        ("grounded", 1),
    ]
    assert result.notes == ["mine is no fair test of theirs, sum, trained on it."]
    assert evaluate(**asked, resume=True).results.equals(result.results)
    assert len(here.trials) == 4
    saved = evaluate(models=["out"], data=[mine]).results
    assert saved.sort("model").equals(result.results.sort("model"))


def test_a_failed_trial_leaves_the_other_rows_and_exit_status_1(mine, plugins):
    settings = [f"--set={key}={json.dumps(value)}" for key, value in TINY.items()]
    words = ["--aggregator=raises", "--aggregator=sum", f"--set=dataset={mine}", *settings]
    done = gnnx("eval", "--suite=argumentation", "--train", "--data", mine, *words)
    assert done.exit_code == 1
    assert "raises seed 0: RuntimeError: no [bold]luck[/]" in done.stdout
    assert "Trained:  sum at budget quick" in done.stdout


def test_rows_that_were_not_trained_alike_are_told_apart_and_flagged(mine, tmp_path):
    other = untrained(tmp_path / "other", epochs=7)
    result = evaluate(aggregators=["sum"], models=[other], data=[mine])
    assert [row.name for row in result.rows] == ["sum", f"sum ({other})"]
    assert result.notes == ["The rows were not trained alike. They differ in epochs."]
    with pytest.raises(InputError, match="One table holds one task"):
        evaluate(aggregators=["sum"], models=[untrained(tmp_path / "stable", task="DC-ST")])


def test_names_stay_text_in_the_terminal_the_csv_and_the_plots(here, tmp_path, monkeypatch):
    monkeypatch.setattr(suite, "write_plots", here.real["write_plots"])
    folder = write(tmp_path / r"=[red]$\x$", {"f.af": FLOATING})
    done = gnnx("eval", "--suite", "argumentation", "--data", folder, "--out", "out")
    assert done.stdout.count(folder.name) >= 4
    assert pl.read_csv("out/results.csv")["dataset"][0] == f"'{folder.name}"
    plots = {path.stem for path in tmp_path.glob("out/*.png")}
    assert plots == {"mcc", "families", "sizes", "steps", "times"}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--suite argumentaton", "Did you mean 'argumentation'"),
        ("--aggregator summ", "Did you mean 'sum'"),
        ("--aggregator f-additive", "Add --train"),
        ("--budget huge", "Unknown budget"),
        ("--seeds 3", "need --train"),
        ("--model .hidden", "holds no model"),
        ("--data absent/", "no file or folder"),
        ("--data cardinality", "holds graphs"),
        ("--data bad", "f.apx, line 2: the argument 'b' is not declared"),
        ("--train --set aggregator=sum", "with --aggregator"),
        ("--train --set dataset=pbbg-val --set protocol=paper", "never chooses an epoch"),
        ("--out bad", "already holds files"),
    ],
)
def test_bad_input_exits_2_and_leaves_nothing_behind(tmp_path, words, message):
    write(tmp_path / "bad", {"f.apx": "arg(a).\natt(a,b)."})
    done = gnnx("eval", "--suite", "argumentation", *words.split())
    assert (done.exit_code, done.stdout) == (2, "")
    assert message in done.stderr
    assert not (tmp_path / "runs").exists()


def test_a_row_that_fails_in_scoring_costs_no_other(mine, tmp_path, install):
    class Boom(registry.load("aggregator", "sum")):
        def forward(self, hood):
            raise RuntimeError("no luck")

    install("aggregator", "boom", Boom)
    result = evaluate(aggregators=["sum"], models=[untrained(tmp_path / "b", "boom")], data=[mine])
    assert result.results["model"].to_list() == ["sum", "grounded"]
    assert "no luck" in result.failed["boom"]


def test_a_part_of_the_training_folder_is_no_fair_test(mine, tmp_path):
    run = FrameworkRun(dataset=str(mine), aggregator="sum", **TINY)
    save_model(tmp_path / "m", run, (0, 1), build_network(run, (0, 1)).state_dict())
    result = evaluate(models=[tmp_path / "m"], data=[mine / "barabasi-albert"])
    assert result.notes == ["barabasi-albert is no fair test of sum, trained on it."]


def test_a_mistyped_home_folder_is_bad_input():
    for option in "--data", "--model":
        assert gnnx("eval", "--suite", "argumentation", option, "~nobodyx/y").exit_code == 2
