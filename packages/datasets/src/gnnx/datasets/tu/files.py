"""Finding a TU set's files in a folder or a zip. Nothing is ever extracted."""

import re
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePath, PurePosixPath
from typing import IO
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from gnnx.core.errors import InputError
from gnnx.core.files import as_text, folded

MAX_FILE_BYTES = 4 << 30
MAX_EXPANSION = 250
# Small archives are exempt, because a short file of equal labels shrinks a thousandfold.
EXPANSION_FLOOR = 32 << 20
# Deep enough for PyG's ROOT/NAME/raw/NAME_A.txt.
FOLDER_DEPTH = 3

_FILE_NAME = re.compile(
    r"(?P<set>.+)_(?P<part>a|graph_indicator|(?:graph|node|edge)_(?:labels|attributes))\.txt",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Member:
    """One file, on disk or in an archive. `title` names it in messages."""

    title: str
    path: PurePath
    size: int
    open: Callable[[], IO[bytes]]


@dataclass(frozen=True)
class SetFiles:
    """A set's files by what follows `NAME_`, in lower case: `a`, `graph_labels` and so on."""

    name: str
    parts: dict[str, Member]


def set_name(file_name: str) -> str | None:
    """The NAME of `NAME_A.txt` or `NAME_graph_indicator.txt`; None for other files."""
    match = _FILE_NAME.fullmatch(file_name)
    return match["set"] if match and match["part"].lower() in ("a", "graph_indicator") else None


def holds_tu(path: Path) -> bool:
    """Whether `path` is meant as a TU set, be it a sound one or not."""
    if path.is_dir():
        return any(_FILE_NAME.fullmatch(entry.name) for entry in walk(path, FOLDER_DEPTH))
    return path.suffix.lower() == ".zip" or bool(_FILE_NAME.fullmatch(path.name))


def walk(folder: Path, depth: int = 64) -> Iterator[Path]:
    """What lies under a folder, shallowest first and then by name, less what is hidden."""
    level, seen = [folder], set()
    for _ in range(depth):
        below = []
        for parent in level:
            try:
                status = parent.stat()
                if (status.st_dev, status.st_ino) in seen:
                    continue
                seen.add((status.st_dev, status.st_ino))
                entries = sorted(entry for entry in parent.iterdir() if not _hidden(entry.name))
                below += [entry for entry in entries if entry.is_dir()]
            except OSError:
                continue
            yield from entries
        level = below


@contextmanager
def open_set(path: Path) -> Iterator[SetFiles]:
    """Open the set in a folder or zip, or the one that a file such as `NAME_A.txt` is part of."""
    if path.is_dir():
        yield _choose(path, _on_disk(path, FOLDER_DEPTH), path.resolve().name)
    elif match := _FILE_NAME.fullmatch(path.name):
        yield _choose(path, _on_disk(path.parent, 1), match["set"])
    else:
        with _open_archive(path) as archive:
            members = [_in_archive(archive, path, info) for info in archive.infolist()]
            visible = [m for m in members if not any(map(_hidden, m.path.parts[-2:]))]
            files = _choose(path, visible, path.stem)
            _check_expansion(path, sum(member.size for member in files.parts.values()))
            yield files


def check_archive(path: Path) -> None:
    """Refuse a zip that holds no set, or whose files fail their checksums."""
    with open_set(path) as files:
        for member in files.parts.values():
            with member.open() as stream:
                while stream.read(1 << 20):
                    pass


def _hidden(name: str) -> bool:
    return (name.startswith(".") and name != "..") or name == "__MACOSX"


def _on_disk(folder: Path, depth: int) -> list[Member]:
    return [
        Member(str(path), path, path.stat().st_size, partial(_open_on_disk, path))
        for path in walk(folder, depth)
        if _FILE_NAME.fullmatch(path.name) and path.is_file()
    ]


def _open_on_disk(path: Path) -> IO[bytes]:
    return path.open("rb")


@contextmanager
def _open_archive(path: Path) -> Iterator[ZipFile]:
    try:
        with ZipFile(path) as archive:
            yield archive
    except (BadZipFile, zlib.error, EOFError, NotImplementedError, UnicodeError) as error:
        raise InputError(f"{path} is damaged, or is no zip archive ({error}).") from error


def _in_archive(archive: ZipFile, path: Path, info: ZipInfo) -> Member:
    inside = PurePosixPath(info.filename.replace("\\", "/"))
    title = f"{path}: {inside}"

    def open_member() -> IO[bytes]:
        # Python unpacks the other methods without a bound, whatever size the archive declares.
        if info.flag_bits & 1 or info.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
            raise InputError(
                f"{title} is encrypted or unusually compressed. Unpack the archive, and give "
                "the folder."
            )
        return archive.open(info)

    return Member(title, inside, info.file_size, open_member)


def _check_expansion(path: Path, size: int) -> None:
    if size > max(EXPANSION_FLOOR, MAX_EXPANSION * path.stat().st_size):
        raise InputError(
            f"{path} unpacks to {size:,} bytes, over the limit of {MAX_EXPANSION} times its "
            "size. If you trust it, unpack it and give the folder."
        )


def _choose(path: Path, members: list[Member], wanted: str) -> SetFiles:
    """Take the only set, or else the one with the wanted name."""
    sets: dict[tuple[PurePath, str], SetFiles] = {}
    twice: dict[int, list[Member]] = defaultdict(list)
    for member in members:
        if match := _FILE_NAME.fullmatch(member.path.name):
            key = (member.path.parent, folded(match["set"]))
            files = sets.setdefault(key, SetFiles(as_text(match["set"]), {}))
            if files.parts.setdefault(match["part"].lower(), member) is not member:
                twice[id(files)].append(member)
    found = list(sets.values())
    if not found:
        hint = " If it holds frameworks, unpack it and give the folder." * path.is_file()
        raise InputError(f"{path} holds no TU dataset: no file is called NAME_A.txt.{hint}")
    found = [files for files in found if folded(files.name) == folded(as_text(wanted))] or found
    found = [files for files in found if "graph_indicator" in files.parts] or found
    if len(found) > 1:
        titles = ", ".join(str(next(iter(files.parts.values())).path) for files in found[:5])
        raise InputError(f"{path} holds {len(found)} datasets ({titles}). Give the path of one.")
    for member in twice[id(found[0])]:
        raise InputError(f"{member.title} is there twice. Keep one copy.")
    for member in found[0].parts.values():
        if member.size > MAX_FILE_BYTES:
            raise InputError(f"{member.title} is over the limit of {MAX_FILE_BYTES >> 30} GiB.")
    return found[0]
