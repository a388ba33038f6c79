"""A private Ray that stays on loopback and leaves nothing behind.

Left to itself, `ray.init` asks the cloud metadata addresses which provider it runs on, even with
usage statistics off. Start Ray through `local_ray` only.
"""

import logging
import os
import secrets
import signal
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir
from unittest.mock import patch

import psutil

from gnnx.core.errors import InputError

SCRATCH = "GNNX_RAY_SCRATCH"

# Ray's sockets lie below its folder, and a socket's path holds 107 bytes.
LONGEST_TEMPORARY_ROOT = 28

# Ray reads its token once per process, so every session of this process has the same one.
_TOKEN = secrets.token_hex(32)

_ENVIRONMENT = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # binds every port to loopback
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # else each worker rebuilds the environment
    "RAY_AUTH_MODE": "token",
    "RAY_AUTH_TOKEN": _TOKEN,
    "RAY_IGNORE_UNHANDLED_ERRORS": "1",
    "RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "1",  # a trial that is given no GPU sees none
    "RAY_AIR_NEW_OUTPUT": "0",
    "TUNE_DISABLE_AUTO_INIT": "1",  # Tune must never start an unguarded Ray of its own
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "1e9",  # gnnx keeps its own record
}


@contextmanager
def local_ray(
    cpus: int,
    gpus: int = 0,
    preload: Sequence[str] = (),
    environment: Mapping[str, str] | None = None,
) -> Iterator[Path]:
    """Run Ray for the length of the block, and yield a scratch folder that goes with it.

    A worker for each of `cpus` starts at once and imports the modules of `preload`. It has
    `environment`, and finds the folder in the variable that `SCRATCH` names.
    """
    root = gettempdir() if len(os.fsencode(gettempdir())) <= LONGEST_TEMPORARY_ROOT else "/tmp"
    with ExitStack() as stack:
        stack.enter_context(patch.dict(os.environ, {**(environment or {}), **_ENVIRONMENT}))
        import ray
        from ray._private import node, ray_constants, worker

        if ray.is_initialized():
            raise InputError("gnnx starts a Ray of its own. Call ray.shutdown() first.")
        # The API server is the process that probes. The two monitors only cost time.
        for process in ("start_api_server", "start_monitor", "start_log_monitor"):
            stack.enter_context(patch.object(node.Node, process, lambda *_, **__: None))
        # It prints Ray's account of a dead worker, which the trial's error gives already.
        stack.enter_context(patch.object(worker, "listen_error_messages", lambda *_: None))
        # The environment comes too late for a caller who has imported Ray already.
        stack.enter_context(patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False))
        # Ray replaces both of these for good.
        stack.enter_context(patch.object(sys, "excepthook", sys.excepthook))
        if threading.current_thread() is threading.main_thread():
            stack.callback(signal.signal, signal.SIGTERM, signal.getsignal(signal.SIGTERM))

        folder = stack.enter_context(
            TemporaryDirectory(prefix="gnnx-", dir=root, ignore_cleanup_errors=True)
        )
        os.environ[SCRATCH] = folder
        stack.callback(_stop, folder)
        ray.init(
            address="local",
            num_cpus=cpus,
            num_gpus=gpus,
            resources={"TPU": 0},  # on finding a TPU, Ray asks the metadata server about it
            include_dashboard=False,
            log_to_driver=False,
            logging_level=logging.CRITICAL,
            _temp_dir=folder,
            _system_config={
                "preload_python_modules": list(preload),
                "enable_metrics_collection": False,
            },
        )
        yield Path(folder)


def _stop(folder: str) -> None:
    """`ray.shutdown` leaves busy workers to notice by themselves that their node has gone."""
    import ray

    started = []
    for child in psutil.Process().children():
        with suppress(psutil.Error):
            if any(folder in argument for argument in child.cmdline()):
                started += [child, *child.children(recursive=True)]
    try:
        ray.shutdown()
    finally:
        for process in started:
            with suppress(psutil.Error):
                process.kill()
