import re
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from torch_geometric.nn import aggr

from gnnx.core import InputError, registry
from gnnx.core.checks import check
from gnnx.core.pyg.adapter import CLASSES
from gnnx.core.pyg.layers import AggregatorLayer

PAGE = (Path(__file__).parents[3] / "docs" / "pyg.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("name", CLASSES)
def test_each_aggregation_checks_as_the_docs_say(name):
    [row] = [row for row in PAGE.splitlines() if re.match(rf"\| [^|]*`{name}`", row)]
    _, fails, counts, *_ = row.strip("|").split("|")
    report = check(f"pyg:{name}")
    assert list(report.failed) == re.findall(r"`(\w+)`", fails)
    assert report.facts["preserves_cardinality"] == (counts.strip() == "yes")


def test_options_reach_pyg_and_an_empty_neighbourhood_gives_zeros():
    x, edge_index = torch.randn(4, 3), torch.tensor([[0, 1, 3, 2], [0, 2, 2, 0]])
    out = AggregatorLayer("pyg:quantile", 3, q=[0.25, 1])(x, edge_index)
    theirs = aggr.QuantileAggregation([0.25, 1.0])
    torch.testing.assert_close(out, theirs(x[edge_index[0]], edge_index[1], dim_size=4))


@pytest.mark.parametrize(
    "written", ["pyg:PowerMeanAggregation", " PyG:power_mean", "pyg:powermean"]
)
def test_a_name_has_one_spelling(written):
    assert registry.spelled("aggregator", written) == "pyg:powermean"


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("pyg:medain", {}, "Did you mean 'median'"),
        ("pyg:softmax", {"temperature": 2}, "Choices: learn, semi_grad, t"),
        ("pyg:softmax", {"t": "hot"}, "t='hot'"),
        ("pyg:multi", {"aggrs": ["sum", "nothing"]}, "PyG cannot build pyg:multi"),
    ],
)
def test_a_bad_name_or_option_is_named(name, options, message):
    with pytest.raises(InputError, match=message):
        AggregatorLayer(name, 3, **options)


def test_a_combination_is_pure_only_if_its_parts_are():
    assert AggregatorLayer("pyg:multi", 3, aggrs=["std", "median"]).aggregator.pure
    lstm = {"aggrs": ["sum", "lstm"], "aggrs_kwargs": [{}, {"in_channels": 3, "out_channels": 3}]}
    assert not AggregatorLayer("pyg:multi", 3, **lstm).aggregator.pure


def test_pyg_is_imported_only_when_named_and_without_a_warning():
    script = (
        "import sys; from gnnx.core import registry; registry.load('aggregator', 'sum');"
        "assert 'torch_geometric' not in sys.modules; registry.load('aggregator', 'pyg:sum')"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
