"""A Ray cluster at an address: looking at it, running one of its nodes, and driving it."""

import os
import signal
import socket
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from ipaddress import ip_address
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from gnnx.core.errors import InputError, TrainingError
from gnnx.experiments.ray_session import (
    ABRUPT_END,
    RESOURCES,
    SYSTEM_CONFIG,
    driving,
    guarded,
    raylet,
    starting,
)
from gnnx.experiments.sweeper import swept_scratch

PORT = 6379
SECONDS_TO_ANSWER = 10
_TOKEN_ADVICE = (
    "Give the head, every worker and this command the same secret in RAY_AUTH_TOKEN, or in a file "
    "that RAY_AUTH_TOKEN_PATH names. `openssl rand -hex 32` makes one."
)


class Node(NamedTuple):
    """A living member of a cluster."""

    id: str
    host: str
    head: bool
    cpus: int
    gpus: int


class _Address(NamedTuple):
    ip: str
    port: int

    def __str__(self) -> str:
        return f"{self.ip}:{self.port}"


def nodes_at(address: str, workers: int = 0, timeout: float = 0) -> list[Node]:
    """The head and its workers. Waits up to `timeout` seconds for it and for that many of them."""
    deadline = time.monotonic() + timeout
    head, _ = _reached(address, timeout)
    with _guarded():
        while True:
            nodes = _nodes(head)
            joined = sum(not node.head and node.cpus > 0 for node in nodes)
            if joined >= workers and any(node.head for node in nodes):
                return nodes
            if time.monotonic() > deadline:
                raise InputError(
                    f"The cluster at {address} has {joined} of {workers} workers."
                    if joined < workers
                    else f"The head at {address} has not started yet."
                )
            time.sleep(0.5)


@contextmanager
def joined_ray(address: str, environment: Mapping[str, str]) -> Iterator[Path]:
    """Drive that cluster for the length of the block, and yield a scratch folder.

    Ray's driver needs a node on its own machine, so where there is none, one without CPUs joins.
    """
    head, own_ip = _reached(address, 0)
    with (
        _guarded(environment),
        swept_scratch(ABRUPT_END) as scratch,
        ExitStack() as stack,
    ):
        from ray._private.services import find_node_ids

        if not {node.id for node in _nodes(head)} & set(find_node_ids()):
            stack.enter_context(_node(scratch, own_ip, 0, 0, gcs_address=str(head)))
        stack.enter_context(driving(str(head), f"Cannot join the cluster at {address}."))
        yield scratch


def serve(
    address: str,
    *,
    head: bool,
    cpus: int | None = None,
    gpus: int | None = None,
    timeout: float = 0,
    on_ready: Callable[[Node], None] = lambda node: None,
) -> None:
    """Be the head at that address, or one of its workers, until SIGTERM or Ctrl-C."""
    if head:
        where = _free(address)
        own_ip, role = where.ip, {"gcs_server_port": where.port, "_system_config": SYSTEM_CONFIG}
    else:
        where, own_ip = _reached(address, timeout)
        role = {"gcs_address": str(where)}
    with _guarded({"RAY_AUTH_MODE": "token"}), swept_scratch() as scratch:
        signal.signal(signal.SIGTERM, _stop)
        if not head:
            _nodes(where)  # a wrong token gets its message here
        with suppress(_Stopped), _node(scratch, own_ip, cpus, gpus, **role) as node:
            on_ready(next(each for each in _nodes(where) if each.id == node.node_id))
            while not (dead := node.dead_processes()):
                time.sleep(1)
            name, process = dead[0]
            log = Path(node.get_logs_dir_path(), f"{name}.out")
            said = log.read_text(errors="replace").splitlines()[-10:] if log.exists() else []
            ended = f"Ray's {name} ended with status {process.returncode}."
            raise TrainingError("\n".join([ended, *said]))


class _Stopped(BaseException):
    pass


def _stop(*_: object) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    raise _Stopped


@contextmanager
def _node(scratch: Path, ip: str, cpus: int | None, gpus: int | None, **role: Any) -> Iterator[Any]:
    """What `ray start` does, less its dashboard, its report and its search for an address."""
    from ray._private.node import Node as RayNode
    from ray._private.parameter import RayParams

    parameters = RayParams(
        node_ip_address=ip,
        node_name=ip,
        num_cpus=cpus,
        num_gpus=gpus,
        resources=dict(RESOURCES),
        include_dashboard=False,
        temp_dir=str(scratch),
        **role,
    )
    with ExitStack() as stack:
        with starting("Ray cannot start on this machine."):
            node = RayNode(parameters, head="gcs_address" not in role, shutdown_at_exit=False)
            stack.callback(node.kill_all_processes, check_alive=False, allow_graceful=True)
        yield node


@contextmanager
def _guarded(environment: Mapping[str, str] | None = None) -> Iterator[None]:
    with guarded(environment or {}):
        wanted = os.environ.get("RAY_AUTH_MODE", "token").lower() == "token"
        try:
            found = not wanted or raylet().AuthenticationTokenLoader.instance().has_token(True)
        except ConnectionError as error:
            raise InputError(f"Cannot read Ray's token. {error}") from None
        if not found:
            raise InputError(f"A cluster needs a token. {_TOKEN_ADVICE}")
        yield


def _nodes(head: _Address) -> list[Node]:
    from ray.exceptions import AuthenticationError, RayError

    try:
        with _without_stderr():
            client = raylet().GcsClient(str(head))
            known = client.get_all_node_info(timeout=SECONDS_TO_ANSWER).values()
    except AuthenticationError:
        raise InputError(f"The head at {head} refuses this token. {_TOKEN_ADVICE}") from None
    except RayError:
        raise InputError(f"What listens at {head} does not answer as a Ray head.") from None
    nodes = [
        Node(
            node.node_id.hex(),
            node.node_manager_address,
            node.is_head_node,
            *(int(node.resources_total.get(kind, 0)) for kind in ("CPU", "GPU")),
        )
        for node in known
        if node.state == node.ALIVE
    ]
    return sorted(nodes, key=lambda node: (not node.head, node.host))


@contextmanager
def _without_stderr() -> Iterator[None]:
    """Ray's C++ would print its own account of a refusal before ours."""
    saved = os.dup(2)
    try:
        with Path(os.devnull).open("w") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)


def _resolved(address: str) -> _Address:
    """Raises `OSError` for a name that is unknown, which a head that is starting may yet get."""
    try:
        parts = urlsplit(f"//{address.strip()}")
        host, port = parts.hostname, parts.port or PORT
        if not host or parts.netloc != address.strip() or "@" in address or host == "auto":
            raise ValueError
        ip = socket.gethostbyname(host)
    except ValueError:
        raise InputError(
            f"--address {address}: expected the head's HOST:PORT, such as 10.0.0.1:{PORT}."
        ) from None
    return _Address("127.0.0.1" if ip_address(ip).is_loopback else ip, port)


def _reached(address: str, timeout: float) -> tuple[_Address, str]:
    """The head, and the address by which it knows this machine."""
    deadline = time.monotonic() + timeout
    while True:
        try:
            head = _resolved(address)
            with socket.create_connection(head, SECONDS_TO_ANSWER) as connection:
                return head, connection.getsockname()[0]
        except OSError as error:
            if time.monotonic() >= deadline:
                cause = error.strerror or error
                raise InputError(f"No Ray head answers at {address}: {cause}.") from None
        time.sleep(0.5)


def _free(address: str) -> _Address:
    try:
        where = _resolved(address)
        if ip_address(where.ip).is_unspecified:
            raise InputError(f"--address {address}: name the address at which workers reach it.")
        socket.create_server(where).close()
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        raise InputError(f"A head cannot listen at {address}: {cause}.") from None
    return where
