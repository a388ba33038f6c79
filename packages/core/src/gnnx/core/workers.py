"""Folds side by side in worker processes, with their rows reported as they come."""

import os
import signal
import time
from collections.abc import Callable, Sequence
from queue import Empty
from threading import Thread
from typing import Any

from loky import BrokenProcessPool, ProcessPoolExecutor
from loky.backend import get_context

from gnnx.core.errors import TrainingError
from gnnx.core.jobs import Epoch, Fold

Report = Callable[[Epoch], None]
Train = Callable[[Fold, Report], None]

_worker: dict[str, Any] = {}


def train_in_processes(train: Train, folds: Sequence[Fold], report: Report, workers: int) -> None:
    rows = get_context().Queue()
    pool = ProcessPoolExecutor(workers, initializer=_start, initargs=(train, rows, os.getpid()))
    try:
        futures, unfinished = [pool.submit(_train, fold) for fold in folds], len(folds)
        while unfinished:
            try:
                row = rows.get(timeout=0.1)
            except Empty:
                row = None
            else:
                unfinished -= row is None
            if row is not None:
                report(row)
                continue
            for future in futures:
                if future.done():
                    future.result()  # raises what the worker raised
    except BrokenProcessPool:
        raise TrainingError(
            "A process died, perhaps for lack of memory. Fewer threads need less."
        ) from None
    finally:
        pool.shutdown(kill_workers=True)


def _start(train: Train, rows: Any, parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent hears Ctrl-C, and ends its workers
    _worker.update(train=train, report=rows.put)
    Thread(target=_end_with, args=(parent,), daemon=True).start()


def _end_with(parent: int) -> None:
    """A parent that is killed cannot end its workers, which would wait for it for ever."""
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)


def _train(fold: Fold) -> None:
    _worker["train"](fold, _worker["report"])
    _worker["report"](None)
