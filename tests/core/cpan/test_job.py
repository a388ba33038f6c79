import json
import weakref
from dataclasses import replace
from threading import get_ident

import numpy as np
import pytest
import torch

from gnnx.core.arrays import spans
from gnnx.core.cpan import job as job_module
from gnnx.core.cpan.batches import Batcher
from gnnx.core.cpan.classifier import colour_for, load_classifier
from gnnx.core.cpan.stacked import Packed, Resident, unpack
from gnnx.core.cpan.traced import Route, SymbolicBatch
from gnnx.core.data import Dataset, Split
from gnnx.core.errors import InputError, TrainingError
from gnnx.core.jobs import merit, plan
from gnnx.core.optimiser import FlatAdam
from gnnx.core.plugins import Aggregator, properties_of
from gnnx.core.tracing.program import Program
from gnnx.datasets import load_dataset


def rows_of(dataset, models=None, **settings):
    job = plan(settings, dataset)
    return job.train(job.folds, models=models)


def test_a_fold_depends_on_the_seed_alone(dataset):
    job = plan({}, dataset)
    rows = job.train(job.folds)
    torch.manual_seed(99)
    state = torch.get_rng_state()
    assert job.train(job.folds[::-1]) == rows
    assert job.train(job.folds[1:2]) == rows[3:6]
    assert torch.equal(torch.get_rng_state(), state)
    assert rows_of(dataset, seed=1) != rows


def test_an_untraced_plugins_results_get_their_real_gradient_and_are_freed(dataset, install):
    results, gradients = [], []

    class Untraced(Aggregator):
        def forward(self, hood):
            out = hood.sum()
            if out.requires_grad:
                results.append(weakref.ref(out))
                out.register_hook(lambda grad: gradients.append(grad.std().item()))
            return out

    install("aggregator", "untraced", Untraced)
    rows_of(dataset, aggregator="untraced", max_folds=1)
    assert min(gradients) > 0
    assert not any(result() is not None for result in results)


def test_worker_processes_give_the_same_rows_and_models(dataset, monkeypatch, tmp_path):
    alone = rows_of(dataset, tmp_path / "alone", threads=1)
    monkeypatch.setattr(job_module, "_WORTH_PROCESSES", 0)
    job, seen = plan({"threads": 2}, dataset), []
    assert job.train(job.folds, seen.append, tmp_path / "shared") == alone == sorted(seen)
    one, other = (
        tmp_path / name / "repeat-0-fold-2/model.safetensors" for name in ("alone", "shared")
    )
    assert one.read_bytes() == other.read_bytes()


@pytest.mark.usefixtures("small_passes_shared")
def test_one_fold_shares_its_work_among_threads_and_gets_the_same_rows(dataset, monkeypatch):
    settings = {"max_folds": 1, "hidden": 600, "layers": 2, "features": "both", "batch_size": 20}
    alone, cut, cutters = rows_of(dataset, threads=1, **settings), Batcher.cut, set()
    monkeypatch.setattr(job_module, "_WORTH_THREADS", 0)
    monkeypatch.setattr(Batcher, "cut", lambda *given: cutters.add(get_ident()) or cut(*given))
    assert rows_of(dataset, threads=3, **settings) == alone
    assert len(cutters) > 1


@pytest.mark.parametrize("workers", [1, 2])
def test_divergence_is_an_error_and_not_a_score(dataset, monkeypatch, workers):
    monkeypatch.setattr(job_module, "_WORTH_PROCESSES", 0)
    with pytest.raises(TrainingError, match="no longer finite in epoch 1"):
        rows_of(dataset, lr=1e30, threads=workers)


@pytest.mark.parametrize(
    "settings", [{"batch_size": 1, "readout": "sum"}, {"layers": 30}, {"hidden": 1}]
)
def test_odd_shapes_and_a_rare_class_train(dataset, settings):
    targets = dataset.data.targets.copy()
    targets[5] = 2
    rare = replace(dataset, data=replace(dataset.data, targets=targets, classes=("a", "b", "c")))
    assert [row.epoch for row in rows_of(rare, epochs=1, lr=1e-4, **settings)] == [1, 1, 1]


@pytest.mark.parametrize("protocol", ["nested", "paper"])
@pytest.mark.parametrize("stacked", [False, True])
def test_the_saved_model_is_that_of_the_stated_epoch(dataset, tmp_path, protocol, stacked):
    job, rows = plan({"epochs": 8, "protocol": protocol, "features": "both"}, dataset), []
    if stacked:
        job.train_stacked(job.folds, rows.append, tmp_path, "cpu")
    else:
        job.train(job.folds, rows.append, tmp_path)
    for fold in job.folds:
        own = [row for row in rows if row.fold == fold.fold]
        chosen = max(own, key=merit) if protocol == "nested" else own[-1]
        part = fold.split.validation
        chances = load_classifier(tmp_path / fold.name).probabilities(dataset.data)
        loss = -np.log(chances[part, dataset.data.targets[part]]).mean()
        assert loss == pytest.approx(chosen.validation_loss, rel=1e-3)
        assert (
            json.loads((tmp_path / fold.name / "model.json").read_text())["epoch"] == chosen.epoch
        )


def test_a_plugin_that_is_not_stackable_sees_one_unpadded_fold(dataset, install):
    seen = []

    class Nosy(Aggregator):
        def forward(self, hood):
            if self.training:
                seen.append(int(hood.size.numel() + 0 * hood.size.sum().item()))
            return hood.sum()

    install("aggregator", "nosy", Nosy)
    job = plan({"aggregator": "nosy", "epochs": 1, "layers": 1, "batch_size": 100}, dataset)
    job.train_stacked(job.folds, lambda row: None, None, "cpu")
    assert seen == [np.diff(dataset.data.node_offsets)[f.split.train].sum() for f in job.folds]


class Tied(Aggregator):
    pure = stackable = True

    def __init__(self, width, context):
        super().__init__(width, context)
        self.linear, self.other = torch.nn.Linear(width, width), torch.nn.Linear(width, width)
        self.net = torch.nn.Sequential(self.linear, torch.nn.Tanh(), self.other)
        self.other.weight = self.linear.weight

    def forward(self, hood):
        return self.net(hood.sum())


class Histogram(Aggregator):
    pure = stackable = True

    def __init__(self, width, context):
        super().__init__(width, context)
        self.register_buffer("ones", torch.ones(sum(context.degrees)))

    def forward(self, hood):
        return hood.sum() * self.ones.mean()


@pytest.mark.parametrize("plugin", [Tied, Histogram])
def test_shared_weights_and_shapes_that_vary_survive_stacking(dataset, install, tmp_path, plugin):
    install("aggregator", "theirs", plugin)
    job, rows = plan({"aggregator": "theirs", "epochs": 2, "dropout": 0, "lr": 1e-3}, dataset), []
    job.train_stacked(job.folds, rows.append, tmp_path, "cpu")
    expected = [row.train_loss for row in job.train(job.folds)]
    assert [row.train_loss for row in sorted(rows)] == pytest.approx(expected, rel=1e-2)
    assert load_classifier(tmp_path / job.folds[0].name).blueprint.run == job.run


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda g: {"neighbours": g.neighbours % 3}, "of neighbours is"),
        (lambda g: {"neighbours": g.neighbours + 1}, "of neighbours is"),
        (lambda g: {"targets": g.targets + 1}, "of targets is 2"),
        (lambda g: {"node_labels": g.node_labels[:, 0]}, "Expected node_labels"),
    ],
)
def test_inconsistent_arrays_never_reach_a_kernel(graphs, change, message):
    with pytest.raises(InputError, match=message):
        plan({}, Dataset("theirs", replace(graphs, **change(graphs))))


def test_a_split_that_trains_on_its_test_graphs_is_refused(graphs):
    split = Split(np.arange(30), np.arange(30, 35), np.arange(6))
    with pytest.raises(InputError, match="position 0 more than once"):
        plan({}, Dataset("theirs", graphs, (split,)))


def test_one_fixed_split_is_enough(dataset):
    single = replace(dataset, splits=(Split(*np.split(np.arange(42), [30, 36])),))
    assert len(rows_of(single)) == 3


def test_a_newer_model_format_is_refused_by_name(dataset, tmp_path):
    rows_of(dataset, tmp_path, max_folds=1)
    card = tmp_path / "repeat-0-fold-0" / "model.json"
    card.write_text(card.read_text().replace('"format_version": 1', '"format_version": 2'))
    with pytest.raises(InputError, match="model format 2"):
        load_classifier(card.parent)


def test_folds_must_agree_with_fixed_splits(dataset):
    fixed = replace(dataset, splits=tuple(fold.split for fold in plan({"folds": 4}, dataset).folds))
    assert plan({}, fixed).run.folds == 4
    with pytest.raises(InputError, match="fixed splits have 4"):
        plan({"folds": 5}, fixed)


@pytest.fixture(params=["stars", "REDDIT-BINARY"])
def unlabelled(request, pack_graphs):
    if request.param == "stars":
        stars = [(n, [(0, i) for i in range(1, n)]) for n in range(1, 400, 7)][:40]
        return Dataset("stars", pack_graphs(stars), defaults={"readout": "mean"})
    return load_dataset(request.getfixturevalue("shared_data") / "tu" / "REDDIT-BINARY.zip")


@pytest.mark.parametrize("attention", ["gat", "bilinear"])
def test_original_gives_all_equal_nodes_the_same_state(unlabelled, tmp_path, attention):
    settings = {"aggregator": "original", "attention": attention, "max_folds": 1, "epochs": 1}
    assert rows_of(unlabelled, tmp_path, **settings)[0].test_score == 0.5
    classifier = load_classifier(tmp_path / "repeat-0-fold-0")
    model, encoding, chosen = classifier.model, classifier.blueprint.encoding, np.arange(32)

    FlatAdam(model)
    colouring = colour_for(properties_of(model), unlabelled.data, encoding, 4)
    data, symbolic = (
        Resident(unlabelled.data, encoding, "cpu"),
        SymbolicBatch(colouring, [Route.LINEAR_FIRST] * 4),
    )
    packed = data.pack(chosen[None], data.upload(chosen[None]))
    plain = unpack(Packed(*(part[0] for part in packed)), len(chosen))
    states, symbol = plain.features, symbolic.features
    for depth, layer in enumerate(model.layers, 1):
        states, symbol = layer(plain, depth, states), layer(symbolic, depth, symbol)
        traced, _ = Program(symbol, symbolic.inputs).forward(Batcher(colouring.levels).cut(chosen))
        assert (traced == traced[0]).all()
        assert (states == states[0]).all()


@pytest.mark.parametrize("stacked", [False, True])
def test_standardising_equals_training_on_attributes_scaled_by_the_training_graphs(
    dataset, tmp_path, stacked
):
    graphs, settings = dataset.data, {"epochs": 1, "dropout": 0, "aggregator": "mean", "lr": 1e-4}
    raw = graphs.node_attributes * np.float32([1e4, 1e-3, 0]) + np.float32([0, 0.01, 7])
    given = replace(graphs, node_attributes=raw)
    job = plan({**settings, "features": "standardised"}, replace(dataset, data=given))
    rows = []
    if stacked:
        job.train_stacked(job.folds, rows.append, tmp_path, "cpu")
    else:
        rows = job.train(job.folds, models=tmp_path)
    for fold, row in zip(job.folds, rows, strict=True):
        trained_on = raw[spans(graphs.node_offsets, fold.split.train)]
        scaled = (raw - trained_on.mean(0)) / (trained_on.std(0) + np.float32([0, 0, 1]))
        by_hand = replace(dataset, data=replace(graphs, node_attributes=scaled))
        [expected] = plan({**settings, "features": "both"}, by_hand).train([fold])
        assert row.train_loss == pytest.approx(expected.train_loss, rel=1e-3)
        chances = load_classifier(tmp_path / fold.name).probabilities(given)
        loss = -np.log(chances[fold.split.validation, graphs.targets[fold.split.validation]])
        assert loss.mean() == pytest.approx(expected.validation_loss, rel=1e-3)


def test_the_defaults_learn_on_a_set_whose_raw_sums_kill_the_classifier(shared_data):
    enzymes = load_dataset(shared_data / "tu" / "ENZYMES.zip")
    assert rows_of(enzymes, max_folds=1, epochs=50)[-1].fit_score > 0.4


class Sources(Aggregator):
    pure = True

    def forward(self, hood):
        return hood.neighbours


def test_a_row_for_each_source_is_an_error_that_names_the_shapes(dataset, install):
    install("aggregator", "theirs", Sources)
    with pytest.raises(TrainingError, match=r"Sources returned .*\[nodes, out_width\]"):
        rows_of(dataset, aggregator="theirs")
