"""Fixed folds, in the JSON format of Errica et al."""

import json
import os
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np

from gnnx.core.arrays import Ints
from gnnx.core.data import Split
from gnnx.core.errors import InputError
from gnnx.core.files import expanded

MAX_BYTES = 128 << 20

_SHAPE = '{"test": [...], "model_selection": [{"train": [...], "validation": [...]}]}'


def read_splits(path: str | os.PathLike[str], n_graphs: int) -> tuple[Split, ...]:
    """Read a list of folds, each of disjoint positions from 0, or raise `InputError`.

    A fold may also give `train` and `validation` directly beside `test`.
    """
    folds = _read_json(expanded(path))
    if not (isinstance(folds, list) and folds):
        raise InputError(f"{path}: expected a list of folds, each {_SHAPE}.")
    splits = tuple(
        _read_fold(fold, n_graphs, f"{path}, fold {number} of {len(folds)}")
        for number, fold in enumerate(folds, 1)
    )
    tested = np.sort(np.concatenate([split.test for split in splits]))
    highest = max(max(split.train.max(), split.validation.max()) for split in splits)
    if highest < len(tested) < n_graphs and np.array_equal(tested, np.arange(len(tested))):
        raise InputError(
            f"{path} holds the folds of a set of {len(tested):,} graphs, but this set has "
            f"{n_graphs:,}."
        )
    return splits


def _read_json(path: Path) -> Any:
    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        entries: dict[str, Any] = {}
        for key, value in pairs:
            if key.strip().lower() in entries:
                raise ValueError(f"the key {key!r} is given twice")
            entries[key.strip().lower()] = value
        return entries

    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_BYTES + 1)
        if len(text) > MAX_BYTES:
            raise ValueError(f"it is over the limit of {MAX_BYTES >> 20} MiB")
        return json.loads(text, object_pairs_hook=without_repeats)
    except OSError as error:
        raise InputError(f"Cannot read the splits {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except json.JSONDecodeError as error:
        where = f"line {error.lineno}, column {error.colno}"
        raise InputError(f"{path}, {where}: not valid JSON ({error.msg}).") from error
    except RecursionError as error:
        raise InputError(f"{path} is nested too deeply to be a list of folds.") from error
    except ValueError as error:
        raise InputError(f"{path}: {error}.") from error


def _read_fold(fold: Any, n_graphs: int, where: str) -> Split:
    match fold:
        case {"test": test, "model_selection": [{"train": train, "validation": validation}]}:
            pass
        case {"model_selection": [_, _, *_] as inner}:
            raise InputError(f"{where}: expected one inner split, got {len(inner)}.")
        case {"test": test, "train": train, "validation": validation}:
            pass
        case _:
            raise InputError(f"{where}: expected {_SHAPE}.")
    parts = {
        name: _read_positions(listed, n_graphs, f"{where}: {name}")
        for name, listed in (("train", train), ("validation", validation), ("test", test))
    }
    for first, second in combinations(parts, 2):
        if len(shared := np.intersect1d(parts[first], parts[second], assume_unique=True)):
            raise InputError(f"{where}: graph {shared[0]} is in both {first} and {second}.")
    return Split(**parts)


def _read_positions(listed: Any, n_graphs: int, where: str) -> Ints:
    if not isinstance(listed, list):
        raise InputError(f"{where} is not a list of graph numbers.")
    if not listed:
        raise InputError(f"{where} is empty.")
    for entry in listed:
        if type(entry) not in (int, float) or not 0 <= entry < n_graphs or entry % 1:
            raise InputError(
                f"{where} lists {json.dumps(entry)[:40]}, but expected a graph's number, "
                f"from 0 to {n_graphs - 1}."
            )
    positions = np.array(listed, np.int64)
    if (counts := np.bincount(positions)).max() > 1:
        raise InputError(f"{where} lists graph {counts.argmax()} more than once.")
    return positions
