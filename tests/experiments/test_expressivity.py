import json

import pytest
import torch
from typer.testing import CliRunner

from gnnx.cli.app import app
from gnnx.core.errors import InputError
from gnnx.core.plugins import Aggregator
from gnnx.experiments.expressivity import evaluate

RING = "ring, complete"
BLIND = {
    "original": {"multiples", RING},
    "attention": {"multiples", RING},
    "additive": set(),
    "scaled": set(),
    "f-additive": set(),
    "f-scaled": set(),
    "sum": {"equal sums"},
    "mean": {"multiples", "equal means", "equal sums", RING},
    "max": {"multiples", "equal sets", "equal means", "equal sums", RING},
    "conv": {"multiples", "equal sums", RING},
}


class Gated(Aggregator):
    def __init__(self, width, context):
        super().__init__(width, context)
        self.gate = torch.nn.Parameter(torch.zeros(1))

    def forward(self, hood):
        return hood.mean() + self.gate * hood.size


class Noisy(Aggregator):
    def forward(self, hood):
        return hood.mean() + torch.rand_like(hood.centres)


class Infinite(Aggregator):
    def forward(self, hood):
        return hood.mean() / 0


class Exits(Aggregator):
    def forward(self, hood):
        raise SystemExit(3)


def gnnx(*arguments):
    return CliRunner().invoke(app, ["eval", "--suite", "expressivity", *map(str, arguments)])


@pytest.mark.parametrize("attention", ["gat", "bilinear"])
def test_each_built_in_fails_just_where_the_theory_says(attention):
    result = evaluate(aggregators=list(BLIND), settings={"attention": attention})
    failures = result.results.filter(separates=False)
    assert {name: set(failures.filter(aggregator=name)["case"]) for name in BLIND} == BLIND
    assert failures.filter(aggregator="max")["counterexample"].to_list()[:2] == [
        "{a} and {a, a}",
        "{a, b} and {a, a, b}",
    ]
    original = failures.filter(aggregator="original")
    assert original["confused"].to_list() == original["pairs"].to_list()


def test_a_weight_that_starts_at_zero_counts_for_what_it_can_learn():
    assert evaluate(aggregators=[Gated]).results.filter(case="multiples")["separates"].item()


def test_a_broken_plugin_stops_only_its_own_row(install, tmp_path):
    broken = {"noisy": Noisy, "infinite": Infinite, "exits": Exits, "lost": ImportError("gone")}
    for name, plugin in broken.items():
        install("aggregator", name, plugin)

    done = gnnx("--json", "--out", tmp_path / "o")

    document = json.loads(done.stdout)
    assert (done.exit_code, document["failed"].keys()) == (1, broken.keys())
    assert "different results for the same input" in document["failed"]["noisy"]
    assert {row["aggregator"] for row in document["results"]} >= BLIND.keys()


def test_the_command_shows_counterexamples_for_the_chosen_rows(tmp_path):
    done = gnnx("--aggregator", "Mean", "--out", tmp_path / "o")
    assert done.exit_code == 0
    assert "the ring of 4 nodes and the complete graph of 4 nodes" in done.stdout
    assert "additive" not in done.stdout
    assert gnnx("--data", "x", "--out", tmp_path / "p").exit_code == 2


@pytest.mark.parametrize(
    "given",
    [{"aggregators": ["summ"]}, {"settings": {"epochs": 3}}, {"settings": {"options.hedas": 3}}],
)
def test_a_mistyped_name_is_refused(given):
    with pytest.raises(InputError, match=r"summ|epochs|hedas"):
        evaluate(**{"aggregators": ["attention"], **given})
