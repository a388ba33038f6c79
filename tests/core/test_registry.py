import subprocess
import sys

import pytest

from gnnx.core import registry
from gnnx.core.errors import InputError
from gnnx.core.options import validated
from gnnx.core.plugins import Attention, Context, build_aggregator, properties_of
from gnnx.core.run import GraphRun


def test_names_are_found_without_importing_torch():
    script = "import sys; from gnnx.core.registry import names; print(names('attention'), 'torch' in sys.modules)"  # noqa: E501
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert output == "['bilinear', 'gat'] False\n"


@pytest.mark.parametrize(
    ("plugin", "cause"), [(ImportError("no module x"), "no module x"), (int, "subclass of Agg")]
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
    install("attention", "noisy", type("Noisy", (Attention,), {}))
    assert properties_of(build_aggregator("original", 2, Context())) == (True, False, True)
    noisy = build_aggregator("original", 2, Context(attention="noisy"))
    assert properties_of(noisy) == (False, True, False)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"aggregator": "f-aditive"}, "Did you mean 'f-additive'"),
        ({"epoch": 3}, "Did you mean 'epochs'"),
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
