"""The sets that the suite scores on."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from gnnx.core.data import Dataset, Frameworks, Task
from gnnx.core.errors import InputError
from gnnx.core.files import expanded
from gnnx.datasets import load_dataset
from gnnx.datasets.frameworks import named
from gnnx.datasets.frameworks.folder import (
    load_frameworks,
    read_source,
    sources_in,
)
from gnnx.datasets.frameworks.iccma import find_iccma
from gnnx.datasets.frameworks.labelled import Instance, pack, unsolved
from gnnx.datasets.lookup import is_name
from gnnx.experiments import published

SEED = 0
WHOLE = 1000
GENERATED = {named.pbbg_test: 300, named.pbbg_scale: 100, named.kwt: 100}
"""Each generated set, and the size of its quick sample."""

ICCMA_SAMPLE = 40
ICCMA_MOST_ARGUMENTS, ICCMA_MOST_ATTACKS, ICCMA_MOST_BYTES = 1000, 10_000, 1 << 20


@dataclass(frozen=True, eq=False)
class Column:
    """data: The frameworks that are scored, all with labels.

    total: The size of the whole set.
    unsolved: The names of those that could not be scored for want of labels.
    sample: How `data` was chosen, if it is not the whole.
    papers_set: The paper's column that this one stands for.
    place: Its file or folder, if it was given by path.
    """

    name: str
    data: Frameworks
    total: int
    unsolved: tuple[str, ...] = ()
    sample: str | None = None
    papers_set: str | None = None
    place: Path | None = None


def default_columns(task: Task, quick: bool) -> tuple[list[Column], list[str]]:
    """The paper's sets, with notes on them. Nothing is downloaded."""
    columns = []
    for generated, size in GENERATED.items():
        column = _solved_part(generated(size if quick else WHOLE), task)
        sample = f"a random sample with seed {SEED}" if quick else None
        columns.append(replace(column, total=WHOLE, sample=sample, papers_set=column.name))
    folder = find_iccma("iccma17", "iccma")
    if folder is None:
        return columns, [
            "There is no ICCMA column: GNNX_DATA has no folder named iccma17 or iccma. "
            "`gnnx data label iccma17 --task DS-PR` downloads (644 MB) and labels the set."
        ]
    iccma = _sample(folder, task) if quick else _solved_part(load_frameworks(folder, [task]), task)
    if iccma is None:
        return columns, [
            f"There is no ICCMA column: no small framework in {folder} has labels for {task}. "
            "Write them with `gnnx data label`, or use --budget standard."
        ]
    note = f"{iccma.name} is {folder}, and not the paper's selection of 450 from ICCMA 2017."
    return [*columns, replace(iccma, papers_set="iccma17")], [note]


def given_columns(given: Sequence[str | Path], task: Task, timeout: float) -> list[Column]:
    """Each path or dataset name, whole. Folders that share a name go by their paths."""
    columns = {}
    for source in dict.fromkeys(map(str, given)):
        column = _solved_part(load_dataset(source, tasks=[task], timeout=timeout), task)
        if not is_name(source):
            columns[source] = replace(column, place=expanded(source).resolve())
        else:
            columns[source] = replace(
                column, papers_set=column.name if column.name in published.SETS else None
            )
    uses = Counter(column.name for column in columns.values())
    return [
        replace(column, name=source) if uses[column.name] > 1 else column
        for source, column in columns.items()
    ]


def _solved_part(dataset: Dataset, task: Task) -> Column:
    data = dataset.data
    if not isinstance(data, Frameworks):
        raise InputError(f"{dataset.name} holds graphs. This suite needs argumentation frameworks.")
    everything = np.arange(len(data))
    missing = unsolved(data, task) if task in data.accepted else everything
    solved = data.select(np.setdiff1d(everything, missing))
    if not data.argument_offsets[-1]:
        raise InputError(f"{dataset.name} has no argument, so there is nothing to score.")
    if not solved.argument_offsets[-1]:
        raise InputError(
            f"{dataset.name} has no argument with a label for {task}. "
            "`gnnx data label` with a longer --timeout may find some."
        )
    return Column(dataset.name, solved, len(data), tuple(data.names[i] for i in missing))


def _sample(folder: Path, task: Task) -> Column | None:
    """Small frameworks whose labels are on file, so that nothing is solved and little is read."""
    sources = sources_in(folder)
    chosen: list[Instance] = []
    for position in np.random.default_rng(SEED).permutation(len(sources)):
        source = sources[position]
        if source.labels.exists() and source.files[0].stat().st_size <= ICCMA_MOST_BYTES:
            instance = read_source(source)
            size, attacks = instance.framework.size, len(instance.framework.attacks)
            small = 0 < size <= ICCMA_MOST_ARGUMENTS and attacks <= ICCMA_MOST_ATTACKS
            if small and task in instance.answers:
                chosen.append(instance)
            if len(chosen) == ICCMA_SAMPLE:
                break
    if not chosen:
        return None
    how = (
        f"drawn with seed {SEED} from those with labels on file and at most "
        f"{ICCMA_MOST_ARGUMENTS:,} arguments and {ICCMA_MOST_ATTACKS:,} attacks"
    )
    return Column(folder.name, pack(chosen, [task]), len(sources), sample=how)
