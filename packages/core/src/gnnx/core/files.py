"""Paths as users type them, files that others made, and writes that nobody sees half of."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unicodedata import normalize
from uuid import uuid4

from gnnx.core.errors import InputError

MAX_RECORD_BYTES = 128 << 20


def expanded(path: str | os.PathLike[str]) -> Path:
    """With `~` as the home folder. Unlike `Path.expanduser`, it raises nothing on `~typo`."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def folded(name: str) -> str:
    """Equal for names that differ in letter case, or in accents as macOS stores them."""
    return normalize("NFD", name).casefold()


def as_text(name: str) -> str:
    """A file's name with the bytes that are not UTF-8 spelled out, so that tables can hold it."""
    return os.fsencode(name).decode(errors="backslashreplace")


def plain_file(path: Path, limit: int | None = None) -> Path:
    """Refuse a pipe or a device, which may never end, and a file of over `limit` bytes."""
    size = path.stat().st_size
    if not path.is_file():
        raise InputError(f"{path} is not a plain file.")
    if limit is not None and size > limit:
        raise InputError(f"{path} is larger than the limit of {limit >> 20:,} MiB.")
    return path


def check_received(folder: Path) -> None:
    """Refuse a run's folder through which gnnx would read or write elsewhere, or without end."""
    root = Path(os.path.realpath(folder))
    for parent, folders, files in os.walk(folder):
        for path in (Path(parent, name) for name in (*folders, *files)):
            if path.is_symlink() and not Path(os.path.realpath(path)).is_relative_to(root):
                raise InputError(
                    f"{path} is a link that leads out of {folder}. Remove it or, if you trust it, "
                    "put a copy in its place."
                )
            if path.exists() and not path.is_dir():
                plain_file(path, MAX_RECORD_BYTES if path.suffix in (".json", ".png") else None)


@contextmanager
def atomically(path: Path, *, flush: bool = True) -> Iterator[Path]:
    """Yield a path to write to, which becomes `path` if the block ends without an error.

    flush: Wait some milliseconds for the disk. Without that, a power cut may leave `path` empty.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid4().hex}.partial")
    try:
        yield partial
        if flush:
            with partial.open("rb+") as file:
                os.fsync(file)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
