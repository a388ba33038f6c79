"""CPAN against PyG: the time of one fold's epoch, on one thread.

An epoch builds the batches, trains on the fold's training part and scores its validation and test
parts. Both sides take the dataset's defaults. The figure is the mean epoch after the first.
"""

from functools import cache, partial

import numpy as np
from measuring import apart, table, times
from turns import MULTIPLICATIONS, against_pyg, bare_products, in_turns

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


def gnnx_side(name, settings, tick, precision="fp32"):
    """A GPU trains all the folds at once, and its unit is an epoch of each."""
    from gnnx.core.jobs import plan

    job = plan({**settings, "precision": precision, "threads": 1}, loaded(name))
    folds = job.folds if settings["device"] == "cuda" else job.folds[:1]
    while True:  # the last epoch also scores the training part
        job.train(folds, lambda row: row.fold or tick(1 < row.epoch < job.epochs))


def pyg_side(name, settings, tick, compiled=False):
    from cpan_pyg import train_fold

    dataset, options = loaded(name), {"device": settings["device"], "compiled": compiled}
    run, graphs = GraphRun(dataset="", **{**dataset.defaults, **settings}), dataset.data
    split = draw_folds(run, graphs.targets, None)[0].split
    while True:
        epochs = train_fold(run, pyg_data(name), len(graphs.classes), split, **options)
        for epoch, _ in enumerate(epochs):
            tick(epoch > 0)


loaded = cache(load_dataset)


@cache
def pyg_data(name):
    from cpan_pyg import as_data

    return as_data(loaded(name).data, loaded(name).defaults["features"])


def folds_at_once(name, device):
    return GraphRun(dataset="", **loaded(name).defaults).folds if device == "cuda" else 1


def colours_in(level, graphs):
    return len(np.unique(level.colours[spans(level.graph_offsets, graphs)]))


def products(name, sized=False):
    """The multiplications of an epoch's MLPs, in units of `bare_products`.

    sized: With the finer colours of an aggregator that reads its neighbours' sizes.
    """
    from gnnx.core.cpan.colours import colour
    from gnnx.core.cpan.features import encoding_of

    graphs, run = loaded(name).data, GraphRun(dataset="", **loaded(name).defaults)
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
    return work / MULTIPLICATIONS


def datasets(names, compiled, device):
    """Print the table for f-Additive with GAT, and return its speed-ups."""
    found = {}

    def row(name):
        sides = (partial(side, name, {"device": device}) for side in (pyg_side, gnnx_side))
        timed, folds = against_pyg(*sides, compiled, 15, device), folds_at_once(name, device)
        eager, fp32 = timed["eager"], timed["gnnx"]
        found[name] = ratios = {"goal": GOALS.get(name, 10)} | {
            side: eager.seconds / timing.seconds * (folds if side.startswith("gnnx") else 1)
            for side, timing in timed.items()
        }
        return (
            name,
            f"{eager.seconds * 1e3:,.0f}",
            times(ratios.get("torch.compile")),
            f"{fp32.seconds / folds * 1e3:,.1f}",
            f"**{times(ratios['gnnx'])}**",
            times(ratios.get("gnnx, bf16")),
            f"{ratios['bare'] / products(name):.0f}×" if device == "cpu" else "–",
            f"{eager.peak:,.0f} / {fp32.peak:,.0f}",
        )

    header = "Dataset", "PyG, ms", "compiled", "gnnx, ms", "gnnx", "bf16", "Limit", "Peak MB"
    table("CPAN (f-Additive, GAT), one fold's epoch", header, map(row, names))
    return found


def measure_variants(name, device):
    """Each variant's speed-up and then, on a CPU, the limit for the last, which is conv."""
    pyg_data(name)  # once, for all the processes that are forked
    ratios, folds = [], folds_at_once(name, device)
    for variant in VARIANTS:
        theirs, ours = (
            partial(s, name, variant | {"device": device}) for s in (pyg_side, gnnx_side)
        )
        last = [bare_products] if variant is VARIANTS[-1] and device == "cpu" else []
        eager, fp32, *bare = in_turns([theirs], [ours, *last], 4, "fork")
        ratios.append(eager.seconds * folds / fp32.seconds)
    return ratios + [eager.seconds / each.seconds / products(name, sized=True) for each in bare]


def variants(names, device):
    columns = [apart(measure_variants, name, device) for name in names]
    labels = [*(", ".join(variant.values()) for variant in VARIANTS), "Limit for conv"]
    rows = ((label, *map(times, ratios)) for label, *ratios in zip(labels, *columns, strict=False))
    table("Every aggregator in CPAN, against eager PyG", ("Aggregator", *names), rows)
