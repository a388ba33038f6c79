"""The argumentation network against PyG: time and peak memory, on one thread.

    python benchmarks/agnn_speed.py [--compile] [--threads N] [--million] [--cpu-time]

Both sides run the authors' setting: width 128, 32 steps, AdamW, batches of 50 from PBBG-train.
A training step includes building its batch. Each measurement has a process to itself.
"""

import argparse
import multiprocessing
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

import numpy as np
import torch
from torch.nn import functional as F

from gnnx.core.agnn.edges import edges_of
from gnnx.core.agnn.inference import infer
from gnnx.core.agnn.learner import Learner
from gnnx.core.agnn.optimisers import CLIP
from gnnx.core.agnn.run import FrameworkRun
from gnnx.core.agnn.saved import build_network
from gnnx.core.agnn.threads import side_by_side
from gnnx.core.data import Frameworks
from gnnx.datasets.frameworks import named

AGGREGATORS = ("sum", "mean", "max", "attention", "conv")
BATCHES = 2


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


def measure_gnnx(aggregator, data, precision="fp32", threads=1, clock=time.perf_counter):
    run = paper_run(aggregator, precision=precision)
    learner, options = Learner(build_network(run, ()), run), {"bf16": precision == "bf16"}
    with side_by_side(threads) as each:
        training = timed(lambda batch: learner.step(batch, run.steps, run.lr, each), data, clock, 3)
    inference = timed(
        lambda batch: infer(learner.network, batch, run.steps, threads=threads, **options),
        data,
        clock,
        3,
    )
    return Measure(training, inference, peak())


def measure_pyg(aggregator, data, compiled=False, clock=time.perf_counter):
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

    training = timed(step, lists, clock, 1)
    model.eval()
    with torch.inference_mode():
        inference = timed(lambda x: model(Batch.from_data_list(x), run.steps), lists, clock, 1)
    return Measure(training, inference, peak())


def measure_large(aggregator, arguments, attacks, steps=32, threads=1):
    """Seconds and peak MB of inference on one random framework."""
    pairs = np.random.default_rng(0).choice(arguments**2, attacks, replace=False)
    ends = np.stack(np.divmod(pairs, arguments), 1).astype(np.int32)
    framework = Frameworks(np.array([0, arguments]), np.array([0, attacks]), ends, {}, ("",), ("",))
    network, started = build_network(paper_run(aggregator), ()), time.perf_counter()
    infer(network, framework, steps, threads=threads)
    return time.perf_counter() - started, peak()


def timed(work, items, clock, repeats):
    """The mean over the items of the best of a few times, after one call to warm up."""

    def once(item):
        started = clock()
        work(item)
        return clock() - started

    work(items[0])
    return float(np.mean([min(once(item) for _ in range(repeats)) for item in items]))


def peak():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def apart(measure, *arguments, **options):
    """Run a measurement in a new process, which has imported the libraries and nothing more."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["torch._dynamo", "torch_geometric", "gnnx.core.agnn.job"])
    with ProcessPoolExecutor(1, context, torch.set_num_threads, (1,)) as pool:
        return pool.submit(measure, *arguments, **options).result()


def compare(aggregators=AGGREGATORS, compiled=False, clock=time.perf_counter):
    """Yield each aggregator with a `Measure` for each of pyg, fp32, bf16 and perhaps compiled."""
    data = batches()
    for name in aggregators:
        row = {"pyg": apart(measure_pyg, name, data, clock=clock)}
        if compiled:
            row["compiled"] = apart(measure_pyg, name, data, compiled=True, clock=clock)
        for precision in ("fp32", "bf16"):
            row[precision] = apart(measure_gnnx, name, data, precision, clock=clock)
        yield name, row


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("aggregators", nargs="*", default=AGGREGATORS)
    parser.add_argument("--compile", action="store_true", help="add PyG under torch.compile")
    parser.add_argument("--threads", type=int, help="add gnnx in fp32 on so many threads")
    parser.add_argument("--million", action="store_true", help="add a million attacks")
    parser.add_argument("--cpu-time", action="store_true", help="for a busy machine")
    asked = parser.parse_args()
    clock = time.process_time if asked.cpu_time else time.perf_counter
    print(f"{'':22}{'training':>17}{'inference':>17}{'peak':>10}")
    for name, row in compare(asked.aggregators, asked.compile, clock):
        if asked.threads:
            row["threads"] = apart(measure_gnnx, name, batches(), threads=asked.threads)
        for variant, found in row.items():
            times = (f"{found[i]:9.3f} s{row['pyg'][i] / found[i]:5.1f}×" for i in (0, 1))
            print(f"{name:12}{variant:10}{''.join(times)}{found.peak:7.0f} MB", flush=True)
        for arguments in (100_000, 1_000_000) if asked.million else ():
            seconds, memory = apart(measure_large, name, arguments, 1_000_000)
            print(f"{name:12}{arguments:,} arguments: {seconds:.0f} s, {memory:.0f} MB", flush=True)


if __name__ == "__main__":
    main()
