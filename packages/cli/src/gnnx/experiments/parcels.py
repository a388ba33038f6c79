"""A trial's checkpoints and models on their way between the driver's disk and a worker's."""

import shutil
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from gnnx.core.cards import CARD
from gnnx.core.checkpoints import CHECKPOINT
from gnnx.core.files import atomically
from gnnx.experiments.trials import Trial

Parcel = Mapping[tuple[str, Path], bytes]
"""Files by the field of `Trial` that names their folder, and their path within it."""


def folders_of(trial: Trial) -> dict[str, Path]:
    named = {"models": trial.models, "checkpoints": trial.checkpoints}
    return {field: folder for field, folder in named.items() if folder}


def moved(trial: Trial, scratch: Path) -> Trial:
    return replace(
        trial,
        models=trial.models and scratch / "models",
        checkpoints=trial.checkpoints and scratch / "checkpoints",
    )


def unpack(parcel: Parcel, trial: Trial) -> None:
    """Cards come last, so that a folder with a card holds a whole model."""
    folders = folders_of(trial)
    for field, name in sorted(parcel, key=lambda key: key[1].name == CARD):
        with atomically(folders[field] / name) as partial:
            partial.write_bytes(parcel[field, name])


def discard_checkpoints(trial: Trial) -> None:
    """The argumentation network keeps its own beside its model."""
    if trial.checkpoints:
        shutil.rmtree(trial.checkpoints, ignore_errors=True)
    for path in list(trial.models.rglob(CHECKPOINT)) if trial.models else ():
        path.unlink()


class Packer:
    """Packs each state of a file once."""

    def __init__(self, trial: Trial) -> None:
        self._folders = folders_of(trial)
        self._packed: dict[Path, tuple[int, int]] = {}

    def checkpoints(self) -> Parcel:
        return dict(self._changed(CHECKPOINT))

    def models(self) -> Parcel:
        return dict(self._changed("model.*"))

    def _changed(self, pattern: str) -> Iterator[tuple[tuple[str, Path], bytes]]:
        for field, folder in self._folders.items():
            for path in folder.rglob(pattern):
                with suppress(FileNotFoundError):  # training goes on meanwhile
                    status = path.stat()
                    if self._packed.get(path) != (state := (status.st_ino, status.st_mtime_ns)):
                        self._packed[path] = state
                        yield (field, path.relative_to(folder)), path.read_bytes()
