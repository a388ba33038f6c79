"""All that an interrupted training needs to go on, in one safetensors file."""

import json
from pathlib import Path
from typing import NamedTuple

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from gnnx.core.errors import InputError
from gnnx.core.files import atomically
from gnnx.core.jobs import Epoch

FORMAT_VERSION = 1
CHECKPOINT = "checkpoint.safetensors"


class Checkpoint(NamedTuple):
    """tensors: Groups of named tensors, such as the weights or an optimiser's state."""

    rows: list[Epoch]
    tensors: dict[str, dict[str, Tensor]]


def write_checkpoint(path: Path, identity: str, checkpoint: Checkpoint) -> None:
    tensors = {
        f"{group}/{name}": tensor.cpu().contiguous().clone()
        for group, named in checkpoint.tensors.items()
        for name, tensor in named.items()
    }
    about = {
        "format_version": str(FORMAT_VERSION),
        "identity": identity,
        "rows": json.dumps(checkpoint.rows),
    }
    with atomically(path) as partial:
        partial.write_bytes(save(tensors, about))


def read_checkpoint(path: Path, identity: str) -> Checkpoint:
    """identity: Of the run and its data. Another run's checkpoint is refused."""
    try:
        with safe_open(path, "pt") as file:
            about = file.metadata() or {}
            if (version := about["format_version"]) != str(FORMAT_VERSION):
                raise InputError(
                    f"{path} has checkpoint format {version}; "
                    f"this gnnx reads format {FORMAT_VERSION}."
                )
            if about["identity"] != identity:
                raise InputError(f"{path} belongs to a run with other settings or other data.")
            checkpoint = Checkpoint([Epoch(*row) for row in json.loads(about["rows"])], {})
            for key in file.keys():  # noqa: SIM118
                group, name = key.split("/", 1)
                checkpoint.tensors.setdefault(group, {})[name] = file.get_tensor(key).clone()
            return checkpoint
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError, SafetensorError) as error:
        raise InputError(
            f"{path} is damaged; delete it to start again. {type(error).__name__}: {error}"
        ) from None
