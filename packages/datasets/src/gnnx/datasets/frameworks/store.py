"""Generated sets in the cache, each as one safetensors file."""

import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from gnnx.core.data import TASKS, Frameworks
from gnnx.core.errors import InputError
from gnnx.core.files import atomically
from gnnx.datasets.cache import cache_folder

# Raise it when the layout changes, or when a generator does.
FORMAT_VERSION = 1


def cached(key: str, make: Callable[[], Frameworks]) -> Frameworks:
    """A file that is absent, damaged or older is made again."""
    data = recall(key)
    if data is None:
        data = make()
        keep(key, data)
    return data


def recall(key: str) -> Frameworks | None:
    path = _path(key)
    try:
        with safe_open(path, "numpy") as file:
            about = file.metadata() or {}
            version = int(about["format_version"])
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if version == FORMAT_VERSION:
            return Frameworks(
                arrays["argument_offsets"],
                arrays["attack_offsets"],
                arrays["attacks"],
                {task: arrays[task] for task in TASKS if task in arrays},
                tuple(json.loads(about["names"])),
                tuple(json.loads(about["families"])),
            )
    except (OSError, SafetensorError, KeyError, ValueError):
        return None
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path} has cache format {version}; this gnnx reads format {FORMAT_VERSION}. "
            "Upgrade gnnx, or delete the file."
        )
    return None


def keep(key: str, data: Frameworks) -> None:
    arrays = {
        "argument_offsets": data.argument_offsets,
        "attack_offsets": data.attack_offsets,
        "attacks": data.attacks,
        **{str(task): labels for task, labels in data.accepted.items()},
    }
    about = {
        "format_version": str(FORMAT_VERSION),
        "names": json.dumps(data.names),
        "families": json.dumps(data.families),
    }
    # safetensors writes an array's buffer as it lies, whatever the strides.
    content = save({name: np.ascontiguousarray(each) for name, each in arrays.items()}, about)
    # A full or read-only cache costs time on the next run, and must not cost this one its data.
    with suppress(OSError), atomically(_path(key)) as partial:
        partial.write_bytes(content)


def _path(key: str) -> Path:
    return cache_folder() / "frameworks" / f"{key}.safetensors"
