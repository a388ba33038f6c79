"""What the benchmarks share: fresh processes, peak memory, the core's rate, and Markdown tables."""

import multiprocessing
import re
import timeit
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path


def peak():
    """This process's peak memory in MB. Unlike `ru_maxrss` it leaves out the parent's (Linux)."""
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def best_rate():
    """Multiplications a second in a dense fp32 product that fits the cache."""
    from gnnx.core.kernels.products import product
    from gnnx.core.kernels.rows import zeros

    a, b = zeros(600, 128), zeros(128, 128)
    seconds = min(timeit.repeat(lambda: product(a, b, b[0], 0.0), number=1, repeat=2000))
    return a.size * len(b) / seconds


def apart(measure, *arguments, **options):
    """Run a measurement on one thread of a new process, which imports only what it needs."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _one_thread) as pool:
        return pool.submit(measure, *arguments, **options).result()


def table(title, header, rows):
    """Print rows as they come."""
    print(f"\n{title}\n\n| {' | '.join(header)} |\n| --- |{' ---: |' * (len(header) - 1)}")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)


def _one_thread():
    import torch

    torch.set_num_threads(1)
