"""The framework datasets that have a name."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from gnnx.argumentation import TASKS
from gnnx.core.data import Dataset, Frameworks, Split
from gnnx.datasets.frameworks import mixture
from gnnx.datasets.frameworks.folder import load_frameworks
from gnnx.datasets.frameworks.iccma import fetch_iccma17
from gnnx.datasets.frameworks.kwt import draw as draw_kwt
from gnnx.datasets.frameworks.labelled import Instance, concatenate, label, pack, unsolved_notes
from gnnx.datasets.frameworks.pbbg import SCALE, TEST, TRAIN, VAL, Recipe, draw
from gnnx.datasets.frameworks.store import cached

KWT_COUNT = 1000
# Far above what any framework of the named sets needs, so that they are the same everywhere.
TIMEOUT = 120.0


def pbbg() -> Dataset:
    """PBBG-train, PBBG-val and PBBG-test as one set with a fixed split."""
    parts = [
        replace(data, names=tuple(f"{recipe.name}/{name}" for name in data.names))
        for recipe in (TRAIN, VAL, TEST)
        for data in [_packed(recipe)]
    ]
    data = concatenate(parts)
    starts = np.cumsum([len(part) for part in parts[:-1]])
    split = Split(*np.split(np.arange(len(data)), starts))
    return Dataset("pbbg", data, (split,), notes=unsolved_notes(data))


def pbbg_train() -> Dataset:
    return _dataset(TRAIN.name, _packed(TRAIN))


def pbbg_val() -> Dataset:
    return _dataset(VAL.name, _packed(VAL))


def pbbg_test(count: int = TEST.count) -> Dataset:
    """With a smaller count, the set's first frameworks, which are a random sample of it."""
    return _dataset(TEST.name, _packed(replace(TEST, count=count)))


def pbbg_scale(count: int = SCALE.count) -> Dataset:
    """With a smaller count, the set's first frameworks, which are a random sample of it."""
    return _dataset(SCALE.name, _packed(replace(SCALE, count=count)))


def pbbg_validation(size: int, count: int = 1000, seed: int = 0) -> Dataset:
    """A further validation set, which shares no shape with PBBG-test or PBBG-scale."""
    recipe = Recipe(f"pbbg-val-n{size}", count, (size, size), seed, apart_from=(TEST, SCALE))
    return _dataset(recipe.name, _packed(recipe))


def kwt(count: int = KWT_COUNT) -> Dataset:
    """With a smaller count, the set's first frameworks, which are a random sample of it."""
    return _dataset("kwt", _generated("kwt", f"kwt-{count}-0", lambda: draw_kwt(count)))


def af_mix() -> Dataset:
    """The solver's training set. Its validation and test parts lie beyond that distribution."""
    key = "-".join(["af-mix", *(str(draws) for _, draws in mixture.PARTS.values())])
    data = _generated("af-mix", key, lambda: mixture.draw(mixture.PARTS))
    part = np.array([name.partition("/")[0] for name in data.names])
    split = Split(*(np.flatnonzero(part == name) for name in ("train", "validation", "test")))
    return Dataset("af-mix", data, (split,), notes=unsolved_notes(data))


def iccma17() -> Dataset:
    """Labelled for DS-PR, and for whatever else its labels files hold."""
    return replace(load_frameworks(fetch_iccma17(), ["DS-PR"]), name="iccma17")


def _packed(recipe: Recipe) -> Frameworks:
    key = f"{recipe.name}-{recipe.count}-{recipe.seed}"
    return _generated(recipe.name, key, lambda: draw(recipe))


def _generated(name: str, key: str, drawing: Callable[[], list[Instance]]) -> Frameworks:
    return cached(key, lambda: pack(label(drawing(), TASKS, TIMEOUT, name), TASKS))


def _dataset(name: str, data: Frameworks) -> Dataset:
    return Dataset(name, data, notes=unsolved_notes(data))
