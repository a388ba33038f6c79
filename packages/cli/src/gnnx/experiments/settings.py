"""The settings of a run or a space: a file or a mapping, with single entries replaced."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sized
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gnnx.core import supplied
from gnnx.core.errors import InputError
from gnnx.core.files import expanded
from gnnx.experiments import yaml_files

PACKAGED = Path(__file__).with_name("spaces")
BLOCKS = ("options", "search")
PATHS = ("dataset", "splits")
PLUGINS = ("aggregator", "attention")


@dataclass(frozen=True)
class Settings:
    """Entries by dotted key, such as `options.heads`, and where in a file each was written."""

    values: Mapping[str, Any]
    origins: Mapping[str, str] = field(default_factory=dict)

    @contextmanager
    def located(self) -> Iterator[None]:
        """Put the file and line before an `InputError` that opens with one of the keys."""
        try:
            yield
        except InputError as error:
            opening = re.match(
                r"Unknown (?:key|option of \S+) '(.+?)'|(?:Unknown )?([\w.]+)", str(error)
            )
            name = (opening[1] or opening[2]) if opening else ""
            keys = name, *(f"{block}.{name}" for block in BLOCKS)
            for key in keys[:1] if name in self.values else keys:
                if key in self.origins:
                    raise InputError(f"{self.origins[key]}: {error}") from None
            raise


Source = Settings | Mapping[str, Any] | str | Path | None


def read_settings(source: Source, overrides: Iterable[tuple[str, Any]] = ()) -> Settings:
    if isinstance(source, str | Path):
        source = _read_file(expanded(source))
    elif not isinstance(source, Settings):
        source = Settings(flat(source or {}))
    values, origins = dict(source.values), dict(source.origins)
    for written, value in overrides:
        key = _spelled(written)
        entry, _, kind = key.rpartition(".")
        if entry and entry not in BLOCKS:  # a dot that reaches into a range: lr.uniform=[0, 1]
            key, value = entry, {kind: value}
        if key in BLOCKS:
            values = {k: v for k, v in values.items() if not k.startswith(f"{key}.")}
        for name, inner in flat({key: value}).items():
            values[name] = inner
            origins.pop(name, None)
    for key in values.keys() & PLUGINS:
        try:
            values[key] = _with_plugins_named(values[key])
        except InputError as error:
            raise InputError(f"{origins[key]}: {error}" if key in origins else str(error)) from None
    if isinstance(data := values.get("dataset"), Sized) and not isinstance(data, str | Mapping):
        values["dataset"] = _packed(data)
    return Settings(values, origins)


def assignment(text: str) -> tuple[str, Any]:
    """Read the `KEY=VALUE` of `--set`. The value is YAML, except that a path stays as typed."""
    key, equals, value = (part.strip() for part in text.partition("="))
    if not (key and equals and value):
        raise InputError(f"--set {text}: expected KEY=VALUE, such as --set epochs=50.")
    if _spelled(key) in PATHS and value != "null" and not value.startswith(("{", '"', "'")):
        return key, value
    # YAML wants a space after the colon, which people leave out in a shell: lr={grid:[1,2]}
    value = re.sub(r"^(\{\s*[\w-]+):(?=\S)", r"\1: ", value)
    return key, yaml_files.parse(value, f"--set {key}")[0]


def flat(settings: Mapping[Any, Any]) -> dict[str, Any]:
    """Give each entry of a block a dotted key."""
    entries: list[tuple[str, Any]] = []
    for written, value in settings.items():
        key = _spelled(written)
        if key not in BLOCKS:
            entries.append((key, value))
        elif isinstance(value, Mapping):
            entries += [(_spelled(f"{key}.{name}"), inner) for name, inner in value.items()]
        elif value is not None:
            raise InputError(f"{key}={value!r}: expected a block of `key: value` entries.")
    values = {}
    for key, value in entries:
        if key in values:
            raise InputError(f"{key} is set twice.")
        values[key] = value
    return values


def nested(values: Mapping[str, Any]) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    for key, value in values.items():
        block, dot, name = key.partition(".")
        if dot and block in BLOCKS:
            settings.setdefault(block, {})[name] = value
        else:
            settings[key] = value
    return settings


def _with_plugins_named(value: Any) -> Any:
    """Import the files, and name the classes, in a value or a range that the user has written."""
    if isinstance(value, Mapping):
        return {kind: _with_plugins_named(inner) for kind, inner in value.items()}
    if isinstance(value, list | tuple):
        return [supplied.named(inner) for inner in value]
    return supplied.named(value)


def _packed(data: Any) -> Any:
    """PyG's objects become a `Dataset`. A list of names passes, to be refused as a bare list."""
    if isinstance(data, list | tuple) and data and not hasattr(data[0], "edge_index"):
        return data
    from gnnx.datasets import from_pyg

    return from_pyg(data)


def _spelled(key: object) -> str:
    """`Batch-Size` is `batch_size`. The letter case of a plugin's option is the plugin's affair."""
    head, dot, rest = str(key).strip().replace("-", "_").partition(".")
    return head.lower() + dot + (rest if head.lower() == "options" else rest.lower())


def _read_file(path: Path) -> Settings:
    packaged = PACKAGED / path.name
    found = packaged if not path.exists() and not path.parent.name and packaged.is_file() else path
    try:
        with found.open(encoding="utf-8-sig") as file:
            text = file.read(yaml_files.MOST_CHARACTERS + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    document, lines = yaml_files.parse(text, str(path), lambda key: _spelled(key) in PATHS)
    if not isinstance(document, Mapping):
        raise InputError(f"{path} holds no settings: expected `key: value` lines.")
    origins = {_spelled(key): f"{path}, line {line}" for key, line in lines.items()}
    with Settings({}, origins).located():
        return Settings(flat(document), origins)
