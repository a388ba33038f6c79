"""CPAN against PyG: the time of one fold's epoch, on one thread.

An epoch builds the batches, trains on the fold's training part and scores its validation and test
parts. Both sides take the dataset's defaults. The figure is the median epoch after the first.
"""

import time
from contextlib import suppress
from statistics import median

import numpy as np
from measuring import apart, best_rate, peak, table

from gnnx.core.arrays import spans
from gnnx.core.cpan.folds import draw_folds
from gnnx.core.run import GraphRun
from gnnx.datasets import load_dataset

SMALL = ("MUTAG", "PROTEINS", "ENZYMES", "NCI1", "PTC_MR", "IMDB-BINARY")
REDDIT = ("REDDIT-BINARY", "REDDIT-MULTI-5K")
GOALS = {**dict.fromkeys(SMALL, 10), **dict.fromkeys(REDDIT, 15)}
CPAN = ("original", "additive", "scaled", "f-additive", "f-scaled")
VARIANTS = [
    *({"aggregator": name, "attention": kind} for kind in ("gat", "bilinear") for name in CPAN),
    *({"aggregator": name} for name in ("sum", "mean", "max", "attention", "conv")),
]


class Epochs:
    """Called after each epoch. It raises `StopIteration` when it has timed enough of them."""

    def __init__(self, seconds):
        self.seconds, self.ends = seconds, []

    def __call__(self, _):
        self.ends.append(time.perf_counter())
        if len(self.ends) > 1 and self.ends[-1] - self.ends[0] > self.seconds:
            raise StopIteration

    def median(self):
        return median(np.diff(self.ends))


def time_gnnx(dataset, settings, seconds, device="cpu"):
    from gnnx.core.jobs import plan

    job, clock = plan({**settings, "threads": 1, "device": device}, dataset), Epochs(seconds)
    folds = job.folds if device == "cuda" else job.folds[:1]  # a GPU trains all ten at once
    with suppress(StopIteration):
        job.train(folds, lambda row: row.fold or clock(row))
    return clock.median() / len(folds)


def time_pyg(dataset, data, settings, seconds, **options):
    from cpan_pyg import train_fold

    run, clock = GraphRun(dataset="", **{**dataset.defaults, **settings}), Epochs(seconds)
    split = draw_folds(run, dataset.data.targets, None)[0].split
    with suppress(StopIteration):
        for scores in train_fold(run, data, len(dataset.data.classes), split, **options):
            clock(scores)
    return clock.median()


def pyg_data(dataset):
    from cpan_pyg import as_data

    return as_data(dataset.data, dataset.defaults["features"])


def measure_pyg(name, **options):
    dataset = load_dataset(name)
    return time_pyg(dataset, pyg_data(dataset), {}, 3, **options), peak()


def measure_gnnx(name, device):
    dataset = load_dataset(name)
    fp32, memory = time_gnnx(dataset, {}, 3, device), peak()
    return fp32, time_gnnx(dataset, {"precision": "bf16"}, 2, device), memory, products(dataset)


def colours_in(level, graphs):
    return len(np.unique(level.colours[spans(level.graph_offsets, graphs)]))


def products(dataset, sized=False):
    """The seconds that an epoch's MLP products would take at this core's best fp32 rate.

    sized: With the finer colours of an aggregator that reads its neighbours' sizes.
    """
    from gnnx.core.cpan.colours import colour
    from gnnx.core.cpan.features import encoding_of

    graphs, run = dataset.data, GraphRun(dataset="", **dataset.defaults)
    encoding = encoding_of(graphs, run.features)
    levels = colour(graphs, encoding, run.layers, compress=True, sized=sized).levels
    split, work = draw_folds(run, graphs.targets, None)[0].split, 0
    for part, passes in (split.train, 3), (split.validation, 1), (split.test, 1):
        order = np.random.default_rng(0).permutation(part)
        for batch in np.split(order, range(run.batch_size, len(order), run.batch_size)):
            rows = [colours_in(level, batch) for level in levels]
            # From the second layer on, the first Linear runs on the rows of the depth before.
            square = sum(rows[1:]) + sum(rows[1:-1])
            work += passes * run.hidden * (rows[1] * encoding.width + square * run.hidden)
    return work / best_rate()


def datasets(names, compiled, device):
    """Print the table for f-Additive with GAT, and return its speed-ups."""
    found = {}

    def row(name):
        eager, their_peak = apart(measure_pyg, name, device=device)
        fp32, bf16, our_peak, floor = apart(measure_gnnx, name, device)
        found[name] = {
            "gnnx": eager / fp32,
            "gnnx, bf16": eager / bf16,
            "goal": GOALS.get(name, 10),
        }
        if compiled:
            seconds, _ = apart(measure_pyg, name, device=device, compiled=True)
            found[name]["torch.compile"] = eager / seconds
        return (
            name,
            f"{eager * 1e3:,.0f}",
            f"{found[name]['torch.compile']:.1f}×" if compiled else "–",
            f"{fp32 * 1e3:,.1f}",
            f"**{eager / fp32:.1f}×**",
            f"{eager / bf16:.1f}×",
            f"{eager / floor:.0f}×" if device == "cpu" else "–",
            f"{their_peak:,.0f} / {our_peak:,.0f}",
        )

    header = "Dataset", "PyG, ms", "compiled", "gnnx, ms", "gnnx", "bf16", "Limit", "Peak MB"
    table("CPAN (f-Additive, GAT), one fold's epoch", header, map(row, names))
    return found


def measure_variants(name, device):
    """Each variant's speed-up and then, on a CPU, the limit for the last, which is conv."""
    dataset = load_dataset(name)
    data, ratios = pyg_data(dataset), []
    for variant in VARIANTS:
        eager = time_pyg(dataset, data, variant, 0.5, device=device)
        ratios.append(eager / time_gnnx(dataset, variant, 1.5, device))
    return [*ratios, eager / products(dataset, sized=True)] if device == "cpu" else ratios


def variants(names, device):
    columns = [apart(measure_variants, name, device) for name in names]
    labels = [*(", ".join(variant.values()) for variant in VARIANTS), "Limit for conv"]
    rows = (
        (label, *(f"{ratio:.1f}×" for ratio in ratios))
        for label, *ratios in zip(labels, *columns, strict=False)
    )
    table("Every aggregator in CPAN, against eager PyG", ("Aggregator", *names), rows)
