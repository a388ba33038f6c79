"""A scratch folder for Ray that goes, with Ray's processes, however its owner ends.

A process that is killed cannot tidy up, so another waits for the end of a pipe and does it.
"""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import gettempdir, mkdtemp
from unittest.mock import patch

import psutil

SCRATCH = "GNNX_RAY_SCRATCH"

# Ray's sockets lie below its folder, and a socket's path holds 107 bytes.
LONGEST_TEMPORARY_ROOT = 28
SECONDS_TO_DIE = 5


@contextmanager
def swept_scratch(epitaph: str = "") -> Iterator[Path]:
    """Processes started within the block find the folder in the variable that `SCRATCH` names.

    epitaph: Printed if this process ends within the block. Ray ends it silently if its node dies.
    """
    root = gettempdir() if len(os.fsencode(gettempdir())) <= LONGEST_TEMPORARY_ROOT else "/tmp"
    folder = mkdtemp(prefix="gnnx-", dir=root)
    sweeper = subprocess.Popen(
        [sys.executable, "-P", "-m", __name__, folder, epitaph],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        start_new_session=True,
    )
    # Without SPT_NOENV, a worker overwrites its environment as it renames itself.
    with patch.dict(os.environ, {SCRATCH: folder, "SPT_NOENV": "1"}):
        try:
            yield Path(folder)
        finally:
            sweeper.communicate(b"\n")


def _rays(folder: str) -> Iterator[psutil.Process]:
    """The variable alone would also match whatever else the owner started meanwhile."""
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            command = " ".join(process.cmdline())
            named = command.startswith("ray::") or f"{folder}/session_" in command
            if named and process.environ().get(SCRATCH) == folder:
                yield from (process, *process.children(recursive=True))


def _sweep(folder: str) -> None:
    deadline = time.monotonic() + SECONDS_TO_DIE
    while (left := list(_rays(folder))) and time.monotonic() < deadline:
        for process in left:
            with suppress(psutil.Error):
                process.kill()
        time.sleep(0.02)
    shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    _, scratch, epitaph = sys.argv
    if not sys.stdin.readline() and epitaph:
        with suppress(OSError):
            print(epitaph, file=sys.stderr, flush=True)
    _sweep(scratch)
