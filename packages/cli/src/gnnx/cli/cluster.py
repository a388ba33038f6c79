"""`gnnx cluster`."""

from typing import TYPE_CHECKING, Annotated

import typer

from gnnx.cli.conventions import Json, show, working
from gnnx.cli.figures import counted

if TYPE_CHECKING:
    from rich.console import Console

    from gnnx.experiments.cluster import Node

app = typer.Typer(
    help="Run a Ray cluster that contacts no other host. All members need the same RAY_AUTH_TOKEN.",
    no_args_is_help=True,
    rich_markup_mode=None,
)

Head = Annotated[str, typer.Option(metavar="HOST:PORT", help="Where workers reach the head.")]
Cpus = Annotated[
    int | None, typer.Option(min=0, metavar="N", help="Cores for trials. [default: all]")
]
Gpus = Annotated[
    int | None, typer.Option(min=0, metavar="N", help="GPUs for trials. [default: all]")
]
Timeout = Annotated[float, typer.Option(min=0, metavar="SECONDS", help="How long to wait.")]


@app.command()
def head(address: Head, cpus: Cpus = None, gpus: Gpus = None) -> None:
    """Be a cluster's head, until Ctrl-C or SIGTERM.

    Example: gnnx cluster head --address 10.0.0.1:6379 --cpus 0
    """
    from gnnx.experiments.cluster import serve

    def ready(node: "Node") -> None:
        alone = " Only this machine can reach it." if node.host == "127.0.0.1" else ""
        print(f"The head is up at {address}, with {_hardware(node)}.{alone}", flush=True)

    with working():
        serve(address, head=True, cpus=cpus, gpus=gpus, on_ready=ready)


@app.command()
def worker(address: Head, cpus: Cpus = None, gpus: Gpus = None, timeout: Timeout = 300) -> None:
    """Lend this machine to a cluster, until Ctrl-C or SIGTERM. It waits for the head to start.

    Example: gnnx cluster worker --address 10.0.0.1:6379
    """
    from gnnx.experiments.cluster import serve

    def ready(node: "Node") -> None:
        print(f"Joined {address} as {node.host}, with {_hardware(node)}.", flush=True)

    with working():
        serve(address, head=False, cpus=cpus, gpus=gpus, timeout=timeout, on_ready=ready)


@app.command()
def status(
    address: Head,
    workers: Annotated[
        int, typer.Option(min=0, metavar="N", help="Fail unless this many have joined the head.")
    ] = 0,
    timeout: Timeout = 0,
    as_json: Json = False,
) -> None:
    """List a cluster's machines, or wait for them.

    Example: gnnx cluster status --address 10.0.0.1:6379 --workers 2 --timeout 60
    """
    from gnnx.experiments.cluster import nodes_at

    with working():
        nodes = nodes_at(address, workers, timeout)

    def render(console: "Console") -> None:
        for node in nodes:
            console.print(f"{'head' if node.head else 'worker':<8}{node.host:<17}{_hardware(node)}")

    show(as_json, {"nodes": [node._asdict() for node in nodes]}, render)


def _hardware(node: "Node") -> str:
    return f"{counted(node.cpus, 'core')} and {counted(node.gpus, 'GPU')}"
