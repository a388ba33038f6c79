"""What each of Ray's workers imports as it starts, while the driver is busy with its own."""

import os
from pathlib import Path

import numba  # noqa: F401
import torch  # noqa: F401

import gnnx.experiments.worker  # noqa: F401
from gnnx.experiments.sweeper import SCRATCH

if SCRATCH in os.environ:
    Path(os.environ[SCRATCH], f"{os.getpid()}.ready").touch()
