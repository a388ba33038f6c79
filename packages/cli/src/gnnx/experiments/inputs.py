"""From settings to the data that they name, and what identifies both."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from gnnx.core.agnn.run import FrameworkRun
from gnnx.core.arrays import digest_of
from gnnx.core.data import TASKS, Dataset
from gnnx.core.errors import InputError, unknown
from gnnx.core.files import expanded
from gnnx.core.jobs import Job
from gnnx.core.registry import code_digest
from gnnx.core.run import MACHINE_KEYS, GraphRun
from gnnx.core.solvernet.run import OUTPUTS, SolverRun
from gnnx.core.supplied import source_hashes
from gnnx.datasets import load_dataset, read_splits
from gnnx.datasets.lookup import is_name
from gnnx.experiments.folders import CODE
from gnnx.experiments.plugin_options import Named
from gnnx.experiments.settings import flat, nested
from gnnx.experiments.space import VARIANT

DEFAULT_DATASET = "cardinality"


def with_data(values: Mapping[str, Any]) -> tuple[dict[str, Any], Dataset]:
    """Load the dataset and its splits. Paths become absolute, so that a run can be repeated."""
    values = dict(values)
    # Before the data, which may take minutes to fetch or generate.
    keys = {*GraphRun.model_fields, *SolverRun.model_fields}
    for key in nested(values):
        if key not in keys:
            raise unknown("key", key, keys)
    given = values.get("dataset", DEFAULT_DATASET)
    if isinstance(given, Dataset):
        dataset, values["dataset"] = given, given.name
    else:
        given = given if isinstance(given, Path) else _text("dataset", given)
        task = str(values.get("task", FrameworkRun.model_fields["task"].default)).strip().upper()
        # A folder of frameworks is solved for the run's tasks and for its baseline's, and no more.
        needed = (task, "DS-GR", *(OUTPUTS if "network" in values else ()))
        dataset = load_dataset(given, tasks=[each for each in TASKS if each in needed])
        values["dataset"] = str(given) if is_name(given) else _absolute(given)
    if values.get("splits") is not None:
        splits = read_splits(_text("splits", values["splits"]), len(dataset.data))
        defaults = {key: value for key, value in dataset.defaults.items() if key != "folds"}
        dataset = replace(dataset, splits=splits, defaults=defaults)
        values["splits"] = _absolute(values["splits"])
    return values, dataset


def config_of(job: Job) -> dict[str, Any]:
    """The whole run, with its defaults filled in."""
    return job.run.model_dump(mode="json")


def identity_of(
    config: Mapping[str, Any], dataset: Dataset, rivals: Iterable[Named] = ()
) -> dict[str, Any]:
    """What results depend on: the data and not where it lies, the model and not the machine.

    rivals: The plugins that other trials of the same command use.
    """
    plugins = [*((kind, config.get(kind)) for kind in VARIANT), *sorted(rivals, key=str)]
    digests = {f"{CODE} {kind} {name}": code_digest(kind, name) for kind, name in plugins}
    parts = [part for split in dataset.splits or () for part in vars(split).values()]
    return {
        **{key: value for key, value in flat(config).items() if key not in MACHINE_KEYS},
        **source_hashes(config),
        **{key: digest for key, digest in digests.items() if digest},
        "dataset": dataset.name,
        "dataset_hash": dataset.data.digest,
        "splits": digest_of(*parts) if parts else None,
    }


def _text(key: str, value: Any) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int | Path):
        raise InputError(f"{key}={value!r}: expected a name or a path.")
    return str(value)


def _absolute(path: object) -> str:
    return str(expanded(str(path)).absolute())
