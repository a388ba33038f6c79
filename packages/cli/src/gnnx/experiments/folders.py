"""The folder that holds all that a command produced."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any
from uuid import uuid4

from filelock import FileLock, Timeout

from gnnx.core.errors import InputError
from gnnx.core.files import atomically, check_received

FORMAT_VERSION = 1
MANIFEST = "run.json"
LOCK = ".lock"
CHECKPOINTS = "checkpoints"
MOST_CHANGES = 5
CODE = "the code of the"
"""Begins the keys of an identity that hold installed plugins' digests. 0.1.0 stored none."""


def new_folder(command: str) -> Path:
    """A name under `runs/` that no other command has. Nothing is created."""
    return Path("runs", f"{datetime.now():%Y%m%d-%H%M%S}-{command}-{uuid4().hex[:4]}")


def destination(command: str, out: str | Path | None, resume: bool) -> Path:
    """The folder that a command which can resume will write to. Nothing is created."""
    if resume and out is None:
        raise InputError("--resume needs the --out folder of the run.")
    folder = new_folder(command) if out is None else Path(out)
    refuse_used(folder, resume)
    return folder


def refuse_used(out: Path, resume: bool = False, *, resumable: bool = True) -> None:
    """Raise unless the folder is new, empty, or to be resumed. `claimed` checks again."""
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file. Name a new folder with --out.")
    # Hidden files are no results: a lock, a write that was cut short, a file browser's own.
    if not out.exists() or all(path.name.startswith(".") for path in out.iterdir()):
        return
    if not (resumable and (out / MANIFEST).exists()):
        raise InputError(f"{out} already holds files. Name a new folder with --out.")
    if not resume:
        raise InputError(
            f"{out} already holds a run. Name a new folder with --out, or continue with --resume."
        )


@contextmanager
def claimed(
    out: Path, command: str, identity: Mapping[str, Any], resume: bool = False
) -> Iterator[str]:
    """Hold the folder for this command alone, and yield an identifier that lasts over resumes.

    identity: All that the results depend on. A resume with another is refused, naming the change.
    """
    refuse_used(out, resume)
    try:
        out.mkdir(parents=True, exist_ok=True)
        check_received(out)
        held = FileLock(out / LOCK).acquire(blocking=False)
    except Timeout:
        raise InputError(f"Another gnnx command is using {out}.") from None
    except OSError as error:
        raise InputError(f"Cannot write to {out}: {error.strerror}.") from None
    with held:
        refuse_used(out, resume)
        for partial in out.rglob(".*.partial"):  # writes that a kill cut short
            partial.unlink()
        identity = json.loads(json.dumps(dict(identity)))
        if (out / MANIFEST).exists():
            yield _resumed(out, command, identity)
            return
        identifier = uuid4().hex
        manifest = {"command": command, "id": identifier, "identity": identity}
        write_json(out / MANIFEST, {"format_version": FORMAT_VERSION, **manifest})
        try:
            yield identifier
        except InputError:  # the corrected command may have the folder, if this one left nothing
            if {path.name for path in out.iterdir()} <= {MANIFEST, LOCK}:
                (out / MANIFEST).unlink()
            raise


def write_json(path: Path, document: Any, *, flush: bool = True) -> None:
    write_text(path, json.dumps(document, indent=2, allow_nan=False) + "\n", flush=flush)


def write_text(path: Path, text: str, *, flush: bool = True) -> None:
    with atomically(path, flush=flush) as partial:
        partial.write_text(text, encoding="utf-8")


def _resumed(out: Path, command: str, now: Mapping[str, Any]) -> str:
    try:
        manifest = json.loads((out / MANIFEST).read_bytes())
        if (found := manifest["format_version"]) != FORMAT_VERSION:
            raise InputError(f"{out} has run format {found}; this gnnx reads {FORMAT_VERSION}.")
        if manifest["command"] != command:
            raise InputError(f"{out} was made by gnnx {manifest['command']}, not gnnx {command}.")
        before, identifier = dict(manifest["identity"]), f"{int(manifest['id'], 16):032x}"
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError, RecursionError) as error:
        raise InputError(f"{out / MANIFEST} is damaged. {type(error).__name__}: {error}") from None
    changes = [
        f"{key} was {json.dumps(before.get(key))} and is now {json.dumps(now.get(key))}"
        for key in {**before, **now}
        if before.get(key) != now.get(key) and (key in before or not key.startswith(CODE))
    ]
    if changes:
        rest = [f"and {len(changes) - MOST_CHANGES} more"] * (len(changes) > MOST_CHANGES)
        raise InputError(f"Cannot resume {out}: {'; '.join(changes[:MOST_CHANGES] + rest)}.")
    if any(key.startswith(CODE) for key in now.keys() - before.keys()):
        write_json(out / MANIFEST, manifest | {"identity": now})
    return identifier
