"""Timing rivals under the same load.

A shared host's speed can halve from one minute to the next, and a ratio of two timings taken one
after the other with it. So each side has a process, and they take short turns.

A side is called with `tick`, and repeats its work for ever. It calls `tick()` after each unit of
work, or `tick(counted=False)` after one that included setting up, as the first must.
"""

import multiprocessing
import os
import signal
import time
from contextlib import ExitStack
from functools import partial
from itertools import count
from typing import NamedTuple

import numpy as np
from measuring import one_thread, peak

THEIR_TURN, OUR_TURN = 0.4, 0.1
"""In seconds. Ours are shorter, because it needs less time for a unit."""

MULTIPLICATIONS = 20 * 600 * 128 * 128
"""In a unit of `bare_products`."""


class Timing(NamedTuple):
    """The mean seconds of a unit of work, and the whole process's peak in MB."""

    seconds: float
    peak: float


def in_turns(theirs, ours, seconds, start="spawn"):
    """Time all the sides for so many seconds in all, and until each has done a unit."""
    context, lengths = multiprocessing.get_context(start), [THEIR_TURN] * len(theirs)
    lengths += [OUR_TURN] * len(ours)
    with ExitStack() as stack:
        sides = [_Side(work, context, stack) for work in (*theirs, *ours)]
        for side in sides:
            side.await_stop()
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline or not all(side.units() for side in sides):
            for side, length in zip(sides, lengths, strict=True):
                side.run_for(length)
        return [Timing(float(np.mean(side.units())), peak(side.process.pid)) for side in sides]


def against_pyg(pyg, gnnx, compiled, seconds, device="cpu", **more):
    """Timings by name: "eager", "bare", those of the plot's series that apply, and more."""
    from gnnx.core.kernels import bfloat16

    theirs, ours = {"eager": pyg}, {"gnnx": gnnx, **more, "bare": bare_products}
    if compiled:
        theirs["torch.compile"] = partial(pyg, compiled=True)
    if device == "cuda" or bfloat16.SUPPORTED:  # elsewhere it would be fp32 again
        ours["gnnx, bf16"] = partial(gnnx, precision="bf16")
    return dict(zip(theirs | ours, in_turns(theirs.values(), ours.values(), seconds), strict=True))


def repeat(work, items, tick):
    """Be a side whose unit of work is all the items."""
    for unit in count():
        for item in items:
            work(item)
        tick(unit > 0)


def bare_products(tick):
    """A side that shows the core's rate, on dense fp32 products that fit the cache."""
    from gnnx.core.kernels.products import product
    from gnnx.core.kernels.rows import zeros

    a, b = zeros(600, 128), zeros(128, 128)
    repeat(lambda x: product(x, b, b[0], 0.0), [a] * (MULTIPLICATIONS // a.size // len(b)), tick)


class _Side:
    def __init__(self, work, context, stack):
        self.pipe, theirs = context.Pipe(duplex=False)
        self.process = context.Process(target=_serve, args=(work, theirs))
        self.process.start()
        stack.callback(self.process.join)
        stack.callback(self.process.kill)
        theirs.close()
        self.ticks, self.run = [], 0.0

    def await_stop(self):
        _, status = os.waitpid(self.process.pid, os.WUNTRACED)
        if not os.WIFSTOPPED(status):
            raise SystemExit("One side of the benchmark failed.")

    def run_for(self, seconds):
        """Its ticks are kept by a clock that stands still between its turns."""
        started = time.monotonic()
        os.kill(self.process.pid, signal.SIGCONT)
        time.sleep(seconds)
        os.kill(self.process.pid, signal.SIGSTOP)
        self.await_stop()
        length = time.monotonic() - started
        while self.pipe.poll():
            at, counted = self.pipe.recv()
            self.ticks.append((self.run + max(0, at - started), counted))
        self.run += length

    def units(self):
        times = np.diff([0, *(at for at, _ in self.ticks)])
        return [each for each, (_, counted) in zip(times, self.ticks, strict=True) if counted]


def _serve(work, pipe):
    warm = False

    def tick(counted=True):
        nonlocal warm
        if not warm:
            warm = True
            signal.raise_signal(signal.SIGSTOP)
        pipe.send((time.monotonic(), counted))

    one_thread()
    work(tick)
