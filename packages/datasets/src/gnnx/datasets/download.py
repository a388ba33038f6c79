"""Downloads that end in a whole, checked file or in no file."""

import os
import re
from collections.abc import Callable
from http.client import HTTPException
from pathlib import Path
from urllib.error import HTTPError, URLError
from urllib.parse import quote
from urllib.request import urlopen

from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, TextColumn, TimeRemainingColumn

from gnnx.core.errors import InputError
from gnnx.core.files import atomically

MAX_BYTES = 16 << 30
TIMEOUT_SECONDS = 30


def download(url: str, target: Path, check: Callable[[Path], object]) -> Path:
    """Fetch `url` to `target`, with progress on stderr, and return `target`.

    `check` sees the file before it takes its place, and refuses it with an `InputError`.
    With `$GNNX_MIRROR` set, the address is `$GNNX_MIRROR/<target's name>` instead.
    """
    if mirror := os.environ.get("GNNX_MIRROR"):
        url = f"{mirror.rstrip('/')}/{quote(target.name)}"
        if re.match(r"https?://[^/]*@", url, re.IGNORECASE):  # the errors below would show it
            raise InputError("GNNX_MIRROR cannot hold a user's name or a password.")
    try:
        with atomically(target) as partial:
            _fetch(url, partial, target.name)
            try:
                check(partial)
            except InputError as error:
                raise InputError(str(error).replace(str(partial), target.name)) from error
    except (OSError, HTTPException, ValueError) as error:
        raise InputError(
            f"Could not download {target.name}: {_cause(error)}. Fetch {url} by hand and save "
            f"it as {target}, or in a folder that GNNX_DATA names."
        ) from error
    return target


def _fetch(url: str, path: Path, title: str) -> None:
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        DownloadColumn(),
        TimeRemainingColumn(),
    )
    with urlopen(url, timeout=TIMEOUT_SECONDS) as response, path.open("wb") as file:
        expected = int(response.headers.get("Content-Length", 0))
        with Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as progress:
            task = progress.add_task(f"Downloading {title}", total=expected or None)
            while block := response.read(1 << 16):
                if not file.tell() and block.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<"):
                    raise InputError("the server sent a web page instead")
                if max(expected, file.tell()) > MAX_BYTES:
                    raise InputError(f"it is larger than the limit of {MAX_BYTES >> 30} GiB")
                progress.advance(task, file.write(block))
        if file.tell() < expected:
            raise InputError(f"the transfer was cut after {file.tell():,} of {expected:,} bytes")


def _cause(error: Exception) -> str:
    if isinstance(error, HTTPError):
        return f"the server answered {error.code} {error.reason}"
    if isinstance(error, HTTPException):
        return "the transfer was cut"
    return str(error.reason if isinstance(error, URLError) else error).rstrip(".")
