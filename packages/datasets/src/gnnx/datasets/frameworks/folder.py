"""Any folder of frameworks, or a single file, as a dataset."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from hashlib import sha256
from pathlib import Path
from unicodedata import normalize

import numpy as np

from gnnx.argumentation import TASKS, Framework, FrameworkError, Task, read_framework
from gnnx.argumentation.files import FORMATS, format_of, stem_of
from gnnx.core.data import Dataset
from gnnx.core.errors import InputError
from gnnx.core.files import as_text
from gnnx.datasets.frameworks.label_files import SUFFIX, labels_path, read_labels
from gnnx.datasets.frameworks.labelled import Instance, label, pack, unsolved_notes
from gnnx.datasets.frameworks.parallel import counted, in_parallel
from gnnx.datasets.frameworks.store import cached
from gnnx.datasets.tu.files import walk

TIMEOUT = 10.0
MAX_ARGUMENTS = 200_000_000


@dataclass(frozen=True)
class Source:
    """The files of one framework. Competitions ship each in several formats, side by side.

    name: Its place below the folder, without extensions.
    family: The folder that it lies in.
    labels: Where its labels are, or would be written.
    """

    name: str
    family: str
    files: tuple[Path, ...]
    labels: Path


def is_framework_path(path: Path) -> bool:
    """Whether this is a framework's file, or a folder with one somewhere below it."""
    return any(map(_is_framework_file, walk(path) if path.is_dir() else [path]))


def load_frameworks(
    path: str | os.PathLike[str], tasks: Sequence[Task] = TASKS, timeout: float = TIMEOUT
) -> Dataset:
    """Read every framework with its labels file, and solve the tasks that this lacks.

    timeout: Seconds for each framework. What stays unsolved is `UNKNOWN`, and is in the notes.
    """
    path = Path(path)
    instances = read_all(sources_in(path))
    name = name_of(path)
    present = [t for t in TASKS if t in tasks or any(t in each.answers for each in instances)]
    data = pack(instances, present)
    if any(task not in each.answers for each in instances for task in tasks):
        key = sha256(repr((data.digest, present, tasks, float(timeout))).encode()).hexdigest()
        solved = cached(
            f"solved-{key}", lambda: pack(label(instances, tasks, timeout, name), present)
        )
        data = replace(data, accepted=solved.accepted)
    notes = unsolved_notes(data)
    if empty := [each.name for each in instances if not each.framework.size]:
        notes += (f"Frameworks without arguments are kept ({len(empty):,}, such as {empty[0]}).",)
    return Dataset(name, data, notes=notes)


def name_of(path: Path) -> str:
    absolute = Path(os.path.abspath(path))  # noqa: PTH100
    return as_text(absolute.name if path.is_dir() else stem_of(path))


def sources_in(path: Path) -> list[Source]:
    if not path.exists():
        raise InputError(f"There is no file or folder {path}.")
    root = path if path.is_dir() else path.parent
    entries = list(walk(root) if path.is_dir() else walk(root, depth=1))
    labels = {
        (entry.parent, normalize("NFC", entry.name[: -len(SUFFIX)])): entry
        for entry in entries
        if entry.name.lower().endswith(SUFFIX)
    }
    files = defaultdict(list)
    for entry in filter(_is_framework_file, entries if path.is_dir() else [path]):
        files[entry.parent, stem_of(entry)].append(entry)
    if not files:
        raise InputError(f"{path} holds no frameworks ({', '.join(FORMATS)}, plain or .gz).")
    return [
        Source(
            as_text((folder.relative_to(root) / stem).as_posix()),
            as_text(folder.relative_to(root).as_posix()) if folder != root else name_of(root),
            tuple(twins),
            labels.get((folder, normalize("NFC", stem)), labels_path(twins[0])),
        )
        for (folder, stem), twins in files.items()
    ]


def read_all(sources: Sequence[Source]) -> list[Instance]:
    instances = list(counted(in_parallel(read_source, sources), "Reading", len(sources)))
    # A `p af` header declares millions of arguments in a few bytes, which take memory only later.
    if (total := sum(each.framework.size for each in instances)) > MAX_ARGUMENTS:
        raise InputError(
            f"{sources[0].files[0]} and the frameworks with it have {total:,} arguments; "
            f"the limit for a dataset is {MAX_ARGUMENTS:,}."
        )
    return instances


def read_source(source: Source) -> Instance:
    try:
        framework, *twins = map(read_framework, source.files)
    except FrameworkError as error:
        raise InputError(str(error)) from None
    for twin, file in zip(twins, source.files[1:], strict=True):
        if not _same(framework, twin):
            raise InputError(
                f"{source.files[0]} and {file} share a name and hold different frameworks. "
                "Rename one of them."
            )
    if not source.labels.exists():
        return Instance(source.name, source.family, framework, {})
    faults = []
    for each in framework, *twins:  # their arguments' names may differ, and the labels use one's
        try:
            return Instance(source.name, source.family, each, read_labels(source.labels, each))
        except InputError as fault:
            faults.append(fault)
    raise faults[0]


def _same(one: Framework, other: Framework) -> bool:
    """Arguments are matched by name, or by position where the names differ."""
    if one.size != other.size:
        return False
    position = {name: number for number, name in enumerate(one.names)}
    if position.keys() == set(other.names):
        renumbered = np.array([position[name] for name in other.names], dtype=np.int32)
        other = Framework.of(other.size, renumbered[other.attacks])
    return np.array_equal(one.attacks, other.attacks)


def _is_framework_file(path: Path) -> bool:
    """A broken link passes, so that it is reported. A pipe would be waited on for ever."""
    return format_of(path) is not None and (path.is_file() or not path.exists())
