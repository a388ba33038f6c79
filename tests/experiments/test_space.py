from collections import defaultdict

import pytest

from gnnx.core.errors import InputError
from gnnx.experiments.preparation import prepare
from gnnx.experiments.settings import assignment, read_settings
from gnnx.experiments.space import read_space


def prepared(*assignments):
    return prepare(read_settings("cpan.yaml", map(assignment, assignments)))


def values_by_number(search):
    return {slot.number: slot.values for study in search.studies for slot in study}


def test_all_ten_variants_are_given_the_same_samples():
    by_variant = defaultdict(list)
    for values in map(dict, values_by_number(prepared("search.samples=3")).values()):
        by_variant[values.pop("aggregator"), values.pop("attention")].append(values)
    samples = by_variant["original", "gat"]
    assert len(by_variant) == 10
    assert len({sample["weight_decay"] for sample in samples}) == 3
    assert all(others == samples for others in by_variant.values())


def test_more_samples_change_no_earlier_trial_and_another_seed_does():
    few = values_by_number(prepared())
    assert few.items() <= values_by_number(prepared("search.samples=5")).items()
    assert few != values_by_number(prepared("seed=1"))


def test_the_small_budget_belongs_to_the_dataset_and_not_to_the_file():
    assert not {"epochs", "folds", "max_folds"} & read_settings("cpan.yaml").values.keys()


def test_draws_fill_their_ranges():
    space = read_space(
        {
            "a": {"Log-Uniform": [1e-6, 1]},
            "b": {"integer": [2, 4]},
            "c": {"uniform": [-1, 1]},
            "search.samples": 400,
        }
    )
    a, b, c = zip(*(sample.values() for sample in space.samples(0)), strict=True)
    assert 1e-6 <= min(a) < max(a) <= 1
    assert 160 < sum(value < 1e-3 for value in a) < 240
    assert set(b) == {2, 3, 4}
    assert -1 <= min(c) < -0.9 < 0.9 < max(c) <= 1


def test_no_sample_comes_twice():
    space = read_space({"a": {"choice": [1, 2]}, "b": {"integer": [1, 2]}, "search.samples": 9})
    assert sorted((s["a"], s["b"]) for s in space.samples(0)) == [(1, 1), (1, 2), (2, 1), (2, 2)]


@pytest.mark.parametrize(
    ("space", "trials"),
    [
        ({"aggregator": {"grid": ["sum", "attention"]}, "options": {"heads": {"grid": [1, 2]}}}, 3),
        (
            {"aggregator": {"grid": ["sum", "scaled"]}, "attention": {"grid": ["gat", "bilinear"]}},
            3,
        ),
    ],
)
def test_no_trial_comes_twice_for_a_setting_that_it_ignores(space, trials):
    assert len(prepare(read_settings(space)).epochs) == trials


def test_the_papers_space_draws_only_what_it_names():
    assert prepared().space.drawn.keys() == {"batch_size", "dropout", "weight_decay"}


def test_an_option_goes_only_to_the_variants_that_declare_it():
    search = prepared("aggregator={grid: [sum, attention]}", "options.heads={choice: [2]}")
    options = {
        values["aggregator"]: search.job_of(values).run.options
        for values in values_by_number(search).values()
    }
    assert options == {"sum": {}, "attention": {"heads": 2}}


@pytest.mark.parametrize(
    ("assignments", "message"),
    [
        ("epoch=3", "Did you mean 'epochs'"),
        ("search.sample=3", "Did you mean 'samples'"),
        ("aggregator={grid: [sum, aditive]}", "Did you mean 'additive'"),
        ("options.haeds=2; aggregator=attention", "Did you mean 'heads'"),
        ("dataset=cardinalty", "Did you mean 'cardinality'"),
        ("lr={unifrom: [0, 1]}", "Did you mean 'uniform'"),
        ("lr=[1, 2]", "bare list"),
        ("lr={uniform: [1, 0.1]}", "lower end first"),
        ("lr={loguniform: [0, 1]}", "above zero"),
        ("lr={uniform: [0, .inf]}", "finite"),
        ("lr={grid: []}", "list of values"),
        ("lr={grid: [1, 1]}", "each value once"),
        ("lr={grid: [1], choice: [2]}", "exactly one"),
        ("hidden={integer: [1.5, 4]}", "whole"),
        ("hidden={uniform: [8, 16]}", "hidden takes whole numbers"),
        ("samples=3", "Did you mean 'search.samples'"),
        ("search.algorithm=optnua", "Did you mean 'optuna'"),
        ("dropout={uniform: [0, 1.01]}", "dropout="),
        ("batch_size={choice: [1, 2, 3, 4, 5, 6, 7, 0]}; search.samples=1", "batch_size=0"),
        ("search.samples=0", "samples=0"),
        ("search.samples=1000000000", "the limit is 10,000"),
        ("search.samples=500; search.scheduler=asha", "the limit is 10,000"),
        ("search.algorithm=grid", "drawn at random"),
        ("search.scheduler=asha; protocol=paper", "protocol=nested"),
        ("search.gpus_per_trial=99", "GPU"),
        ("search.cpus=9999", "core"),
        ("splits=missing.json", "missing.json"),
        *(
            (f"{key}={{grid: [2, 3]}}", f"{key} cannot be a range")
            for key in ("dataset", "seed", "folds", "max_folds", "repeats", "splits", "protocol")
        ),
        ("task={choice: [DS-PR, DC-PR]}", "task cannot be a range"),
    ],
)
def test_an_impossible_search_is_refused(assignments, message):
    with pytest.raises(InputError) as caught:
        prepared(*assignments.split("; "))
    assert message in str(caught.value)


@pytest.mark.parametrize(
    "line",
    ["epoch: 3", "lr: -1", "aggregator: smu", "lr: {uniform: [2, 1]}", "search: {samples: 0}"],
)
def test_an_error_names_its_file_and_line(tmp_path, line):
    path = tmp_path / "space.yaml"
    path.write_text(f"dataset: cardinality\n\n{line}\n")
    with pytest.raises(InputError, match=r"space\.yaml, line 3: "):
        prepare(read_settings(path))
