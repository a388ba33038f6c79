import json
import os
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

from gnnx.core.errors import InputError
from gnnx.core.jobs import plan
from gnnx.experiments import adaptive, records, report, train, tune

SPACE = {
    "aggregator": {"grid": ["sum", "mean"]},
    "lr": {"loguniform": [1e-3, 1e-1]},
    "search": {"samples": 2},
}
STEERED = {
    "aggregator": "sum",
    "epochs": 3,
    "max_folds": 2,
    "batch_size": {"choice": [64, 128]},
    "search": {"samples": 5, "algorithm": "optuna", "scheduler": "asha"},
}
BOTH = pytest.mark.parametrize("changes", [{}, STEERED], ids=["random", "optuna and asha"])

pytestmark = pytest.mark.usefixtures("inline")


@pytest.fixture(autouse=True)
def _steer_early(monkeypatch):
    monkeypatch.setattr(adaptive, "RANDOM_STARTS", 2)


def search(dataset, **changes):
    return tune(SPACE, dataset=dataset, progress=False, **changes)


@BOTH
def test_a_folds_test_labels_have_no_bearing_on_its_choices(trees, changes):
    splits = tuple(fold.split for fold in plan({}, trees).folds)
    targets = trees.data.targets.copy()
    targets[splits[0].test] = np.random.default_rng(0).permutation(targets[splits[0].test])
    honest = replace(trees, splits=splits)
    scrambled = replace(honest, data=replace(trees.data, targets=targets))

    before, after = search(honest, **changes), search(scrambled, **changes)

    def own(result):
        rows = result.epochs.filter(fold=0)
        configs = [result.configs[number] for number in rows["trial"]]
        choice = result.folds.filter(fold=0).select("trial", "epoch").row(0)
        return choice, configs, rows.drop("test_score").rows()

    assert own(before) == own(after)
    assert before.folds["test_score"][0] > after.folds["test_score"][0] + 0.1
    assert not before.epochs.filter(fold=1).equals(after.epochs.filter(fold=1))


@BOTH
def test_the_order_in_which_trials_end_changes_nothing(trees, inline, changes):
    first = search(trees, **changes)
    in_turn, inline.ran, inline.at_once = inline.ran, [], 3
    second = search(trees, **changes)
    assert inline.ran != in_turn
    assert first.epochs.equals(second.epochs)
    assert (first.best, first.configs) == (second.best, second.configs)


def test_optuna_and_asha_steer_each_fold_apart(trees):
    result = search(trees, **STEERED)
    rates = result.trials.group_by("study", maintain_order=True).agg("lr")["lr"].to_list()
    assert rates[0][:2] == rates[1][:2]
    assert rates[0][2:] != rates[1][2:]
    stopped = result.trials.filter(status="stopped")["trial"].to_list()
    assert stopped
    assert result.epochs.filter(pl.col("trial").is_in(stopped))["epoch"].max() == 1


def test_the_leaderboard_is_nested_within_each_variant(trees):
    result = search(trees)
    alone = search(trees, aggregator="sum")
    assert result.leaderboard["aggregator"].to_list() == ["sum", "mean"]
    assert result.leaderboard["test_score"].to_list() == [alone.best.test_score, 0.5]
    assert result.best.validation_score == result.trials["validation_score"].max()
    assert result.best.test_score == pytest.approx(result.folds["test_score"].mean())
    assert result.baseline == ("majority class", 0.5)


def test_best_yaml_trains_to_the_same_numbers(trees):
    result = search("cardinality", **trees.defaults)
    again = train(result.out / "best.yaml", progress=False)
    rows = result.epochs.filter(trial=result.best.trial)
    assert again.epochs.drop("trial").equals(rows.drop("trial"))
    assert again.validation_score == result.best.validation_score
    for name in ("trials", "leaderboard", "folds"):
        table = pl.read_parquet(result.out / f"{name}.parquet")
        assert pl.read_csv(result.out / f"{name}.csv", schema=table.schema).equals(table)


def test_the_paper_protocol_is_called_optimistic_everywhere(trees, inline):
    result = search(trees, protocol="paper")
    assert result.folds.select("trial", "epoch").n_unique() == 1
    assert result.to_json()["optimistic"]
    assert "optimistic" in (result.out / "leaderboard.csv").read_text()
    assert "optimistic" in inline.entries[0].tags["protocol"]


def test_a_failed_trial_has_its_cause_and_no_rank(trees, plugins):
    result = search(trees, aggregator={"grid": ["raises", "diverges", "swells", "mean"]}, lr=0.01)
    assert result.trials["status"].to_list() == ["failed", "failed", "failed", "finished"]
    assert result.failed["error"][0] == "RuntimeError: no [bold]luck[/]"
    assert "no longer finite" in result.failed["error"][1]
    assert result.failed["error"][2].startswith("Out of memory")
    assert result.best.config["aggregator"] == "mean"
    assert result.leaderboard["test_score"].to_list() == [0.5, None, None, None]


def test_a_search_in_which_every_trial_fails_has_no_best(trees, plugins):
    result = search(trees, aggregator="raises")
    assert json.loads((result.out / "result.json").read_text())["best"] is None
    assert not (result.out / "best.yaml").exists()


@BOTH
def test_a_resumed_search_keeps_its_trials_and_equals_an_undisturbed_one(trees, inline, changes):
    whole = search(trees, **changes)
    inline.ran, inline.interrupt_after = [], 3
    with pytest.raises(KeyboardInterrupt):
        search(trees, out="cut", **changes)
    inline.interrupt_after = None
    resumed = search(trees, out="cut", resume=True, **changes)
    assert sorted(inline.ran) == list(whole.configs)
    assert resumed.epochs.equals(whole.epochs)
    assert resumed.best == whole.best


@pytest.mark.parametrize("command", [tune, train])
def test_whichever_write_is_cut_short_a_resume_gives_the_same_files(trees, monkeypatch, command):
    monkeypatch.setenv("GNNX_CHECKPOINT_SECONDS", "0")
    run = {"dataset": trees, "aggregator": "sum", "max_folds": 1, "progress": False}
    rename, writes = Path.replace, SimpleNamespace(done=0, allowed=None)

    def cut_short(partial, path):
        writes.done += 1
        if writes.done == writes.allowed:
            partial.write_bytes(partial.read_bytes()[:20])
            rename(partial, partial.with_name(".killed.partial"))
            raise KeyboardInterrupt
        return rename(partial, path)

    def files(out):
        timed = ("*.json", "trials.*")
        paths = (path for path in Path(out).rglob("*") if path.is_file())
        return {
            path.relative_to(out): any(map(path.match, timed)) or path.read_bytes()
            for path in paths
        }

    monkeypatch.setattr(Path, "replace", cut_short)
    command({}, out="whole", **run)
    assert writes.done > 8
    for allowed in range(1, writes.done + 1):
        writes.done, writes.allowed = 0, allowed
        with pytest.raises(KeyboardInterrupt):
            command({}, out=f"cut-{allowed}", **run)
        command({}, out=f"cut-{allowed}", resume=True, **run)
        assert files(f"cut-{allowed}") == files("whole")


@pytest.mark.parametrize(("worth", "again"), [(0, []), (3600, [0, 1, 2, 3])], ids=["long", "short"])
def test_a_power_cut_costs_only_short_trials(trees, inline, monkeypatch, worth, again):
    flushed = set()
    monkeypatch.setattr(records, "SECONDS_WORTH_FLUSHING", worth)
    monkeypatch.setattr(os, "fsync", lambda file: flushed.add(os.fstat(file.fileno()).st_ino))
    before = search(trees, out="out")
    for path in Path("out").rglob("*"):
        if path.is_file() and path.stat().st_ino not in flushed:
            path.write_bytes(b"")
    assert search(trees, out="out", resume=True).epochs.equals(before.epochs)
    assert inline.ran[4:] == again


def test_a_resume_takes_more_samples_and_names_any_other_change(trees, inline):
    search(trees, out="out", search={"samples": 1})
    search(trees, out="out", resume=True)
    assert inline.ran == [0, 1, 2, 3]
    relabelled = replace(trees, data=replace(trees.data, targets=1 - trees.data.targets))
    for dataset, changes, message in [
        (trees, {"epochs": 5}, "epochs was 2 and is now 5"),
        (trees, {"lr": {"uniform": [0.1, 1]}}, r'lr was \{"loguniform"'),
        (relabelled, {}, "dataset_hash was"),
        (trees, {"search": {"samples": 1}}, "more trials"),
    ]:
        with pytest.raises(InputError, match=message):
            search(dataset, out="out", resume=True, **changes)


def test_bad_input_writes_nothing(trees, inline):
    with pytest.raises(InputError):
        search(trees, epochs=0)
    assert not list(Path().iterdir())
    assert not inline.entries


def test_the_argumentation_network_is_tuned_and_trained_in_the_same_way(shared_data):
    small = {"hidden": 32, "steps": 4, "epochs": 2, "epoch_size": 60, "search": {"samples": 1}}
    dataset = shared_data / "af" / "many-extensions"
    result = tune("agnn.yaml", dataset=dataset, aggregator="sum", progress=False, **small)
    again = train(result.out / "best.yaml", threads=2, progress=False)
    assert (result.metric, result.baseline.name) == ("mcc", "grounded")
    assert again.to_json()["test_mcc"] == result.best.test_score
    assert again.epochs.equals(result.epochs)


def test_an_aggregator_without_attention_is_one_variant_whichever_it_draws(trees, tmp_path):
    drawn = {"attention": {"choice": ["gat", "bilinear"]}, "search": {"samples": 6}}
    result = search(trees, aggregator={"grid": ["sum", "original"]}, **drawn)
    board = result.leaderboard.sort("aggregator", "attention")
    assert board.select("aggregator", "attention").rows() == [
        ("original", "bilinear"),
        ("original", "gat"),
        ("sum", None),
    ]
    assert board["trials"][-1] == 6
    assert board["test_score"].null_count() == 0
    report(result.out, out=tmp_path / "page")
    table = (tmp_path / "page/tables/leaderboard.md").read_text()
    assert "original + gat" in table
    assert "| sum " in table
    assert "sum +" not in table
