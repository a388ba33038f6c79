"""`NAME.labels.json`, beside a framework: for each solved task, the accepted arguments' names."""

import json
from hashlib import sha256
from pathlib import Path
from typing import Any
from unicodedata import normalize

import numpy as np

from gnnx.argumentation import TASKS, Framework
from gnnx.argumentation.files import stem_of
from gnnx.argumentation.formats.faults import quoted
from gnnx.core.errors import InputError, unknown
from gnnx.core.files import atomically, plain_file
from gnnx.datasets.frameworks.labelled import Answers

FORMAT_VERSION = 1
SUFFIX = ".labels.json"
HASH = "framework_hash"
MAX_BYTES = 2**30


def labels_path(framework_path: Path) -> Path:
    return framework_path.with_name(stem_of(framework_path) + SUFFIX)


def read_labels(path: Path, framework: Framework) -> Answers:
    """Other keys, such as `source`, are left alone. A task that is null is unsolved."""
    entries = {key.strip().upper(): value for key, value in _read_document(path).items()}
    if (stated := entries.get(HASH.upper())) and stated != _hash_of(framework):
        raise InputError(
            f"{path} was written for another framework, or before this one was changed. "
            "Delete it, and label the framework again."
        )
    if entries.keys().isdisjoint(TASKS):
        for key, value in entries.items():
            if isinstance(value, list | dict):
                raise InputError(f"{path}: {unknown('task', key, TASKS)}")
    position = {name: number for number, name in enumerate(framework.names)}
    # An accent is one character or two, by the program that saved it. An exact match goes first.
    for name, number in [entry for entry in position.items() if not entry[0].isascii()]:
        position.setdefault(normalize("NFC", name), number)
        position.setdefault(normalize("NFD", name), number)
    answers = {}
    for task in TASKS:
        names = entries.get(task)
        if names is None:
            continue
        if not isinstance(names, list) or any(type(name) not in (str, int) for name in names):
            raise InputError(f"{path}: {task} must be a list of the accepted arguments' names.")
        answers[task] = np.zeros(framework.size, dtype=np.int8)
        try:
            answers[task][[position[str(name)] for name in names]] = 1
        except KeyError as missing:
            raise InputError(
                f"{path}: {task} lists {quoted(missing.args[0])}, which the framework lacks."
            ) from None
    return answers


def add_labels(path: Path, framework: Framework, answers: Answers) -> None:
    """Write the answers, and keep whatever else the file holds."""
    before = _read_document(path) if path.exists() else {"source": "gnnx, exact"}
    document: dict[str, Any] = {k: v for k, v in before.items() if k.strip().upper() not in answers}
    document[HASH] = _hash_of(framework)
    for task, accepted in answers.items():
        document[task] = [framework.names[i] for i in np.flatnonzero(accepted).tolist()]
    # New files come by the hundred thousand, and hold nothing that cannot be computed again.
    with atomically(path, flush=path.exists()) as partial:
        text = json.dumps({"format_version": FORMAT_VERSION, **document}, ensure_ascii=False)
        partial.write_text(text + "\n", encoding="utf-8", errors="backslashreplace")


def _hash_of(framework: Framework) -> str:
    """The same in whatever order a file lists the arguments and the attacks."""
    names = framework.names
    order = sorted(range(framework.size), key=names.__getitem__)
    ends = np.argsort(order)[framework.attacks]
    attacks = np.sort(ends[:, 0] * framework.size + ends[:, 1]).astype("<i8")
    return sha256(json.dumps([names[i] for i in order]).encode() + attacks.tobytes()).hexdigest()


def _read_document(path: Path) -> dict[str, Any]:
    try:
        content = plain_file(path, MAX_BYTES).read_bytes()
        document = json.loads(content, object_pairs_hook=_without_repeats)
    except InputError:
        raise
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}: not JSON. {error.msg}.") from None
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', None) or error}.") from None
    if not isinstance(document, dict):
        raise InputError(f'{path}: expected an object such as {{"DS-PR": ["a", "b"]}}.')
    if (version := document.get("format_version", FORMAT_VERSION)) != FORMAT_VERSION:
        raise InputError(
            f"{path} has labels format {version!r}; this gnnx reads format {FORMAT_VERSION}."
        )
    return document


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    seen = set()
    for key, _ in pairs:
        if key.strip().upper() in seen:
            raise ValueError(f"the key {quoted(key)} comes twice")
        seen.add(key.strip().upper())
    return dict(pairs)
