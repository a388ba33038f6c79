import torch
from gnnx_plugin_pna import PNA

from gnnx.core.checks import check
from gnnx.core.pyg.layers import AggregatorLayer


def test_pna_passes_the_checks_of_gnnx():
    check(PNA).require()


def test_pna_equals_pygs_degree_scaler():
    torch.manual_seed(0)
    x, edge_index = torch.randn(30, 5), (torch.rand(30, 30) < 0.4).nonzero().T
    degrees = edge_index[1].bincount().bincount()
    ours = AggregatorLayer(PNA, 5, degrees=degrees)
    statistics = ["mean", "std", "max", "min"]
    theirs = AggregatorLayer("pyg:degree-scaler", 5, degrees=degrees, aggr=statistics)
    torch.testing.assert_close(ours(x, edge_index), theirs(x, edge_index), rtol=1e-3, atol=1e-4)
