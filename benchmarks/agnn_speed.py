"""The argumentation network against PyG: time and peak memory, on one thread.

Both sides run the authors' setting: width 128, 32 steps, AdamW, batches of 50 from PBBG-train.
Training and inference include building the batch.
"""

import sys
import time
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
import torch
from measuring import apart, best_rate, peak, table
from torch.nn import functional as F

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


class Measure(NamedTuple):
    """Seconds for one batch, and the whole process's peak in MB."""

    training: float
    inference: float
    peak: float


def paper_run(aggregator, **settings):
    return FrameworkRun(dataset="pbbg", aggregator=aggregator, budget="paper", **settings)


def batches():
    data = named.pbbg_train().data
    chosen = np.random.default_rng(0).choice(len(data), (BATCHES, 50), replace=False)
    return [data.select(batch) for batch in chosen]


def measure_gnnx(aggregator, data, precision="fp32", threads=1):
    run = paper_run(aggregator, precision=precision)
    learner = Learner(build_network(run, ()), run)
    options = {"bf16": precision == "bf16", "threads": threads}
    with side_by_side(threads):
        training = timed(lambda batch: learner.step(batch, run.steps, run.lr), data, 3)
    inference = timed(lambda batch: infer(learner.network, batch, run.steps, **options), data, 3)
    return Measure(training, inference, peak())


def measure_variants(aggregator, data):
    """In fp32, in bf16, and in fp32 on two threads."""
    variants = {}, {"precision": "bf16"}, {"threads": 2}
    return [measure_gnnx(aggregator, data, **variant) for variant in variants]


def measure_products(aggregator, data):
    """The seconds that a batch's dense products would take at this core's best fp32 rate."""
    run = paper_run(aggregator)
    learner = Learner(build_network(run, ()), run)

    def seconds(work):
        with (
            patch.object(products, "product", wraps=products.product) as plain,
            patch.object(products, "add_transposed_product", wraps=transposed_product) as back,
        ):
            for batch in data:
                work(batch)
        factors = (call.args[:2] for call in (*plain.call_args_list, *back.call_args_list))
        return sum(a.size * b.shape[1] for a, b in factors) / len(data) / rate

    rate, transposed_product = best_rate(), products.add_transposed_product
    return (
        seconds(lambda batch: learner.step(batch, run.steps, run.lr)),
        seconds(lambda batch: infer(learner.network, batch, run.steps)),
    )


def measure_pyg(aggregator, data, compiled=False):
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

    training = timed(step, lists, 1)
    model.eval()
    with torch.inference_mode():
        inference = timed(lambda x: model(Batch.from_data_list(x), run.steps), lists, 1)
    return Measure(training, inference, peak())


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


def timed(work, items, repeats):
    """The mean over the items of the best of a few times, after one call to warm up."""

    def once(item):
        started = time.perf_counter()
        work(item)
        return time.perf_counter() - started

    work(items[0])
    return float(np.mean([min(once(item) for _ in range(repeats)) for item in items]))


def aggregators(names=AGGREGATORS, compiled=False):
    """Print the table, and return its speed-ups."""
    data, found = batches(), {}

    def rows(name):
        eager = apart(measure_pyg, name, data)
        theirs = apart(measure_pyg, name, data, compiled=True) if compiled else None
        fp32, bf16, threaded = apart(measure_variants, name, data)
        floor = apart(measure_products, name, data)
        for i, work in enumerate(("training", "inference")):
            ratios = {"gnnx": eager[i] / fp32[i], "gnnx, bf16": eager[i] / bf16[i], "goal": GOAL}
            if theirs:
                ratios["torch.compile"] = eager[i] / theirs[i]
            found[f"{name}, {work}"] = ratios
            yield (
                f"{name}, {work}",
                f"{eager[i] * 1e3:,.0f}",
                f"{ratios['torch.compile']:.1f}×" if theirs else "–",
                f"{fp32[i] * 1e3:,.0f}",
                f"**{ratios['gnnx']:.1f}×**",
                f"{ratios['gnnx, bf16']:.1f}×",
                f"{eager[i] / threaded[i]:.1f}×",
                f"{eager[i] / floor[i]:.1f}×",
                "" if i else f"{eager.peak:,.0f} / {fp32.peak:,.0f}",
            )

    speed_ups = "gnnx", "bf16", "2 threads", "Limit"
    header = "Work", "PyG, ms", "compiled", "gnnx, ms", *speed_ups, "Peak MB"
    title = "The argumentation network, one batch"
    table(title, header, (row for name in names for row in rows(name)))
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
