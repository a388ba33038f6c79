import json

import pytest

from gnnx.core.errors import InputError, TrainingError
from gnnx.experiments import train
from gnnx.experiments.progress import Display


def test_the_saved_models_are_those_of_the_chosen_epochs(trees, tmp_path):
    result = train(dataset=trees, epochs=6, out=tmp_path, progress=False)
    cards = [json.loads(path.read_text()) for path in sorted(tmp_path.glob("*/model.json"))]
    assert [card["epoch"] for card in cards] == result.folds["epoch"].to_list()
    assert result.test_score == pytest.approx(result.folds["test_score"].mean())
    assert result.train_score == pytest.approx(result.epochs.filter(epoch=6)["fit_score"].mean())


def test_without_out_nothing_is_written(trees, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert train({"dataset": trees}, progress=False).out is None
    assert not list(tmp_path.iterdir())


def test_a_resume_refuses_changed_settings_but_not_another_machine(trees, tmp_path):
    first = train(dataset=trees, out=tmp_path, progress=False)
    with pytest.raises(InputError, match="seed was 0 and is now 1"):
        train(dataset=trees, seed=1, out=tmp_path, resume=True)
    assert train(dataset=trees, threads=1, out=tmp_path, resume=True).epochs.equals(first.epochs)


def test_a_file_of_splits_replaces_the_folds(trees, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fold = {"train": list(range(20, 400)), "validation": list(range(7, 20)), "test": [*range(3, 7)]}
    (tmp_path / "splits.json").write_text(json.dumps([fold, {**fold, "test": [401, 402]}]))
    result = train(dataset=trees, splits="splits.json", progress=False)
    assert result.config["splits"] == str(tmp_path / "splits.json")
    assert result.config["folds"] == len(result.folds) == 2
    assert set(result.epochs.filter(fold=1)["test_score"]) <= {0, 0.5, 1}


def test_a_space_is_sent_to_tune():
    with pytest.raises(InputError, match=r"cpan\.yaml, line \d+: aggregator .* gnnx tune"):
        train("cpan.yaml")


def test_an_interrupted_argumentation_run_resumes_to_the_same_numbers(
    shared_data, tmp_path, monkeypatch
):
    run = {"dataset": shared_data / "af" / "many-extensions", "aggregator": "sum"}
    run |= {"hidden": 32, "steps": 4, "epochs": 3}

    def interrupt(_, steps, detail):
        if detail.startswith("epoch 2"):
            raise KeyboardInterrupt

    with monkeypatch.context() as patched:
        patched.setattr(Display, "advance", interrupt)
        with pytest.raises(KeyboardInterrupt):
            train(run, out=tmp_path)
    assert list(tmp_path.rglob("*.safetensors"))
    assert train(run, out=tmp_path, resume=True).epochs.equals(train(run).epochs)


def test_running_out_of_memory_is_a_message(trees, plugins):
    with pytest.raises(TrainingError, match="Out of memory"):
        train(dataset=trees, aggregator="swells", progress=False)
