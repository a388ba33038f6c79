import subprocess
import sys
from typing import ClassVar

import pytest

from gnnx.core import registry
from gnnx.core.errors import InputError
from gnnx.core.options import options_for, validated
from gnnx.core.plugins import Aggregator, Attention, Context, build_aggregator, properties_of
from gnnx.core.run import GraphRun


def test_names_are_found_without_importing_torch():
    script = "import sys; from gnnx.core.registry import names; print(names('attention'), 'torch' in sys.modules)"  # noqa: E501
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert output == "['bilinear', 'gat'] False\n"


def variant(**members):
    return type("Variant", (Aggregator,), {"forward": print, **members})


@pytest.mark.parametrize(
    ("plugin", "cause"),
    [
        (ImportError("no module x"), "no module x"),
        (int, "subclass of Agg"),
        (variant(interface=2), "written for plugin interface 2; this gnnx has interface 1"),
        (variant(__init__=lambda self, width: None), "(self, width, context, *, OPTIONS)"),
        (variant(ranges={"k": {"choice": [1]}}), "Unknown option 'k'"),
        (variant(ranges={"k": [1, 2]}), "expected {KIND: [values]}"),
    ],
)
def test_a_broken_plugin_stops_only_those_who_name_it(install, plugin, cause):
    install("aggregator", "broken", plugin)
    errors = {entry.name: entry.error for entry in registry.installed() if entry.error}
    assert list(errors) == ["broken"]
    assert cause in errors["broken"]
    with pytest.raises(InputError, match="their-plugin cannot be loaded"):
        registry.load("aggregator", "broken")


def test_two_plugins_of_one_name_are_an_error_that_names_both(install):
    install("aggregator", "sum", registry.load("aggregator", "mean"))
    with pytest.raises(InputError, match=r"both gnnx\S* and their-plugin"):
        registry.load("aggregator", "sum")


def test_an_aggregator_is_only_as_pure_as_its_attention(install):
    install("attention", "noisy", type("Noisy", (Attention,), {"forward": print}))
    assert properties_of(build_aggregator("original", 2, Context())) == (True, False, True)
    noisy = build_aggregator("original", 2, Context(attention="noisy"))
    assert properties_of(noisy) == (False, True, False)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"aggregator": "f-aditive"}, "Did you mean 'f-additive'"),
        ({"epoch": 3}, "Did you mean 'epochs'"),
        ({"batch_size": 1}, "Set readout=sum"),
        ({"readout": "meen"}, "Did you mean 'mean'"),
        ({"lr": 0}, "lr=0: Input should be greater than 0"),
        ({"lr": float("nan")}, "finite"),
        ({"epochs": True}, "not true or false"),
        ({"aggregator": "attention", "options": {"head": 2}}, "Did you mean 'heads'"),
        ({"aggregator": "attention", "options": {"heads": 0}}, "heads=0"),
    ],
)
def test_a_bad_setting_is_named(settings, message):
    with pytest.raises(InputError, match=message):
        validated(GraphRun, {"dataset": "any", **settings})


def test_names_are_stored_in_one_spelling():
    run = validated(GraphRun, {"dataset": "any", "aggregator": " F-Scaled", "readout": "MEAN"})
    assert (run.aggregator, run.readout) == ("f-scaled", "mean")


def test_a_subclass_in_another_module_inherits_no_declaration():
    class Theirs(registry.load("aggregator", "additive")):
        pass

    class Declared(Theirs):
        pure = True

    class Beside(Declared):
        pass

    assert properties_of(Theirs(2, Context())) == (False, True, False)
    assert properties_of(Beside(2, Context())) == (True, True, False)


class Tunable(Aggregator):
    ranges: ClassVar = {"rate": {"uniform": (0, 1)}}

    def __init__(self, width, context: "OnlyForTypeCheckers", *, k: "int", rate=0.5, on=False):  # noqa: F821
        super().__init__(width, context)

    def forward(self, hood):
        return hood.sum()


def test_options_are_listed_with_their_defaults_and_ranges(install):
    install("aggregator", "tunable", Tunable)
    [entry] = [entry for entry in registry.installed() if entry.name == "tunable"]
    assert entry.options == {
        "k": {"required": True, "default": None, "range": None},
        "rate": {"required": False, "default": 0.5, "range": {"uniform": [0, 1]}},
        "on": {"required": False, "default": False, "range": None},
    }


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "k: Field required"),
        ({"k": 1.5}, "k takes whole numbers"),
        ({"k": True}, "not true or false"),
        ({"k": 1, "rate": "fast"}, "rate='fast'"),
        ({"k": 1, "rate": float("inf")}, "finite"),
    ],
)
def test_options_are_validated_with_or_without_annotations(options, message):
    with pytest.raises(InputError, match=message):
        options_for(Tunable, options)
