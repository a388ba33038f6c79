"""The checker, against plugins that are wrong in each way."""

import random
from dataclasses import replace
from typing import ClassVar

import numpy as np
import pytest
import torch
from pydantic import PositiveInt
from torch import nn
from torch.nn import functional as F

from gnnx.core import Aggregator, Attention, AttentionAggregator, InputError, Split, registry
from gnnx.core.checks import check
from gnnx.core.checks.examples import toy_frameworks, toy_graphs
from gnnx.core.data import Dataset

pytestmark = pytest.mark.filterwarnings("ignore:There is a performance drop")


def aggregator(formula, make=lambda width, context: None, **declared):
    """`formula(self, hood)` may use `self.own`, which is what `make` returns."""

    class Theirs(Aggregator):
        def __init__(self, width, context):
            super().__init__(width, context)
            self.own = make(width, context)

        forward = formula

    for name, value in declared.items():
        setattr(Theirs, name, value)
    return Theirs


def last(self, hood):
    is_last = F.pad(hood.index.diff(), (0, 1), value=1)[: len(hood.index)] > 0
    return hood.sum(is_last.to(hood.size.dtype))


def counts_its_calls(self, hood):
    self.own += self.training
    return hood.sum() * min(1, 1000 / (1 + self.own))


def deviation(self, hood):
    squares = (hood.messages() - hood.mean()[hood.index]).square()
    total = torch.zeros_like(hood.centres).index_add(0, hood.index, squares)
    return torch.where(hood.size > 1, total, 1).sqrt()


def looks_at_the_type(self, hood):
    return hood.sum() if type(hood).__name__ == "Neighbourhoods" else hood.mean()


def copies_the_states(self, hood):
    return type(hood)(hood.edges, hood.neighbours.tanh()).sum()


def norm(self, hood):
    return self.own(hood.sum())


def mean_degree(width, context):
    return float(np.average(range(len(context.degrees)), weights=context.degrees))


class BadRange(Aggregator):
    ranges: ClassVar = {"k": {"integer": [0, 3]}}

    def __init__(self, width, context, *, k: PositiveInt = 1):
        super().__init__(width, context)

    def forward(self, hood):
        return hood.sum()


class PerNode(Attention):
    def forward(self, hood):
        return hood.centres.sum(1)


class ByPosition(Attention):
    def forward(self, hood):
        return torch.ones_like(hood.neighbour_size).cumsum(0)


WRONG = {
    "a row per edge": (aggregator(lambda s, h: h.messages()), "shapes", "[2, 4], got [3, 4]"),
    "an unstated width": (aggregator(lambda s, h: h.sum().repeat(1, 2)), "shapes", "got [2, 8]"),
    "a crash": (aggregator(lambda s, h: h.total()), "shapes", "test_checks.py, line"),
    "even widths only": (
        aggregator(lambda s, h: h.sum().unflatten(1, (2, -1)).flatten(1)),
        "shapes",
        "At width 1",
    ),
    "a score per node": (PerNode, "shapes", "scores of [edges]"),
    "a fixed type": (aggregator(lambda s, h: h.sum().float()), "dtypes", "torch.float64 gave"),
    "a new tensor on the CPU": (
        aggregator(lambda s, h: h.sum() + torch.ones(s.out_width)),
        "devices",
        "would stay on the CPU",
    ),
    "unseeded noise": (
        aggregator(lambda s, h: h.sum() * random.random()),
        "determinism",
        "same torch.manual_seed",
    ),
    "noise in evaluation": (
        aggregator(lambda s, h: F.dropout(h.sum())),
        "determinism",
        "next call",
    ),
    "a changed input": (
        aggregator(lambda s, h: h.neighbours.mul_(2)),
        "determinism",
        "once the plugin has run",
    ),
    "the last neighbour": (aggregator(last), "order", "with them reversed"),
    "scores by position": (ByPosition, "order", "with them reversed"),
    "a mean of the batch": (
        aggregator(lambda s, h: h.sum() - h.centres.mean(0)),
        "leaks",
        "another graph",
    ),
    "two hops": (
        aggregator(lambda s, h: replace(h, neighbours=h.sum()).sum()),
        "leaks",
        "which is not its neighbour",
    ),
    "division by size": (aggregator(lambda s, h: h.sum() / h.size), "empty", "[nan, nan"),
    "an overflow": (aggregator(lambda s, h: h.sum().exp()), "large", "inf"),
    "a detached part": (
        aggregator(lambda s, h: h.sum() + h.max().detach()),
        "gradients",
        "Is something detached?",
    ),
    "a root of zero": (aggregator(deviation), "gradients", "The gradient of the states is [nan"),
    "another formula on the kernels": (aggregator(looks_at_the_type), "kernels", "on the kernels"),
    "an unregistered weight": (
        aggregator(lambda s, h: h.sum() * s.own, lambda *_: torch.rand(1).item()),
        "saving",
        "once saved and loaded",
    ),
    "a range outside the option's": (BadRange, "options", "k=0"),
    "pure with dropout": (
        aggregator(norm, lambda *_: nn.Dropout(), pure=True),
        "pure",
        "in the next call",
    ),
    "pure with running statistics": (
        aggregator(norm, lambda width, _: nn.BatchNorm1d(width), pure=True),
        "pure",
        "A call changes self.own.running_mean",
    ),
    "pure with statistics of the batch": (
        aggregator(lambda s, h: h.sum() - s.training * h.sum().mean(0), pure=True),
        "pure",
        "in training mode",
    ),
    "pure with a counter": (
        aggregator(counts_its_calls, lambda *_: 0, pure=True),
        "pure",
        "A call changes self.own.",
    ),
    "pure with neighbours for centres": (
        aggregator(lambda s, h: h.sum() + h.neighbours, pure=True),
        "pure",
        "in the whole graph",
    ),
    "an undeclared neighbour_size": (
        aggregator(lambda s, h: h.sum(h.neighbour_size), reads_neighbour_size=False),
        "reads_neighbour_size",
        "must declare",
    ),
    "stackable without pure": (
        aggregator(lambda s, h: h.sum(), stackable=True),
        "stackable",
        "without pure",
    ),
    "stackable with a branch": (
        aggregator(lambda s, h: h.sum() if h.size.any() else h.max(), pure=True, stackable=True),
        "stackable",
        "vmap",
    ),
    "stackable with degrees in a float": (
        aggregator(lambda s, h: h.sum() / s.own, mean_degree, pure=True, stackable=True),
        "stackable",
        "must be in a buffer",
    ),
    "not for three features": (
        aggregator(lambda s, h: h.sum(), lambda width, _: 1 / (width - 3)),
        "cpan",
        "ZeroDivisionError",
    ),
    "only for plain messages": (aggregator(copies_the_states), "agnn", "TypeError"),
}


@pytest.mark.parametrize("fault", WRONG)
def test_each_fault_fails_its_check_with_a_counterexample(fault):
    plugin, name, cause = WRONG[fault]
    report = check(plugin)
    assert next(iter(report.failed)) == name
    assert cause in report.failed[name]
    assert len(report.failed[name].splitlines()) < 14
    assert not report
    with pytest.raises(AssertionError, match=f"{name}:"):
        report.require()


@pytest.mark.parametrize("name", [*registry.names("aggregator"), *registry.names("attention")])
def test_every_built_in_passes_and_is_traced(name):
    report = check(name)
    report.require()
    assert report.facts["traced"]
    if report.kind == "aggregator":
        blind = name in ("original", "mean", "max", "attention", "conv")
        assert report.facts["preserves_cardinality"] == (not blind)


class Additive(AttentionAggregator):
    def __init__(self, width, context):
        super().__init__(width, context)
        self.share = nn.Parameter(torch.ones(width))

    def forward(self, hood):
        weights = hood.softmax(self.attention(hood))
        return hood.sum(weights) + self.share * hood.sum()


def test_a_plugin_that_declares_nothing_is_told_what_it_could():
    report = check(Additive, speed=True)
    report.require()
    assert report.facts["could_declare"] == {
        "pure": True,
        "reads_neighbour_size": False,
        "stackable": True,
    }
    assert report.facts["time_against_sum"].keys() == {"cpan", "agnn"}


def test_dropout_and_batch_norm_pass_where_pure_is_not_declared():
    layers = aggregator(norm, lambda width, _: nn.Sequential(nn.BatchNorm1d(width), nn.Dropout()))
    report = check(layers)
    report.require()
    assert report.facts["could_declare"] == {"reads_neighbour_size": False}


def test_the_line_that_stops_a_trace_is_shown():
    def formula(self, hood):
        return hood.sum().tanh() + torch.ones(self.out_width).to(hood.size)

    report = check(aggregator(formula, pure=True))
    report.require()
    assert "hood.sum().tanh()" in report.facts["why_not_traced"]


def test_the_callers_random_state_is_left_alone():
    before = torch.get_rng_state()
    check("sum")
    assert torch.equal(before, torch.get_rng_state())


def test_a_name_of_two_kinds_needs_the_kind(install):
    install("dataset", "sum", registry.load("dataset", "cardinality"))
    with pytest.raises(InputError, match="--kind aggregator or dataset"):
        check("sum")
    assert check("sum", kind="dataset").passed


GRAPHS, FRAMEWORKS = toy_graphs(40, 6), toy_frameworks(5, 4)
LONE_EDGE = {
    "node_offsets": np.array([0, 2]),
    "edge_offsets": np.array([0, 1, 1]),
    "neighbours": np.array([1]),
    "targets": np.array([0]),
    "node_labels": None,
}


def dataset(data=GRAPHS, splits=None, defaults=None, **changes):
    return lambda: Dataset("theirs", replace(data, **changes), splits, defaults or {})


@pytest.mark.parametrize(
    ("plugin", "name", "cause"),
    [
        (lambda: GRAPHS, "arrays", "got a Graphs"),
        (dataset(neighbours=GRAPHS.neighbours[::-1]), "arrays", "of neighbours is"),
        (dataset(**LONE_EDGE), "arrays", "Node 0 lists 1, which does not list it back"),
        (dataset(targets=GRAPHS.targets + 1), "arrays", "of targets is 2"),
        (dataset(node_labels=GRAPHS.node_labels[1:]), "arrays", "Expected node_labels"),
        (dataset(FRAMEWORKS, attacks=FRAMEWORKS.attacks + 1), "arrays", "outside 0 to 3"),
        (
            lambda: dataset(targets=np.random.default_rng().permutation(GRAPHS.targets))(),
            "determinism",
            "different data",
        ),
        (dataset(splits=(Split(*np.array([[0, 1], [2, 3], [3, 4]])),)), "splits", "position 3"),
        (dataset(defaults={"epoch": 3}), "training", "Did you mean 'epochs'"),
    ],
)
def test_a_faulty_dataset_fails(install, plugin, name, cause):
    install("dataset", "theirs", plugin)
    assert cause in check("theirs").failed[name]


@pytest.mark.parametrize("data", [GRAPHS, FRAMEWORKS])
def test_a_sound_dataset_passes(install, data):
    install("dataset", "theirs", dataset(data))
    check("theirs").require()
