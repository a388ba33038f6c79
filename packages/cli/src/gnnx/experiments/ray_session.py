"""Starting Ray so that it contacts no other host, and leaves nothing behind.

Left to itself, Ray asks the cloud metadata addresses which provider it runs on, even with usage
statistics off. Start or join it under `guarded` only.
"""

import logging
import os
import secrets
import signal
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any
from unittest.mock import patch

from gnnx.core.errors import InputError
from gnnx.experiments.sweeper import swept_scratch

ABRUPT_END = (
    "gnnx was killed, or lost its connection to Ray. What had ended is saved: repeat the command "
    "with the same --out and --resume."
)
# On finding a TPU, Ray asks the metadata server about it.
RESOURCES = {"TPU": 0}
# Nothing reads metrics or task events, and Ray would keep those of every trial.
SYSTEM_CONFIG = {"enable_metrics_collection": False, "task_events_report_interval_ms": 0}

# Ray's connections outlive a session, so every private Ray of this process has the same token.
_TOKEN = secrets.token_hex(32)

_ENVIRONMENT = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # A node that is given no address takes loopback, and none asks for its route to 8.8.8.8.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # else each worker rebuilds the environment
    "RAY_IGNORE_UNHANDLED_ERRORS": "1",
    "RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "1",  # a trial that is given no GPU sees none
    "RAY_AIR_NEW_OUTPUT": "0",
    "TUNE_DISABLE_AUTO_INIT": "1",  # Tune must never start an unguarded Ray of its own
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "1e9",  # gnnx keeps its own record
}


def raylet() -> Any:
    """Ray's compiled module, of which its stubs show only a part."""
    return import_module("ray._raylet")


@contextmanager
def guarded(environment: Mapping[str, str]) -> Iterator[None]:
    """Import Ray, with all that would contact another host taken out."""
    with ExitStack() as stack:
        stack.enter_context(patch.dict(os.environ, {**environment, **_ENVIRONMENT}))
        # Only the driver talks to MLflow, so no worker needs its address or its password.
        for name in [name for name in os.environ if name.startswith("MLFLOW_TRACKING_")]:
            del os.environ[name]
        import ray
        from ray._private import node, ray_constants, worker

        if ray.is_initialized():
            raise InputError("gnnx makes its own connection to Ray. Call ray.shutdown() first.")
        # The API server is the process that probes. The two monitors only cost time.
        for process in ("start_api_server", "start_monitor", "start_log_monitor"):
            stack.enter_context(patch.object(node.Node, process, lambda *_, **__: None))
        # It prints Ray's account of a dead worker, which the trial's error gives already.
        stack.enter_context(patch.object(worker, "listen_error_messages", lambda *_: None))
        # The environment comes too late for a caller who has imported Ray already.
        stack.enter_context(patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False))
        # It answers SIGTERM with a C++ stack trace.
        stack.enter_context(patch.object(ray_constants, "RAY_DISABLE_FAILURE_SIGNAL_HANDLER", True))
        raylet().AuthenticationTokenLoader.instance().reset_cache()
        # Ray replaces both of these for good.
        stack.enter_context(patch.object(sys, "excepthook", sys.excepthook))
        if threading.current_thread() is threading.main_thread():
            stack.callback(signal.signal, signal.SIGTERM, signal.getsignal(signal.SIGTERM))
        yield


@contextmanager
def interrupt_deferred() -> Iterator[None]:
    """As it starts, Ray may take Ctrl-C for a failed connection, and carry on. So it waits."""
    usual = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(usual):
        yield
        return
    heard = []

    def hear(*_: object) -> None:
        heard.append(True)
        signal.signal(signal.SIGINT, usual)  # a second one does not wait

    signal.signal(signal.SIGINT, hear)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, usual)
        if heard:
            usual(signal.SIGINT, None)


@contextmanager
def starting(refusal: str = "") -> Iterator[None]:
    """Around a start of Ray, which raises even a bare `Exception` when it times out.

    refusal: Begins the message of an error that the user can correct, such as another version.
    """
    try:
        with interrupt_deferred():
            yield
    except Exception as error:
        if refusal and isinstance(error, RuntimeError | ValueError):
            raise InputError(f"{refusal} {error}") from None
        raise OSError(f"Ray did not start. {error}") from None


@contextmanager
def driving(address: str, refusal: str = "", **options: Any) -> Iterator[None]:
    """Be a driver of that Ray, quietly. Leaving ends every actor that the block started."""
    import ray

    try:
        with starting(refusal):
            ray.init(address, log_to_driver=False, logging_level=logging.CRITICAL, **options)
        yield
    finally:
        ray.shutdown()


@contextmanager
def local_ray(
    cpus: int,
    gpus: int = 0,
    preload: Sequence[str] = (),
    environment: Mapping[str, str] | None = None,
) -> Iterator[Path]:
    """Run a private Ray for the length of the block, and yield a scratch folder that goes with it.

    A worker for each of `cpus` starts at once, has `environment`, and imports `preload`.
    """
    private = {**(environment or {}), "RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": _TOKEN}
    with (
        guarded(private),
        swept_scratch(ABRUPT_END) as scratch,
        driving(
            "local",
            num_cpus=cpus,
            num_gpus=gpus,
            resources=dict(RESOURCES),
            include_dashboard=False,
            _temp_dir=str(scratch),
            _system_config={**SYSTEM_CONFIG, "preload_python_modules": list(preload)},
        ),
    ):
        yield scratch
