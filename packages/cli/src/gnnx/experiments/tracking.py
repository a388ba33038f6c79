"""Logging to MLflow, through a process of its own.

Training therefore never waits for MLflow, goes on without it, and does not pay for its import.
"""

import json
import logging
import os
import platform
import re
import shlex
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any, Literal
from urllib.parse import quote, unquote

from gnnx.core.errors import InputError

SQLITE = "sqlite:///"
FAREWELL = "end\n"
PATIENCE, DEFAULT_SECONDS = "GNNX_MLFLOW_SECONDS", 60.0
SECONDS_BEFORE_NOTICE = 15
SECONDS_AFTER_INTERRUPT = 5

_SECRETS = (
    re.compile(r"(://[^/:]*:)(.+)(?=@[^@]*$)"),
    re.compile(r"([?&;][^=&;]*(?:password|passwd|pwd|token|secret)=)([^&;]+)", re.IGNORECASE),
)


@dataclass(frozen=True)
class Entry:
    """The state of one MLflow run. Sending a key again updates that run.

    key: Unique within the tracker's group. The key `""` is the parent of all others.
    curves: Each metric's `(step, value)` pairs.
    artifacts: Absolute paths of files.
    """

    key: str
    name: str
    status: Literal["RUNNING", "FINISHED", "FAILED", "KILLED"] = "FINISHED"
    params: Mapping[str, Any] = field(default_factory=dict)
    tags: Mapping[str, Any] = field(default_factory=dict)
    metrics: Mapping[str, float] = field(default_factory=dict)
    curves: Mapping[str, Sequence[tuple[int, float]]] = field(default_factory=dict)
    artifacts: Sequence[str] = ()


class Tracker:
    """Made by `tracking`. Afterwards `error` says why logging failed, if it did."""

    def __init__(self) -> None:
        patience()
        self._uri = _tracking_uri()
        self.uri = redacted(self._uri)
        self.error: str | None = None
        self._used = False
        self._sender = ThreadPoolExecutor(1)
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "gnnx.experiments.mlflow_process"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            encoding="utf-8",
            env={
                "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
                "MLFLOW_HTTP_REQUEST_TIMEOUT": "20",
                **os.environ,
                "MLFLOW_TRACKING_URI": self._uri,
                "MLFLOW_DISABLE_TELEMETRY": "true",
                "MLFLOW_DISABLE_AGENT_HINT": "1",
                "OMP_NUM_THREADS": "1",
            },
            start_new_session=True,  # so that it outlives Ctrl-C, and closes the open runs
        )

    @property
    def ui(self) -> str:
        """The command that opens the UI, or the address of the user's server."""
        if self.uri.startswith(("http://", "https://", "databricks")):
            return self.uri
        beside = Path(sys.executable).with_name("mlflow")
        program = shlex.quote(str(beside) if beside.exists() else "mlflow")
        store = shlex.quote(self.uri) if self.uri == self._uri else '"$MLFLOW_TRACKING_URI"'
        return f"MLFLOW_DISABLE_TELEMETRY=true {program} ui --backend-store-uri {store}"

    def log(self, group: str, entry: Entry) -> None:
        """Queue an entry. A group is one parent, logged first, and its children."""
        self._used = True
        self._sender.submit(self._send, json.dumps([group, vars(entry)], default=str) + "\n")

    def _send(self, line: str) -> None:
        assert self._process.stdin
        with suppress(OSError):  # the process has given up, and will say why
            self._process.stdin.write(line)
            self._process.stdin.flush()

    def _finish(self) -> None:
        """The process keeps to its own deadline."""
        assert self._process.stdout
        self._sender.submit(self._send, FAREWELL)
        try:
            self._process.wait(SECONDS_BEFORE_NOTICE)
        except subprocess.TimeoutExpired:
            logging.getLogger("gnnx").warning("The results are saved. Waiting for MLflow.")
        if self._process.wait():
            self.error = self._process.stdout.read().strip() or "MLflow's process ended."

    def _close(self) -> None:
        """After an interrupt the process has seconds to end the open runs."""
        try:
            if self._used and self._process.stdin:
                self._sender.submit(self._process.stdin.close)
                with suppress(subprocess.TimeoutExpired):
                    self._process.wait(SECONDS_AFTER_INTERRUPT)
        finally:
            self._process.kill()
            self._sender.shutdown(cancel_futures=True)
            with suppress(OSError), self._process:
                pass


@contextmanager
def tracking() -> Iterator[Tracker]:
    """Enter early: MLflow loads meanwhile, and nothing is written before the first entry."""
    tracker = Tracker()
    try:
        yield tracker
        if tracker._used:
            tracker._finish()
    finally:
        tracker._close()


def patience() -> float:
    """The seconds that a command waits for MLflow once its own work is done."""
    text = os.environ.get(PATIENCE, "").strip()
    try:
        return min(float(text or DEFAULT_SECONDS), 1e6)
    except ValueError:
        raise InputError(f"{PATIENCE}={text}: expected a number of seconds.") from None


def redacted(uri: str) -> str:
    for pattern in _SECRETS:
        uri = pattern.sub(r"\1***", uri)
    return uri


def scrubbed(text: str, uri: str) -> str:
    """A password with an unescaped `@` or `/` is taken apart by parsers, and quoted in pieces."""
    secrets = [secret for pattern in _SECRETS for _, secret in pattern.findall(uri)]
    secrets += [os.environ.get(f"MLFLOW_TRACKING_{name}", "") for name in ("PASSWORD", "TOKEN")]
    pieces = [piece for s in secrets for piece in re.split(r"[@/:?#]", s) if len(piece) > 2]
    forms = {form for s in secrets + pieces if s for form in (s, unquote(s), quote(s, safe=""))}
    for form in sorted(forms, key=len, reverse=True):
        text = re.sub(re.escape(form), "***", text, flags=re.IGNORECASE)  # hosts are lower-cased
    return text


def version_tags() -> dict[str, str]:
    found = {"python": platform.python_version()}
    # An installation has either the bundled wheel or the workspace's members.
    for name in ("gnnx-cli", "gnnx", "torch", "numba", "numpy", "ray", "mlflow"):
        with suppress(PackageNotFoundError):
            found[name.removesuffix("-cli")] = version(name)
    return {f"version.{name}": number for name, number in found.items()}


def _tracking_uri() -> str:
    uri = os.environ.get("MLFLOW_TRACKING_URI", "").strip() or f"{SQLITE}mlflow.db"
    if uri.startswith(SQLITE) and not Path(uri.removeprefix(SQLITE)).is_absolute():
        here = re.sub(r"[%?]", lambda special: quote(special[0]), Path.cwd().as_posix())
        return f"{SQLITE}{here}/{uri.removeprefix(SQLITE)}"
    return uri
