"""Framework files: apx, tgf and `p af`, plain or gzipped."""

import gzip
import zlib
from io import TextIOWrapper
from os import PathLike, getpid
from pathlib import Path
from typing import Literal

from gnnx.argumentation.formats import apx, paf, tgf
from gnnx.argumentation.formats.faults import ParseError
from gnnx.argumentation.framework import Framework, FrameworkError

Format = Literal["apx", "tgf", "af"]
FORMATS: dict[str, Format] = {".apx": "apx", ".tgf": "tgf", ".af": "af", ".i23": "af"}
PARSERS = {"apx": apx.parse, "tgf": tgf.parse, "af": paf.parse}
WRITERS = {"apx": apx.lines, "tgf": tgf.lines, "af": paf.lines}
MAX_BYTES = 2**30
MAX_EXPANSION = 250
EXPANSION_FLOOR = 32 << 20
# Signs of UTF-16, or of files joined together. They would become invisible parts of names.
NEVER_IN_TEXT = "\0\ufeff"


def format_of(path: Path) -> Format | None:
    """The format that the file's name announces."""
    return FORMATS.get(_unzipped(path).suffix.lower())


def stem_of(path: Path) -> str:
    """The file's name without its format and its `.gz`."""
    return _unzipped(path).stem


def read_framework(path: str | PathLike[str], format: Format | None = None) -> Framework:
    """Read a file in the format given, or else named by its extension.

    Raises `FrameworkError` with the file, the line and the cause.
    """
    path = Path(path)
    parse = PARSERS[format or _required_format(path)]
    try:
        text = _read_text(path)
        for mark in filter(text.__contains__, NEVER_IN_TEXT):
            raise ParseError(text, text.index(mark), f"a stray {mark!r}; expected plain UTF-8 text")
        return parse(text)
    except ParseError as error:
        raise FrameworkError(f"{path}, line {error.line}: {error}.") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise FrameworkError(f"{path}, line {line}: not UTF-8 text. Save it as UTF-8.") from None
    except (OSError, EOFError, zlib.error, FrameworkError) as error:
        raise FrameworkError(f"{path}: {getattr(error, 'strerror', None) or error}.") from None


def write_framework(framework: Framework, path: str | PathLike[str]) -> None:
    """Write the format that the extension names. The file appears whole or not at all."""
    path = Path(path)
    text = "".join(WRITERS[_required_format(path)](framework))
    for mark in filter(text.__contains__, NEVER_IN_TEXT):
        raise FrameworkError(f"no file can hold a name with {mark!r}")
    content = text.encode()
    if _is_zipped(path):
        content = gzip.compress(content, compresslevel=6, mtime=0)
    partial = path.with_name(f".{path.name}.{getpid()}.partial")
    try:
        partial.write_bytes(content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _read_text(path: Path) -> str:
    with gzip.open(path) if _is_zipped(path) else path.open("rb") as file:
        # Seeking unpacks without keeping, so a gzip bomb is refused in constant memory.
        if file.seekable():
            limit = min(MAX_BYTES, max(EXPANSION_FLOOR, MAX_EXPANSION * path.stat().st_size))
            file.seek(limit)
            if file.read(1):
                raise FrameworkError(
                    f"the text is larger than the limit of {MAX_BYTES:,} bytes"
                    if limit == MAX_BYTES
                    else f"it unpacks to over the limit of {MAX_EXPANSION} times its size. "
                    "If you trust it, unpack it first"
                )
            file.seek(0)
        return TextIOWrapper(file, encoding="utf-8-sig").read()


def _required_format(path: Path) -> Format:
    format = format_of(path)
    if format is None:
        raise FrameworkError(
            f"{path}: expected a name ending in {', '.join(FORMATS)}, or that + .gz."
        )
    return format


def _is_zipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def _unzipped(path: Path) -> Path:
    return path.with_suffix("") if _is_zipped(path) else path
