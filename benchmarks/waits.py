"""What users wait for besides training, and how training grows with its input."""

import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from measuring import apart, peak, table

COMMANDS = {
    "--help": 0.3,
    "train --set dataset=MUTAG --set epochs=1 --set max_folds=1": 3,
    "train --set dataset=PROTEINS --set epochs=100 --set threads=1": None,
    "train --set dataset=PROTEINS --set epochs=100": None,
    "train --set dataset=REDDIT-MULTI-5K --set epochs=15 --set max_folds=1 --set threads=1": None,
    "train --set dataset=REDDIT-MULTI-5K --set epochs=15 --set max_folds=1": None,
}
SHAPES = {  # graphs, nodes in each, and whether each is a star
    "graphs": [(2_000, 30, False), (20_000, 30, False)],
    "nodes": [(64, 3_000, False), (64, 30_000, False)],
    "hub degree": [(64, 3_000, True), (64, 30_000, True)],
}


def commands():
    def once(arguments):
        with TemporaryDirectory() as folder:
            started = time.perf_counter()
            command = [Path(sys.executable).with_name("gnnx"), *arguments.split()]
            subprocess.run(command, cwd=folder, check=True, capture_output=True)
            return time.perf_counter() - started

    rows = (
        (
            f"`gnnx {line}`",
            f"{min(once(line) for _ in range(3 if most else 1)):.2f}",
            f"{most or '–'}",
        )
        for line, most in COMMANDS.items()
    )
    table("Whole commands, with compiled kernels", ("Command", "Seconds", "Target"), rows)


def measure_growth(count, nodes, star):
    """For one fold on trees that colours barely compress: the seconds until its first epoch ends,
    those of the next epoch, and the added MB.
    """
    from scipy.sparse import coo_array

    from gnnx.core.data import Dataset, Graphs
    from gnnx.core.jobs import plan

    def trees(count, nodes):
        random, child = np.random.default_rng(0), np.arange(count * nodes)
        place = child % nodes
        parent = child - place + (0 if star else (random.random(len(child)) * place).astype(int))
        half = coo_array(((place > 0).astype(np.int8), (child, parent)), shape=(len(child),) * 2)
        both = (half + half.T).tocsr()
        labels = random.integers(0, 20, (len(child), 1))
        offsets, targets = np.arange(count + 1) * nodes, np.arange(count) % 2
        return Dataset("", Graphs(offsets, both.indptr, both.indices, targets, ("a", "b"), labels))

    settings = {"epochs": 3, "max_folds": 1, "readout": "mean", "device": "cpu", "threads": 1}
    plan(settings, trees(20, 5)).compile()
    before, dataset = peak(), trees(count, nodes)
    ends, job = [time.perf_counter()], plan(settings, dataset)
    job.train(job.folds, lambda _: ends.append(time.perf_counter()))
    return *np.diff(ends)[:2], peak() - before


def growth():
    def row(name):
        small, large = (apart(measure_growth, *shape) for shape in SHAPES[name])
        sizes = " → ".join(f"{count:,} × {nodes:,}" for count, nodes, _ in SHAPES[name])
        pairs = zip(small, large, (",.2f", ",.3f", ",.0f"), strict=True)
        return name, sizes, *(f"{a:{style}} → {b:{style}}" for a, b, style in pairs)

    header = "Ten times the", "Graphs × nodes", "First epoch, s", "Next epoch, s", "Added MB"
    table("Growth", header, map(row, SHAPES))
