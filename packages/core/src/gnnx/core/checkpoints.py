"""All that an interrupted training needs to go on, in one safetensors file."""

import json
import os
from pathlib import Path
from time import monotonic
from typing import NamedTuple

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from gnnx.core.errors import InputError
from gnnx.core.files import atomically
from gnnx.core.jobs import Epoch

FORMAT_VERSION = 1
CHECKPOINT = "checkpoint.safetensors"
INTERVAL, DEFAULT_SECONDS = "GNNX_CHECKPOINT_SECONDS", 30.0


class Checkpoint(NamedTuple):
    """tensors: Groups of named tensors, such as the weights or an optimiser's state."""

    rows: list[Epoch]
    tensors: dict[str, dict[str, Tensor]]


class Checkpoints:
    """Where one call of `Job.train` leaves its state, once in `seconds` at most.

    A training that is shorter than that writes nothing. The folder is the caller's to delete.
    """

    def __init__(self, folder: Path, seconds: float | None = None) -> None:
        self.folder = folder
        self._seconds = interval() if seconds is None else seconds
        self._written = monotonic()
        self._waiting: dict[str, tuple[str, Checkpoint]] = {}

    @property
    def due(self) -> bool:
        return monotonic() - self._written >= self._seconds

    def load(self, name: str, identity: str) -> Checkpoint | None:
        """One that is damaged or another run's is passed over: that costs time, and no result."""
        try:
            return read_checkpoint(self.folder / name / CHECKPOINT, identity)
        except _UnusableError:
            return None

    def save(self, name: str, identity: str, checkpoint: Checkpoint) -> None:
        """Write it if that is `due`, and else with the next one that is."""
        self._waiting[name] = identity, checkpoint
        if self.due:
            for waiting, content in self._waiting.items():
                write_checkpoint(self.folder / waiting / CHECKPOINT, *content)
            self._waiting.clear()
            self._written = monotonic()


class _UnusableError(InputError):
    pass


def interval() -> float:
    """The seconds between checkpoints."""
    text = os.environ.get(INTERVAL, "").strip()
    try:
        return float(text or DEFAULT_SECONDS)
    except ValueError:
        raise InputError(f"{INTERVAL}={text}: expected a number of seconds.") from None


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
                raise _UnusableError(f"{path} belongs to a run with other settings or other data.")
            checkpoint = Checkpoint([Epoch(*row) for row in json.loads(about["rows"])], {})
            for key in file.keys():  # noqa: SIM118
                group, name = key.split("/", 1)
                checkpoint.tensors.setdefault(group, {})[name] = file.get_tensor(key).clone()
            return checkpoint
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError, SafetensorError) as error:
        raise _UnusableError(
            f"{path} is damaged; delete it to start again. {type(error).__name__}: {error}"
        ) from None
