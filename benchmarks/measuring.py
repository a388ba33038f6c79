"""What the benchmarks share: fresh processes, peak memory, and Markdown tables."""

import multiprocessing
import re
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path


def peak(process="self"):
    """A process's peak memory in MB. Unlike `ru_maxrss` it leaves out the parent's (Linux)."""
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process}/status").read_text())[1]) / 1024


def apart(measure, *arguments, **options):
    """Run a measurement on one thread of a new process, which imports only what it needs."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), one_thread) as pool:
        return pool.submit(measure, *arguments, **options).result()


def table(title, header, rows):
    """Print rows as they come."""
    print(f"\n{title}\n\n| {' | '.join(header)} |\n| --- |{' ---: |' * (len(header) - 1)}")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)


def times(ratio):
    return "–" if ratio is None else f"{ratio:.1f}×"


def one_thread():
    import torch

    torch.set_num_threads(1)
