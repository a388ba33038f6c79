"""What every command shares: its usual options, its output and its exit statuses."""

import json
import shlex
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from traceback import walk_tb
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gnnx.core.errors import InputError, TrainingError

if TYPE_CHECKING:
    from rich.console import Console

FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130

Address = Annotated[
    str | None,
    typer.Option(metavar="HOST:PORT", help="Train on the Ray cluster that has its head there."),
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON document and nothing else.")]
Out = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="A new folder for the results. [default: under runs/]"),
]
Resume = Annotated[bool, typer.Option("--resume", help="Continue the run in --out.")]
Set = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Replace one setting. May be repeated."),
]


@contextmanager
def working(resume: Sequence[str] = (), out: Path | None = None) -> Iterator[None]:
    """Do a command's work: errors become one message and a status, and stray prints go to stderr.

    resume: The arguments that continue the work in `out`, to be shown if it is cut short.
    """

    def continuation() -> str:
        if not (resume and out and out.exists()):
            return ""
        command = shlex.join(["gnnx", *resume, "--out", str(out), "--resume"])
        return f" Continue with:\n  {command}"

    try:
        with redirect_stdout(sys.stderr):
            yield
    except InputError as error:
        raise _exit(f"Error: {error}", BAD_INPUT) from None
    except TrainingError as error:
        raise _exit(f"Failed: {error}", FAILED) from None
    except OSError as error:
        raise _exit(f"Failed: {str(error).rstrip('.')}.{continuation()}", FAILED) from None
    except Exception as error:
        if not (plugin := _plugin_at_fault(error)):
            raise
        from gnnx.core.checks.report import explained

        advice = "`gnnx plugins check` finds a small input on which it fails."
        raise _exit(
            f"Failed in the plugin {plugin}. {explained(error)}\n{advice}", FAILED
        ) from None
    except KeyboardInterrupt:
        raise _exit(f"Interrupted.{continuation()}", INTERRUPTED) from None


def show(as_json: bool, document: Any, render: Callable[["Console"], None]) -> None:
    """Print a result on stdout. The console reads no markup, so users' text stays text."""
    if as_json:
        print(json.dumps(document, indent=2, allow_nan=False))
        return
    from gnnx.experiments.progress import plain_console

    render(plain_console())


def warn_unsent(cause: str, out: Path) -> None:
    print(
        f"Warning: MLflow is missing runs. {cause}\n{out} has everything. Send it later by "
        f"repeating this command with --out {shlex.quote(str(out))} --resume.",
        file=sys.stderr,
    )


def repeated(option: str, values: Sequence[str] | None) -> list[str]:
    return [word for value in values or () for word in (option, value)]


def _plugin_at_fault(error: Exception) -> str | None:
    """The class of the innermost plugin that was running."""
    if plugins := sys.modules.get("gnnx.core.plugins"):
        for frame, _ in reversed(list(walk_tb(error.__traceback__))):
            if isinstance(running := frame.f_locals.get("self"), plugins.Plugin):
                return type(running).__name__
    return None


def _exit(message: str, status: int) -> typer.Exit:
    printable = "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in message)
    print(printable, file=sys.stderr)
    return typer.Exit(status)
