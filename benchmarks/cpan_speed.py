"""CPAN against PyG: the time of one fold's epoch, on one thread.

An epoch builds the batches, trains on the fold's training part and scores its validation and test
parts. Both sides take the dataset's defaults. The figure is the mean epoch after the first.
"""

from functools import cache, partial

import numpy as np
from measuring import apart, table
from turns import MULTIPLICATIONS, bare_products, in_turns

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


def gnnx_side(name, settings, tick):
    """A GPU trains all the folds at once, and its unit is an epoch of each."""
    from gnnx.core.jobs import plan

    job = plan({**settings, "threads": 1}, loaded(name))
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
        settings = {"device": device}
        theirs = [
            partial(pyg_side, name, settings, compiled=on) for on in sorted({False, compiled})
        ]
        ours = [partial(gnnx_side, name, settings | {"precision": p}) for p in ("fp32", "bf16")]
        eager, *other, fp32, bf16, bare = in_turns(theirs, [*ours, bare_products], 15)
        folds = folds_at_once(name, device)
        found[name] = ratios = {
            "gnnx": eager.seconds * folds / fp32.seconds,
            "gnnx, bf16": eager.seconds * folds / bf16.seconds,
            "goal": GOALS.get(name, 10),
        }
        if compiled:
            ratios["torch.compile"] = eager.seconds / other[0].seconds
        limit = eager.seconds / bare.seconds / products(name)
        return (
            name,
            f"{eager.seconds * 1e3:,.0f}",
            f"{ratios['torch.compile']:.1f}×" if compiled else "–",
            f"{fp32.seconds / folds * 1e3:,.1f}",
            f"**{ratios['gnnx']:.1f}×**",
            f"{ratios['gnnx, bf16']:.1f}×",
            f"{limit:.0f}×" if device == "cpu" else "–",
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
    rows = (
        (label, *(f"{ratio:.1f}×" for ratio in ratios))
        for label, *ratios in zip(labels, *columns, strict=False)
    )
    table("Every aggregator in CPAN, against eager PyG", ("Aggregator", *names), rows)
