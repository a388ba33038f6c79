"""Both learners against the PyG baseline, with torch's own BatchNorm and Adam."""

from dataclasses import replace
from itertools import count

import numpy as np
import pytest
import torch
from cpan_pyg import PygCPAN, as_data
from torch.nn import functional as F
from torch_geometric.data import Batch

from gnnx.core import optimiser
from gnnx.core.cpan.batches import Rows
from gnnx.core.cpan.classifier import colour_for
from gnnx.core.cpan.features import encoding_of
from gnnx.core.cpan.learners import TracedLearner
from gnnx.core.cpan.network import CPAN
from gnnx.core.cpan.stacked import Packed, Resident, StackedLearner, unpack
from gnnx.core.cpan.traced import Route, route_of, trace
from gnnx.core.kernels.rows import cross_entropy
from gnnx.core.optimiser import FlatAdam, Rates, StackedAdam
from gnnx.core.plugins import Aggregator, properties_of
from gnnx.core.run import GraphRun
from gnnx.core.threads import side_by_side

CPAN_NAMES = ["original", "additive", "scaled", "f-additive", "f-scaled"]
VARIANTS = [(name, attention) for name in CPAN_NAMES for attention in ("gat", "bilinear")] + [
    (name, "gat") for name in ("sum", "mean", "max", "attention", "conv")
]
AVERAGES = ("original", "attention", "mean", "max")
NO_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
DEVICES = ["cpu", pytest.param("cuda", marks=NO_GPU)]


def build(graphs, seed=0, **settings):
    run = GraphRun(**{"dataset": "", "layers": 3, "hidden": 40, "dropout": 0, **settings})
    encoding = encoding_of(graphs, run.features)
    torch.manual_seed(seed)
    return run, encoding, CPAN(run, encoding.width, 2, ())


def traced_step(run, encoding, model, graphs, chosen):
    FlatAdam(model)
    colouring = colour_for(properties_of(model), graphs, encoding, run.layers)
    program, _, batcher = trace(model, colouring)
    batcher.cut(chosen[::-2].copy())  # an earlier batch must leave no trace
    logits, backward = program.forward(batcher.cut(chosen))
    backward(cross_entropy(logits, graphs.targets[chosen])[2])
    return torch.from_numpy(logits)


def plain_step(run, encoding, model, graphs, chosen):
    data = Resident(graphs, encoding, "cpu")
    packed = data.pack(chosen[None], data.upload(chosen[None]))
    packed = packed._replace(features=packed.features.to(next(model.parameters()).dtype))
    logits = model(unpack(Packed(*(part[0] for part in packed)), len(chosen)))
    F.cross_entropy(logits, torch.from_numpy(graphs.targets[chosen])).backward()
    return logits.detach()


def gradients(model):
    return torch.cat(
        [(torch.zeros_like(p) if p.grad is None else p.grad).flatten() for p in model.parameters()]
    )


def assert_near(found, expected):
    error, size = (found.flatten() - expected.flatten()).abs().max(), expected.abs().max()
    assert error <= 2e-3 * size + 1e-5


@pytest.mark.parametrize("step", [traced_step, plain_step])
@pytest.mark.parametrize(
    ("features", "readout", "hidden"),
    [("labels", "sum", 40), ("both", "mean", 40), ("labels", "normalised", 64)],
)
@pytest.mark.parametrize(("name", "attention"), VARIANTS)
def test_outputs_gradients_and_statistics_equal_pygs(
    graphs, name, attention, features, readout, hidden, step
):
    settings = {"aggregator": name, "attention": attention, "readout": readout, "hidden": hidden}
    chosen, data = np.array([7, 0, 3, 1, 12, 9, 20, 5]), as_data(graphs, features)
    batch = Batch.from_data_list([data[i] for i in chosen])
    # Rounding decides the gradient at a ReLU's corner, so take weights that stay clear of them.
    for seed in count():
        run, encoding, model = build(graphs, seed, features=features, **settings)
        baseline, margins = PygCPAN(run, encoding.width, 2).double(), []
        ours = {n.replace("attention.", ""): p for n, p in model.named_parameters()}
        pairs = [(p, ours[our_name(n)]) for n, p in baseline.named_parameters()]
        for theirs, own in pairs:
            own.detach().add_(torch.randn_like(own) / 50)
            theirs.detach().copy_(own.detach().view_as(theirs))
        for relu in (m for m in baseline.modules() if isinstance(m, torch.nn.ReLU)):
            relu.register_forward_pre_hook(lambda _, x, to=margins: to.append(x[0].abs().min()))
        expected = baseline(batch.x.double(), batch.edge_index, batch.batch, len(chosen))
        if min(margins) > 5e-5:
            break
    F.cross_entropy(expected, batch.y).backward()

    logits = step(run, encoding, model, graphs, chosen)

    assert_near(logits, expected)
    assert len(pairs) == len(ours)
    for theirs, own in pairs:
        assert_near(own.grad, theirs.grad)
    for layer, mlp in zip(model.layers, baseline.mlps, strict=True):
        for own, theirs in (layer.first, mlp[2]), (layer.second, mlp[5]):
            assert_near(own.running, torch.stack([theirs.running_mean, theirs.running_var]))
    if model.norm:
        theirs = baseline.norm
        assert_near(model.norm.running, torch.stack([theirs.running_mean, theirs.running_var]))


@pytest.mark.parametrize(("name", "attention"), VARIANTS)
def test_equal_nodes_stay_one_row_under_an_average_alone(graphs, name, attention):
    run, encoding, model = build(graphs, aggregator=name, attention=attention, features="constant")
    *_, batcher = trace(model, colour_for(properties_of(model), graphs, encoding, run.layers))
    last = Rows(*batcher.cut(np.arange(len(graphs)))[-len(Rows._fields) :])
    assert (len(last.counts) == 1) == (name in AVERAGES)


@pytest.mark.parametrize("name", AVERAGES)
def test_that_one_row_gives_the_outputs_and_gradients_of_all_nodes(graphs, name):
    outcomes = []
    # BatchNorm without variance magnifies the rounding of a sum over nodes.
    for step, kind in (traced_step, torch.float32), (plain_step, torch.float64):
        run, encoding, model = build(graphs, aggregator=name, features="constant", layers=2)
        logits = step(run, encoding, model.to(kind), graphs, np.arange(len(graphs)))
        outcomes.append([logits, gradients(model)])
    for found, expected in zip(*outcomes, strict=True):
        assert_near(found, expected)


def our_name(name):
    group, *rest = name.split(".")
    if group == "aggregators":
        return f"layers.{rest[0]}.aggregator.{'.'.join(rest[1:]).replace('source', 'message')}"
    if group == "mlps":
        block, is_norm = divmod(int(rest[1]), 3)
        member = {"weight": "scale", "bias": "shift"}[rest[2]] if is_norm else rest[2]
        return f"layers.{rest[0]}.{('first', 'second')[block]}.{member}"
    return name


def test_bf16_rounds_the_products_and_nothing_else(graphs):
    outcomes = {}
    for step, precision in (plain_step, "fp32"), (plain_step, "bf16"), (traced_step, "bf16"):
        run, encoding, model = build(graphs, precision=precision, features="both")
        logits = step(run, encoding, model, graphs, np.arange(len(graphs)))
        gradient = torch.cat([p.grad.flatten() for p in model.layers.parameters()])
        outcomes[step, precision] = logits.flatten(), gradient
    exact = outcomes.pop((plain_step, "fp32"))
    assert not torch.equal(outcomes[plain_step, "bf16"][0], exact[0])
    for outcome in outcomes.values():
        for found, expected, tolerance in zip(outcome, exact, (0.03, 0.25), strict=True):
            assert (found - expected).norm() < tolerance * expected.norm()


class Untraceable(Aggregator):
    pure = True

    def __init__(self, width, context):
        super().__init__(width, context)
        self.gain = torch.nn.Parameter(torch.ones(width))

    def forward(self, hood):
        messages = (hood.messages() * self.gain).tanh() / hood.neighbour_size[:, None]
        return hood.centres.index_add(0, hood.index, messages) + hood.max()


class BatchWide(Aggregator):
    def forward(self, hood):
        return hood.sum() * hood.sum().mean(0)


class Aligned(Aggregator):
    def forward(self, hood):
        return hood.neighbours + hood.mean()


def test_without_compression_the_sources_are_the_centres_even_with_repeated_edges(graphs, install):
    install("aggregator", "theirs", Aligned)
    times = np.random.default_rng(0).integers(1, 4, len(graphs.neighbours))
    offsets = np.append(0, times.cumsum())[graphs.edge_offsets]
    graphs = replace(graphs, edge_offsets=offsets, neighbours=graphs.neighbours.repeat(times))
    steps, chosen = (traced_step, plain_step), np.arange(len(graphs))
    assert_near(*(step(*build(graphs, aggregator="theirs"), graphs, chosen) for step in steps))


@pytest.mark.parametrize("plugin", [Untraceable, BatchWide])
def test_plugins_off_the_fast_paths_get_the_plain_result(graphs, install, plugin):
    install("aggregator", "theirs", plugin)
    outcomes = []
    for step in traced_step, plain_step:
        run, encoding, model = build(graphs, aggregator="theirs")
        logits = step(run, encoding, model, graphs, np.arange(len(graphs)))
        outcomes.append([logits, *(p.grad for p in model.parameters()), *model.buffers()])
    for found, expected in zip(*outcomes, strict=True):
        assert_near(found, expected)


def attend(self, hood):
    return hood.sum(hood.softmax(hood.pair_linear(self.w, self.w)))


def inverse_size(hood):
    return 1 / hood.size.flatten().index_select(0, hood.index)


FORMULAS = [
    (Route.WEIGHTS_STORED, lambda self, hood: hood.sum(inverse_size(hood))),
    (Route.WEIGHTS_STORED, lambda self, hood: hood.sum(hood.neighbour_size > 2)),
    (
        Route.LINEAR_FIRST,
        lambda self, hood: hood.sum(hood.neighbour_size != (3 if self.training else 4)),
    ),
    (Route.LINEAR_FIRST, lambda self, hood: hood.sum(hood.neighbour_size**self.power)),
    (Route.LINEAR_FIRST, lambda self, hood: hood.sum() / hood.size.sqrt()),
    (Route.LINEAR_FIRST, lambda self, hood: hood.sum() + self.t * hood.centres),
    (Route.LINEAR_FIRST, lambda self, hood: hood.mean() - hood.centres),
    (Route.LINEAR_FIRST, lambda self, hood: (hood.size * self.t) * attend(self, hood)),
    (Route.LINEAR_FIRST, lambda self, hood: self.gate(hood.max()) * hood.centres + hood.mean()),
    (Route.TRACED, lambda self, hood: hood.mean() + 1),
    (Route.TRACED, lambda self, hood: hood.mean() + hood.size),
    (Route.TRACED, lambda self, hood: hood.mean() + hood.max()),
    (Route.TRACED, lambda self, hood: hood.mean() * hood.centres),
    (Route.TRACED, lambda self, hood: hood.mean() * self.w),
    (
        Route.TRACED,
        lambda self, hood: hood.sum(torch.stack([hood.neighbour_size, inverse_size(hood)], 1)),
    ),
]


@pytest.mark.parametrize(("route", "formula"), FORMULAS)
def test_a_plugin_takes_only_the_shortcuts_that_keep_its_result(graphs, install, route, formula):
    class Theirs(Aggregator):
        pure, forward = True, formula

        def __init__(self, width, context):
            super().__init__(width, context)
            if {"w", "t", "gate", "power", "attend"} & {*formula.__code__.co_names}:
                self.w = torch.nn.Parameter(torch.rand(width))
                self.t = torch.nn.Parameter(torch.rand(1))
                self.gate = torch.nn.Linear(width, 1)
                self.register_buffer("power", torch.rand(1))

    install("aggregator", "theirs", Theirs)
    outcomes = []
    for step, kind in (traced_step, torch.float32), (plain_step, torch.float64):
        run, encoding, model = build(graphs, aggregator="theirs")
        logits = step(run, encoding, model.to(kind), graphs, np.arange(len(graphs)))
        outcomes.append([logits, gradients(model)])
    for found, expected in zip(*outcomes, strict=True):
        assert_near(found, expected)
    colouring = colour_for(properties_of(model), graphs, encoding, run.layers)
    assert route_of(model.layers[1].aggregator.float(), run.hidden, colouring, 2)[0] is route


@pytest.fixture(scope="module")
def large(pack_graphs):
    """A batch of them takes several tiles and parts."""
    random = np.random.default_rng(1)
    packed = pack_graphs([(500, random.integers(0, 500, (600, 2))) for _ in range(8)])
    return replace(packed, node_labels=random.integers(0, 3, (4000, 1)))


@pytest.mark.parametrize("name", ["f-additive", "scaled", "conv"])
@pytest.mark.usefixtures("small_passes_shared")
def test_large_batches_equal_the_plain_network_and_threads_change_no_bit(large, name):
    outcomes = []
    for step, threads in (traced_step, 1), (traced_step, 3), (plain_step, 1):
        run, encoding, model = build(large, aggregator=name, readout="mean")
        with side_by_side(threads):
            model = model.double() if step is plain_step else model
            outcomes.append([step(run, encoding, model, large, np.arange(8)), gradients(model)])
    for alone, shared, expected in zip(*outcomes, strict=True):
        assert torch.equal(alone, shared)
        assert (alone - expected).norm() <= 5e-3 * expected.norm()


def test_conv_cannot_tell_regular_graphs_apart_to_the_bit(pack_graphs):
    circulants = [[(i, (i + k) % 64) for i in range(64) for k in range(1, n)] for n in range(2, 30)]
    regular = pack_graphs([(64, edges) for edges in circulants])
    built = build(regular, aggregator="conv", features="constant", readout="mean")
    logits = traced_step(*built, regular, np.arange(len(regular)))
    assert (logits == logits[0]).all()


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("name", "attention"), VARIANTS)
def test_stacked_folds_train_as_they_would_alone(graphs, name, attention, device):
    order = np.random.default_rng(2).permutation(len(graphs))
    batches = [np.split(order[:25], [10, 20]), np.split(order[25:], [10]), [order[5:9]]]
    scored = [order[:13], order[13:15], order[20:]]
    # Decay keeps Adam from turning a gradient of pure rounding error into a whole step.
    rates, settings = Rates(1e-3, 0.1, 2.0), {"aggregator": name, "attention": attention}
    built = [build(graphs, seed, hidden=8, **settings) for seed in range(3)]
    stack = StackedLearner(
        [model for *_, model in built], Resident(graphs, built[0][1], device), 10
    )

    totals, logits = stack.train(batches, rates), stack.logits(scored)

    for seed in range(3):
        run, encoding, model = build(graphs, seed, hidden=8, **settings)
        colouring = colour_for(properties_of(model), graphs, encoding, run.layers)
        alone = TracedLearner(model, graphs, colouring)
        assert totals[seed] == pytest.approx(alone.train([batches[seed]], rates)[0], rel=2e-3)
        assert_near(*map(torch.from_numpy, (logits[seed], *alone.logits([scored[seed]]))))
        weights = {key: value.cpu() for key, value in stack.weights(seed).items()}
        torch.testing.assert_close(weights, alone.weights(0), rtol=1e-2, atol=2.5e-3)


@pytest.mark.parametrize(("name", "attention"), [("conv", "gat"), ("scaled", "bilinear")])
def test_the_host_reads_from_the_device_only_as_an_epoch_ends(graphs, name, attention):
    built = [build(graphs, aggregator=name, attention=attention, layers=1) for _ in range(2)]
    # The meta device holds no values, so the first attempt to read one raises an error.
    stack = StackedLearner([model for *_, model in built], Resident(graphs, built[0][1], "meta"), 4)
    with pytest.raises(NotImplementedError, match="meta") as failure:
        stack.train([np.split(np.arange(8), 2)] * 2, Rates(1e-3, 0.0, 2.0))
    assert "totals.tolist()" in str(failure.traceback[-1].statement)


def test_both_optimisers_are_torchs_adam_after_clipping():
    torch.manual_seed(0)
    flat, rates = torch.nn.Linear(37, 1, bias=False), Rates(0.01, 0.05, 2.0)
    reference, stacked = (flat.weight.detach().clone().requires_grad_() for _ in range(2))
    adams = FlatAdam(flat), StackedAdam(stacked)
    torchs = torch.optim.Adam([reference], rates.lr, eps=optimiser.EPS, weight_decay=0.05)
    for grad in 3 * torch.randn(20, 1, 37):
        reference.grad = grad.clamp(-2, 2)
        flat.weight.grad += grad
        torchs.step()
        adams[0].step(rates)
        adams[1].step(grad, torch.ones(1, 1), rates)
        adams[1].step(grad, torch.zeros(1, 1), rates)
    torch.testing.assert_close([flat.weight, stacked], [reference, reference])
