"""All that an interrupted training needs to go on, in one safetensors file."""

import json
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from time import monotonic
from typing import NamedTuple

from pydantic import TypeAdapter
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from gnnx.core.errors import InputError
from gnnx.core.files import atomically
from gnnx.core.jobs import Epoch, Fold

FORMAT_VERSION = 1
CHECKPOINT = "checkpoint.safetensors"
INTERVAL, DEFAULT_SECONDS = "GNNX_CHECKPOINT_SECONDS", 30.0

Groups = Mapping[str, Mapping[str, Tensor]]


class Checkpoint(NamedTuple):
    """tensors: Groups of named tensors, such as the weights or an optimiser's state."""

    rows: list[Epoch]
    tensors: dict[str, dict[str, Tensor]]

    def check_rows(self, folds: Sequence[Fold], epochs: int) -> None:
        """Raise `ValueError` unless they are those folds' first epochs, one epoch after another."""
        done = range(1, min(epochs, len(self.rows) // len(folds)) + 1)
        expected = [(fold.repeat, fold.fold, epoch) for epoch in done for fold in folds]
        if not done or [row[:3] for row in self.rows] != expected:
            raise ValueError("Its epochs are not this run's.")

    def check_tensors(self, like: Groups) -> None:
        """Raise `ValueError` unless they have those names, shapes and types."""
        found, expected = (
            {name: (tensor.shape, tensor.dtype) for name, tensor in _flat(groups).items()}
            for groups in (self.tensors, like)
        )
        if differing := found.items() ^ expected.items():
            raise ValueError(f"{min(name for name, _ in differing)} does not fit this network.")


Check = Callable[[Checkpoint], None]
"""Raises if a checkpoint cannot be restored, before any of it is."""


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

    def load(self, name: str, identity: str, check: Check) -> Checkpoint | None:
        """One that is damaged or another run's is passed over: that costs time, and no result."""
        try:
            return read_checkpoint(self.folder / name / CHECKPOINT, identity, check)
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
    tensors = {name: x.cpu().contiguous().clone() for name, x in _flat(checkpoint.tensors).items()}
    about = {
        "format_version": str(FORMAT_VERSION),
        "identity": identity,
        "rows": json.dumps(checkpoint.rows),
    }
    with atomically(path) as partial:
        partial.write_bytes(save(tensors, about))


def read_checkpoint(path: Path, identity: str, check: Check) -> Checkpoint:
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
            rows = TypeAdapter(list[Epoch]).validate_python(json.loads(about["rows"]))
            checkpoint = Checkpoint(rows, {})
            for key in file.keys():  # noqa: SIM118
                group, name = key.split("/", 1)
                checkpoint.tensors.setdefault(group, {})[name] = file.get_tensor(key).clone()
        check(checkpoint)
        return checkpoint
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError, RuntimeError, SafetensorError) as error:
        raise _UnusableError(
            f"{path} is damaged; delete it to start again. {type(error).__name__}: {error}"
        ) from None


def _flat(groups: Groups) -> dict[str, Tensor]:
    return {f"{group}/{name}": x for group, named in groups.items() for name, x in named.items()}
