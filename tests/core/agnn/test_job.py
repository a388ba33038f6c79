import json
import shlex
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file

from gnnx.core.agnn import learner
from gnnx.core.agnn.inference import infer
from gnnx.core.agnn.optimisers import learning_rate
from gnnx.core.agnn.run import FrameworkRun
from gnnx.core.agnn.saved import load_model
from gnnx.core.checkpoints import CHECKPOINT, Checkpoints
from gnnx.core.data import UNKNOWN, Dataset, Split
from gnnx.core.errors import InputError, TrainingError
from gnnx.core.jobs import merit, plan
from gnnx.core.metrics import confusion, mcc

SMALL = {"hidden": 16, "steps": 3, "train_steps": 2, "epochs": 3, "batch_size": 10, "threads": 1}
FOLD = "repeat-0-fold-0"


@pytest.fixture
def dataset(random_frameworks):
    return Dataset("random", random_frameworks(60))


def train(dataset, on_epoch=None, models=None, **settings):
    job = plan({**SMALL, "device": "cpu", **settings}, dataset)
    return job.train(job.folds, on_epoch, models)


def interrupt(dataset, models, **settings):
    def stop(row):
        if row.epoch == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(dataset, stop, models, **settings)
    return models / FOLD / CHECKPOINT


@pytest.mark.parametrize("aggregator", ["sum", "mean", "max", "attention", "conv"])
def test_it_learns_which_arguments_are_unattacked(dataset, aggregator):
    rows = train(dataset, aggregator=aggregator, epochs=40, lr=0.02)
    assert rows[-1].test_score > 0.9
    assert [row.fit_score is None for row in rows] == [True] * 39 + [False]


def test_the_seed_sets_the_numbers_and_the_threads_do_not(dataset, monkeypatch):
    monkeypatch.setattr(learner, "SHARD", 20)
    rows = train(dataset)
    assert rows == train(dataset, threads=3)
    assert rows != train(dataset, seed=1)


def test_shards_add_up_to_the_whole_batch(dataset, monkeypatch):
    whole = train(dataset, optimiser="adamw")
    monkeypatch.setattr(learner, "SHARD", 3)
    assert train(dataset, optimiser="adamw")[-1][:6] == pytest.approx(whole[-1][:6], rel=1e-3)


@pytest.mark.parametrize("aggregator", ["sum", "mean", "max", "attention", "conv"])
@pytest.mark.parametrize("steps", [1, 6])
def test_colours_change_no_gradient(network, random_frameworks, monkeypatch, aggregator, steps):
    batch, nodes = random_frameworks(30, density=0.1), []

    def gradients():
        model = network(aggregator)
        model.register_forward_pre_hook(lambda _, given: nodes.append(given[0].nodes))
        pupil = learner.Learner(model, FrameworkRun(dataset="", task="DS-PR"))
        monkeypatch.setattr(pupil.optimisers, "step", lambda _: None)
        return pupil.step(batch, steps, 0).loss, [weight.grad for weight in model.parameters()]

    found = gradients()
    monkeypatch.setattr(learner, "compressed", lambda edges, _: (edges, None))
    torch.testing.assert_close(found, gradients(), rtol=1e-4, atol=1e-6)
    assert nodes[0] < 0.8 * nodes[1]


@pytest.mark.parametrize("settings", [{"epoch_size": 20}, {"budget": "paper"}])
def test_a_resumed_run_equals_an_undisturbed_one(dataset, tmp_path, settings):
    expected = train(dataset, None, tmp_path / "a", epochs=4, **settings)
    checkpoint = interrupt(dataset, tmp_path / "b", epochs=4, **settings)
    reported = []
    assert train(dataset, reported.append, tmp_path / "b", epochs=4, **settings) == expected
    assert reported == expected
    for name in ("model.safetensors", "model.json"):
        assert len({(tmp_path / run / FOLD / name).read_bytes() for run in "ab"}) == 1
    assert not checkpoint.exists()


def test_resuming_repeats_no_epoch(dataset, tmp_path, monkeypatch):
    interrupt(dataset, tmp_path)
    calls, step = [], learner.Learner.step
    monkeypatch.setattr(learner.Learner, "step", lambda *given: calls.append(1) or step(*given))
    train(dataset, None, tmp_path)
    assert len(calls) == 5  # one epoch of 48 frameworks


def test_a_trial_that_saves_no_model_resumes_from_its_checkpoints(dataset, tmp_path, monkeypatch):
    job = plan({**SMALL, "device": "cpu"}, dataset)
    expected = job.train(job.folds, None, None, Checkpoints(tmp_path, 3600))
    assert not list(tmp_path.iterdir())
    with pytest.raises(ZeroDivisionError):
        job.train(job.folds, lambda row: 1 / (row.epoch - 2), None, Checkpoints(tmp_path, 0))
    calls, step = [], learner.Learner.step
    monkeypatch.setattr(learner.Learner, "step", lambda *given: calls.append(1) or step(*given))
    assert job.train(job.folds, None, None, Checkpoints(tmp_path)) == expected
    assert len(calls) == 5


def test_a_foreign_newer_or_damaged_checkpoint_is_refused(dataset, tmp_path):
    path = interrupt(dataset, tmp_path)
    with pytest.raises(InputError, match="other settings"):
        train(dataset, None, tmp_path, lr=0.5)
    with safe_open(path, "pt") as file:
        about = {**file.metadata(), "format_version": "2"}
    save_file({name: x.clone() for name, x in load_file(path).items()}, path, about)
    with pytest.raises(InputError, match="checkpoint format 2"):
        train(dataset, None, tmp_path)
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(InputError, match="damaged"):
        train(dataset, None, tmp_path)


def test_a_checkpoint_that_does_not_fit_is_refused(dataset, tmp_path, misfit):
    misfit(interrupt(dataset, tmp_path))
    with pytest.raises(InputError, match="damaged; delete it"):
        train(dataset, None, tmp_path)


def test_the_saved_model_is_the_best_on_validation(dataset, tmp_path):
    job = plan({**SMALL, "epochs": 8, "lr": 0.02}, dataset)
    best = max(job.train(job.folds, None, tmp_path), key=merit)
    model, held = load_model(tmp_path / FOLD), dataset.data.select(job.folds[0].split.validation)
    logits = infer(model.network, held, model.run.steps)
    assert model.card["epoch"] == best.epoch
    assert mcc(confusion(logits > 0, held.accepted["DS-PR"])) == model.card["validation_score"]
    labels = torch.from_numpy(held.accepted["DS-PR"]).float()
    loss = torch.nn.functional.binary_cross_entropy_with_logits(torch.from_numpy(logits), labels)
    assert float(loss) == pytest.approx(best.validation_loss, rel=1e-4)


def test_a_card_that_does_not_fit_its_weights_is_refused(dataset, tmp_path):
    train(dataset, None, tmp_path, epochs=1)
    card = json.loads((tmp_path / FOLD / "model.json").read_text())
    card["run"]["hidden"] = 8
    (tmp_path / FOLD / "model.json").write_text(json.dumps(card))
    with pytest.raises(InputError, match="cannot be loaded"):
        load_model(tmp_path / FOLD)


def test_test_labels_change_nothing_but_the_test_score(dataset):
    split = Split(*np.split(np.arange(60), [40, 50]))
    labels = dataset.data.accepted["DS-PR"].copy()
    labels[dataset.data.argument_offsets[50] :] ^= 1
    flipped = replace(dataset.data, accepted={"DS-PR": labels})
    one, other = (train(Dataset("x", data, (split,)), lr=0.05) for data in (dataset.data, flipped))
    assert [row._replace(test_score=-row.test_score) for row in one] == other


def test_unsolved_frameworks_take_no_part(dataset):
    dataset.data.accepted["DS-PR"][: dataset.data.argument_offsets[10]] = UNKNOWN
    split = plan(SMALL, dataset).folds[0].split
    assert [len(part) for part in vars(split).values()] == [40, 5, 5]
    assert sorted(np.concatenate(list(vars(split).values()))) == list(range(10, 60))


def test_the_baseline_accepts_the_grounded_extension(dataset):
    labels = dataset.data.accepted["DS-PR"]
    data = replace(dataset.data, accepted={"DS-PR": labels, "DS-GR": 1 - labels})
    job = plan(SMALL, Dataset("x", data))
    assert job.baseline(job.folds[0]) == ("grounded", -1.0)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"task": "dc-st"}, "no labels for task=DC-ST"),
        ({"task": "DS-XX"}, "Choices"),
        ({"budget": "fast"}, "Choices: paper, quick, standard"),
        ({"layers": 3}, "Unknown key 'layers'"),
        ({"steps": 0}, "steps=0"),
    ],
)
def test_bad_settings_name_their_cause(dataset, settings, cause):
    with pytest.raises(InputError, match=cause):
        plan(settings, dataset)


def test_two_frameworks_are_too_few(random_frameworks):
    with pytest.raises(InputError, match="three different ones"):
        plan({}, Dataset("two", random_frameworks(2)))


def test_divergence_is_an_error(dataset):
    with pytest.raises(TrainingError, match="lower lr"):
        train(dataset, lr=1e30)


def test_the_paper_budget_cycles_its_rate_in_each_epoch():
    run = FrameworkRun(dataset="pbbg", budget="Paper")
    rates = [learning_rate(run, done, 1001) for done in (0, 500, 1000, 1501)]
    assert rates == pytest.approx([1.1e-7, 1e-4, 1.1e-7, 1e-4], rel=0.01)
    assert (run.hidden, run.steps, run.train_steps, run.batch_size) == (128, 32, None, 50)


def test_the_command_names_what_differs_from_the_budget():
    run = FrameworkRun(dataset="my set", budget="quick", train_steps=None, options={"heads": 2})
    assert shlex.split(run.command())[3::2] == [
        "dataset=my set",
        "aggregator=attention",
        "task=DS-PR",
        "budget=quick",
        "train_steps=null",
        "options.heads=2",
    ]


def test_copies_of_a_framework_stay_on_one_side_of_a_split(random_frameworks):
    copies = random_frameworks(20).select(np.arange(200) % 20)
    split = plan(SMALL, Dataset("copies", copies)).folds[0].split
    originals = [set(part % 20) for part in vars(split).values()]
    assert all(originals)
    assert sum(map(len, originals)) == 20
