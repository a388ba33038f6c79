"""The commands that repeat a run, quoted for a POSIX shell."""

import json
import re
import shlex
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from math import prod
from typing import Any

from gnnx.core import supplied
from gnnx.core.errors import InputError
from gnnx.core.run import MACHINE_KEYS
from gnnx.experiments.ranges import read_range
from gnnx.experiments.settings import assignment, flat

_WIDTH = 88

Option = tuple[str, ...]


def command(start: str, options: Iterable[Option]) -> str:
    """Lines are continued, and break only between options."""
    lines = [start]
    for option in map(shlex.join, options):
        if len(lines[-1]) + len(option) > _WIDTH:
            lines.append(" ")
        lines[-1] += f" {option}"
    return " \\\n".join(lines)


def assignments(settings: Mapping[str, Any]) -> list[Option]:
    """Defaults are spelled out too, since they may change."""
    return [("--set", _assigned(k, v)) for k, v in flat(settings).items() if k not in MACHINE_KEYS]


def search_command(space: Mapping[str, Any]) -> str:
    """The space is read from the command itself. Each entry is one line, so none can end it."""
    entries = [
        f"{key if re.fullmatch(r'[a-z_.]+', key) else _json(key)}: {_json(value)}"
        for key, value in space.items()
        if key not in MACHINE_KEYS
    ]
    return "\n".join(["gnnx tune --space /dev/stdin <<'END'", *entries, "END"])


def search_settings(identity: Mapping[str, Any], result: Mapping[str, Any]) -> dict[str, Any]:
    """The space of a search: the ranges that its folder records, and what all trials share."""
    values = defaultdict(list)
    for trial in result["trials"]:
        for key, value in flat(trial["config"]).items():
            values[key].append(value)
    shared = {key: seen[0] for key, seen in values.items() if seen.count(seen[0]) == len(seen)}
    ranges = {key: r for key, value in identity.items() if (r := read_range(key, value))}
    search = {key: value for key, value in identity.items() if key.startswith("search.")}
    points = prod(len(range_.values) for range_ in ranges.values() if range_.kind == "grid")
    studies = result["budget"]["folds"] if is_adaptive(result["budget"]) else 1
    samples = {"search.samples": max(1, len(result["trials"]) // (points * studies))}
    return (
        {key: identity[key] for key in ranges}
        | {k: v for k, v in shared.items() if k not in ranges}
        | search
        | samples
    )


def is_adaptive(budget: Mapping[str, Any]) -> bool:
    """Whether each fold had trials of its own."""
    return bool(budget["algorithm"] == "optuna" or budget["scheduler"] == "asha")


def code_warnings(plugins: Iterable[str]) -> Sequence[str]:
    return [
        f"It runs the code of {name}, which is not part of gnnx."
        for name in dict.fromkeys(plugins)
        if supplied.has_form(name)
    ]


def _assigned(key: str, value: Any) -> str:
    """Text goes bare where `--set` reads it back unchanged. All else is JSON, which is YAML."""
    if isinstance(value, str) and value.isprintable():
        with suppress(InputError):
            if assignment(f"{key}={value}") == (key, value):
                return f"{key}={value}"
    return f"{key}={_json(value)}"


def _json(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return text if text.isprintable() else json.dumps(value)
