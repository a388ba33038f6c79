import pytest
import torch
from torch_geometric.nn import GCNConv, SAGEConv, global_max_pool
from torch_geometric.utils import add_self_loops, scatter, to_undirected

from gnnx.core import InputError
from gnnx.core.pyg.layers import AggregatorLayer, PygAggregation


@pytest.fixture
def graph():
    """Its edges are directed and in no order, and its last node has none."""
    torch.manual_seed(0)
    return torch.randn(9, 6, requires_grad=True), torch.randint(8, (2, 30))


@pytest.mark.parametrize("name", ["sum", "mean", "max"])
def test_the_layer_gives_pygs_values_and_gradients(graph, name):
    x, (source, target) = graph
    outs = AggregatorLayer(name, 6)(*graph), scatter(x[source], target, 0, 9, name)
    ours, theirs = ((out, *torch.autograd.grad(out.square().sum(), x)) for out in outs)
    torch.testing.assert_close(ours, theirs)


def test_the_layer_knows_its_neighbours_degrees(graph):
    x, edge_index = graph[0], to_undirected(graph[1][:, graph[1][0] != graph[1][1]])
    gcn = GCNConv(6, 6, bias=False)
    looped, _ = add_self_loops(edge_index, num_nodes=9)
    torch.testing.assert_close(gcn.lin(AggregatorLayer("conv", 6)(x, looped)), gcn(x, edge_index))


def test_the_layer_keeps_each_edges_type_with_it(graph):
    x, edge_index = graph
    edge_type = torch.arange(30) % 2
    out = AggregatorLayer("conv", 6, edge_kinds=2)(x, edge_index, edge_type)
    alone = AggregatorLayer("conv", 6)(x, edge_index[:, edge_type == 1])
    torch.testing.assert_close(out[:, 12:], alone)


@pytest.mark.parametrize(
    ("edge_index", "message"),
    [([[0], [9]], "from 0 to 8"), ([[-1], [0]], "from 0 to 8"), ([[0, 1]] * 3, r"\[2, 2\]")],
)
def test_the_layer_refuses_edges_that_the_kernels_cannot_follow(graph, edge_index, message):
    with pytest.raises(InputError, match=message):
        AggregatorLayer("sum", 6)(graph[0], torch.tensor(edge_index))


def test_an_aggregation_serves_in_message_passing_and_in_pooling(graph):
    ours, theirs = SAGEConv(6, 3, aggr=PygAggregation("mean", 6)), SAGEConv(6, 3, aggr="mean")
    ours.load_state_dict(theirs.state_dict())
    torch.testing.assert_close(ours(*graph), theirs(*graph))
    x, batch, pool = graph[0], torch.arange(9) // 5, PygAggregation("max", 6)
    for pooled in pool(x, batch), pool(x, ptr=torch.tensor([0, 5, 9])):
        torch.testing.assert_close(pooled, global_max_pool(x, batch))


def test_an_aggregations_weights_train_with_the_model(graph):
    conv = SAGEConv(6, 3, aggr=PygAggregation("additive", 6, attention="bilinear"))
    conv(*graph).square().sum().backward()
    assert all(parameter.grad.any() for parameter in conv.aggr_module.parameters())


def test_an_aggregation_says_what_pyg_does_not_show_it(graph):
    with pytest.raises(InputError, match="Use AggregatorLayer"):
        SAGEConv(6, 3, aggr=PygAggregation("conv", 6))(*graph)


@pytest.mark.parametrize("layer", [AggregatorLayer, PygAggregation])
def test_reset_parameters_draws_new_weights_in_place(layer):
    module = layer("attention", 8)
    weight = next(module.parameters())
    before = weight.detach().clone()
    module.reset_parameters()
    assert not torch.equal(weight, before)
