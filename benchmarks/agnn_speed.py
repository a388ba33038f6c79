"""The argumentation network against PyG: time and peak memory, on one thread.

Both sides run the authors' setting: width 128, 32 steps, AdamW, batches of 50 from PBBG-train.
Training and inference include building the batch.
"""

import sys
import time
from functools import partial
from unittest.mock import patch

import numpy as np
import torch
from measuring import apart, peak, table, times
from torch.nn import functional as F
from turns import MULTIPLICATIONS, against_pyg, repeat

from gnnx.core.agnn import factorised
from gnnx.core.agnn.dense import Dense
from gnnx.core.agnn.edges import edges_of
from gnnx.core.agnn.inference import infer
from gnnx.core.agnn.learner import Learner
from gnnx.core.agnn.optimisers import CLIP
from gnnx.core.agnn.run import FrameworkRun
from gnnx.core.agnn.saved import build_network
from gnnx.core.data import Frameworks
from gnnx.core.kernels import products
from gnnx.core.threads import side_by_side
from gnnx.datasets.frameworks import named

AGGREGATORS = ("sum", "mean", "max", "attention", "conv")
BATCHES = 2
GOAL = 5


def paper_run(aggregator, **settings):
    return FrameworkRun(dataset="pbbg", aggregator=aggregator, budget="paper", **settings)


def batches():
    data = named.pbbg_train().data
    chosen = np.random.default_rng(0).choice(len(data), (BATCHES, 50), replace=False)
    return [data.select(batch) for batch in chosen]


def gnnx_work(aggregator, training, precision="fp32", threads=1):
    run = paper_run(aggregator, precision=precision)
    torch.manual_seed(0)  # the weights decide how many zeros are skipped
    learner = Learner(build_network(run, ()), run)
    if training:
        return lambda batch: learner.step(batch, run.steps, run.lr)
    options = {"bf16": precision == "bf16", "threads": threads}
    return lambda batch: infer(learner.network, batch, run.steps, **options)


def gnnx_side(aggregator, data, training, tick, precision="fp32", threads=1):
    with side_by_side(threads if training else 1):
        repeat(gnnx_work(aggregator, training, precision, threads), data, tick)


def measure_products(aggregator, data, training):
    """The multiplications of gnnx's dense products, in units of `bare_products`."""
    work = gnnx_work(aggregator, training)
    with (
        patch.object(products, "product", wraps=products.product) as plain,
        patch.object(Dense, "after_relu", autospec=True, side_effect=Dense.after_relu) as sparse,
        patch.object(
            products, "add_transposed_product", wraps=products.add_transposed_product
        ) as back,
        patch.object(factorised, "highest_messages", wraps=factorised.highest_messages) as highest,
    ):
        for batch in data:
            work(batch)
    count = sum(a.size * b.shape[1] for (a, b, *_), _ in plain.call_args_list)
    # A weight's gradient comes with an input's of the same cost.
    count += sum(2 * a.size * b.shape[1] for (a, b, _), _ in back.call_args_list)
    count += sum(not_skipped(a) * len(layer.bias) for (layer, a, *_), _ in sparse.call_args_list)
    for ((centre, source, kind), (_, sources, kinds), index, *_), _ in highest.call_args_list:
        count += not_skipped(centre[index] + source[sources] + kind[kinds] > 0) * centre.shape[1]
    return count / MULTIPLICATIONS


def not_skipped(a):
    """The elements that a sparse product reads, two rows at a time."""
    return 2 * np.logical_or.reduceat(a != 0, np.arange(0, len(a), 2)).sum()


def pyg_side(aggregator, data, training, tick, compiled=False):
    from agnn_pyg import PygNetwork, to_data
    from torch_geometric.data import Batch

    run = paper_run(aggregator)
    lists = [[to_data(batch.select(np.array([i]))) for i in range(len(batch))] for batch in data]
    model = PygNetwork(aggregator, run.hidden)
    ours = build_network(run, ())
    model.copy_weights(ours)
    with torch.no_grad():  # the two must be the same function
        expected = ours.double()(edges_of(data[0]), 2).float()
        torch.testing.assert_close(model(Batch.from_data_list(lists[0]), 2), expected)
    if compiled:
        model.step.compile(dynamic=True)
    optimiser = torch.optim.AdamW(model.parameters(), run.lr, weight_decay=run.weight_decay)

    def step(graphs):
        batch = Batch.from_data_list(graphs)
        logits = model(batch, run.steps)
        F.binary_cross_entropy_with_logits(logits, batch.y.expand_as(logits)).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), CLIP)
        optimiser.step()
        optimiser.zero_grad()

    def predict(graphs):
        with torch.inference_mode():
            model(Batch.from_data_list(graphs), run.steps)

    model.train(training)
    repeat(step if training else predict, lists, tick)


def measure_large(aggregator, arguments, attacks, steps):
    """Seconds and peak MB of inference on one random framework."""
    pairs = np.random.default_rng(0).choice(arguments**2, attacks, replace=False)
    ends = np.stack(np.divmod(pairs, arguments), 1).astype(np.int32)
    framework = Frameworks(np.array([0, arguments]), np.array([0, attacks]), ends, {}, ("",), ("",))
    network = build_network(paper_run(aggregator), ())
    infer(network, named.pbbg_val().data.select(np.arange(1)), 1)  # loads the kernels
    started = time.perf_counter()
    infer(network, framework, steps)
    return time.perf_counter() - started, peak()


def aggregators(names=AGGREGATORS, compiled=False):
    """Print the table, and return its speed-ups."""
    data, found = batches(), {}

    def row(name, work):
        given = name, data, work == "training"
        pyg, gnnx = partial(pyg_side, *given), partial(gnnx_side, *given)
        timed = against_pyg(pyg, gnnx, compiled, 20, threaded=partial(gnnx, threads=2))
        eager, fp32 = timed["eager"], timed["gnnx"]
        ratios = {side: eager.seconds / timing.seconds for side, timing in timed.items()}
        found[f"{name}, {work}"] = ratios | {"goal": GOAL}
        return (
            f"{name}, {work}",
            f"{eager.seconds / BATCHES * 1e3:,.0f}",
            times(ratios.get("torch.compile")),
            f"{fp32.seconds / BATCHES * 1e3:,.0f}",
            f"**{times(ratios['gnnx'])}**",
            times(ratios.get("gnnx, bf16")),
            times(ratios["threaded"]),
            times(ratios["bare"] / apart(measure_products, *given)),
            f"{eager.peak:,.0f} / {fp32.peak:,.0f}",
        )

    speed_ups = "gnnx", "bf16", "2 threads", "Limit"
    header = "Work", "PyG, ms", "compiled", "gnnx, ms", *speed_ups, "Peak MB"
    title = "The argumentation network, one batch"
    table(title, header, (row(name, work) for name in names for work in ("training", "inference")))
    return found


def growth(names=AGGREGATORS, steps=4):
    """Print the time of a step of inference, and the peak memory, on large random frameworks."""
    shapes = (10**4, 10**5), (10**5, 10**6), (10**6, 10**6)

    def row(name):
        measures = (apart(measure_large, name, *shape, steps) for shape in shapes)
        return name, *(f"{seconds / steps:.2f} s, {memory:,.0f} MB" for seconds, memory in measures)

    header = (
        "Aggregator",
        *(f"{nodes:,} arguments, {attacks:,} attacks" for nodes, attacks in shapes),
    )
    table("The argumentation network, one step of inference", header, map(row, names))


if __name__ == "__main__":
    aggregators(sys.argv[1:] or AGGREGATORS)
    growth(sys.argv[1:] or AGGREGATORS)
