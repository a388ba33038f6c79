"""Generating sets as files, and writing labels files beside a user's frameworks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from gnnx.argumentation import TASKS, Task, write_framework
from gnnx.core.data import Dataset, Frameworks
from gnnx.core.errors import InputError, unknown
from gnnx.datasets.frameworks import iccma, kwt, named, pbbg
from gnnx.datasets.frameworks.describe import describe
from gnnx.datasets.frameworks.families import FAMILIES
from gnnx.datasets.frameworks.folder import TIMEOUT, Source, read_source, sources_in
from gnnx.datasets.frameworks.label_files import add_labels, labels_path
from gnnx.datasets.frameworks.labelled import label, pack, solve, unpack, unsolved_notes
from gnnx.datasets.frameworks.parallel import counted, in_parallel
from gnnx.datasets.tu.files import walk

NAMED = {
    "pbbg-train": named.pbbg_train,
    "pbbg-val": named.pbbg_val,
    "pbbg-test": named.pbbg_test,
    "pbbg-scale": named.pbbg_scale,
}
GENERATORS = ("pbbg", *FAMILIES, "kwt")
EXTENSIONS = tuple(f"{format}{packed}" for packed in ("", ".gz") for format in ("apx", "tgf", "af"))
MAX_COUNT = 2_000_000


@dataclass(frozen=True)
class Labelling:
    """written: How many labels files are new or longer. unsolved: Tasks by framework."""

    frameworks: int
    written: int
    unsolved: dict[str, list[Task]]


def generate(
    kind: str,
    out: Path | None = None,
    count: int | None = None,
    sizes: tuple[int, int] | None = None,
    seed: int | None = None,
    extension: str = "apx",
    timeout: float = TIMEOUT,
) -> dict[str, Any]:
    """Make a fixed set or a new one, write it to `out`, and return its description."""
    kind, extension = kind.strip().lower().replace("_", "-"), extension.lower().lstrip(".")
    if kind not in (*NAMED, *GENERATORS):
        raise unknown("set or generator", kind, (*NAMED, *GENERATORS))
    if extension not in EXTENSIONS:
        raise unknown("format", extension, EXTENSIONS)
    if out and out.exists() and (out.is_file() or any(walk(out, depth=1))):
        raise InputError(f"{out} already holds files. Name a new folder with --out.")
    if (count, sizes, seed) == (None, None, None) and kind in (*NAMED, "kwt"):
        dataset = NAMED.get(kind, named.kwt)()
    elif out or kind in NAMED:
        dataset = _new_set(kind, count, sizes, seed, timeout)
    else:
        raise InputError("A new set needs a folder. Name one with --out.")
    if out:
        assert isinstance(dataset.data, Frameworks)
        write_frameworks(dataset.data, out, extension)
    return {**describe(dataset), "out": out and str(out)}


def _new_set(
    kind: str, count: int | None, sizes: tuple[int, int] | None, seed: int | None, timeout: float
) -> Dataset:
    if kind in NAMED:
        raise InputError(f"{kind} is fixed. For another count, size or seed, generate pbbg.")
    count = 1000 if count is None else count
    if not 1 <= count <= MAX_COUNT:
        raise InputError(f"The count must be from 1 to {MAX_COUNT:,}, got {count:,}.")
    if kind != "kwt":
        families = tuple(FAMILIES) if kind == "pbbg" else (kind,)
        instances = pbbg.draw(pbbg.Recipe(kind, count, sizes or (25, 25), seed or 0, families))
    elif sizes:
        raise InputError(f"KWT frameworks always have {kwt.ORDINARY + 1} arguments.")
    else:
        instances = kwt.draw(count, seed or 0)
    data = pack(label(instances, TASKS, timeout, kind), TASKS)
    return Dataset(kind, data, notes=unsolved_notes(data))


def write_frameworks(data: Frameworks, folder: Path, extension: str = "apx") -> None:
    """Write `FAMILY/NAME.EXTENSION` for each framework, with its labels file."""
    for position in counted(range(len(data)), "Writing", len(data)):
        instance = unpack(data, position)
        framework = instance.framework
        if not extension.startswith("af"):
            # Some solvers take no name that starts with a digit.
            framework = replace(framework, given_names=tuple(f"a{n}" for n in framework.names))
        path = folder / instance.family / f"{instance.name}.{extension}"
        path.parent.mkdir(parents=True, exist_ok=True)
        write_framework(framework, path)
        add_labels(labels_path(path), framework, instance.answers)


def label_files(path: Path, tasks: Sequence[Task] = TASKS, timeout: float = TIMEOUT) -> Labelling:
    """Add the missing tasks to each labels file as soon as they are solved. No entry is changed."""
    if str(path).lower() == iccma.NAME and not path.exists():
        path = iccma.fetch_iccma17()
    sources = sources_in(path)
    outcomes = in_parallel(partial(_label_file, tasks, timeout), sources)
    written, unsolved = 0, {}
    for (added, left), source in zip(
        counted(outcomes, "Labelling", len(sources)), sources, strict=True
    ):
        written += added
        if left:
            unsolved[source.name] = left
    return Labelling(len(sources), written, unsolved)


def _label_file(tasks: Sequence[Task], timeout: float, source: Source) -> tuple[bool, list[Task]]:
    instance = read_source(source)
    found = solve(instance, tasks, timeout)
    if found:
        add_labels(source.labels, instance.framework, found)
    return bool(found), [task for task in tasks if task not in {**instance.answers, **found}]
