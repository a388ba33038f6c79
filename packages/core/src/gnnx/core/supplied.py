"""Plugins that are not installed: `path/to/file.py:Class`, or a class handed over in Python.

Only `named` and `allow_plugin` import a file, and they are given nothing but what a user wrote.
The same name in a saved model or a run's record finds a plugin only after such a call.
"""

import re
import sys
from collections.abc import Mapping
from functools import cache
from hashlib import sha256
from pathlib import Path
from traceback import extract_tb
from types import ModuleType
from typing import Any, Self

from gnnx.core.errors import InputError, unknown

_FORM = re.compile(r"(.+\.py|python):+(\w+)|(.+\.py)", re.IGNORECASE | re.DOTALL)


class Supplied(str):
    """A plugin's name. Sent to a worker it takes the code along, so that all run the same."""

    plugin: type
    source: bytes | None

    def __new__(cls, name: str, plugin: type, source: bytes | None = None) -> Self:
        self = super().__new__(cls, name)
        self.plugin, self.source = plugin, source
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        if self.source is None:
            return _from_class, (self.plugin,)
        return _from_source, (*self.rsplit(":", 1), self.source)

    def __deepcopy__(self, memo: Any) -> Self:
        return self


_known: dict[str, Supplied] = {}
_stand_ins: dict[str, Supplied] = {}


def has_form(name: str) -> bool:
    """Whether this is written as the name of a plugin that is not installed."""
    return bool(_FORM.fullmatch(name.strip()))


def named(plugin: Any) -> Any:
    """Import `file.py:Class`, or take a class, and return its name. All else passes unchanged."""
    if isinstance(plugin, type):
        return _from_class(plugin)
    if not isinstance(plugin, str) or isinstance(plugin, Supplied):
        return plugin
    form = _FORM.fullmatch(plugin.strip())
    if not form or form[1] == "python":
        return plugin
    if form[3]:
        raise InputError(f"{plugin}: name the class too, as in {form[3]}:MyAggregator.")
    try:
        path = Path(form[1]).expanduser().resolve()
        source = path.read_bytes()
    except (OSError, RuntimeError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        raise InputError(f"Cannot read the plugin file {form[1]}: {cause}.") from None
    return _from_source(str(path), form[2], source)


def allow_plugin(plugin: str | type) -> None:
    """Let saved models use this `file.py:Class` or class, wherever they say that it once lay."""
    name = named(plugin)
    if not isinstance(name, Supplied):
        raise InputError(f"{plugin}: expected a plugin as path/to/file.py:Class.")
    _stand_ins[_class_of(name)] = name


def find(name: str) -> Supplied:
    """The plugin that the user has supplied under this name. Imports nothing."""
    if isinstance(name, Supplied):
        return name
    found = _known.get(name) or _stand_ins.get(_class_of(name))
    if found is None:
        raise InputError(
            f"The plugin {name} is not installed, and gnnx runs no code that only a stored file "
            f"names. If you trust it, add --plugin FILE.py:{_class_of(name)}, or call "
            "gnnx.core.allow_plugin in Python."
        )
    return found


def source_hashes(settings: object) -> dict[str, str]:
    """For each plugin file that these settings name, at any depth, a digest of its text."""
    return {
        f"the text of {name}": sha256(name.source).hexdigest()[:16]
        for name in _known.values()
        if name.source is not None and repr(name)[1:-1] in repr(settings)
    }


def text_hashes(run: Mapping[str, Any]) -> dict[str, str]:
    """For each of a run's plugins that comes from a file, a digest of the supplied text."""
    names = {kind: str(run.get(kind)) for kind in ("aggregator", "attention")}
    sources = {kind: find(name).source for kind, name in names.items() if has_form(name)}
    return {kind: sha256(source).hexdigest() for kind, source in sources.items() if source}


def _class_of(name: str) -> str:
    return name.rpartition(":")[2]


def _from_class(plugin: type) -> Supplied:
    return _remember(Supplied(f"python:{plugin.__name__}", plugin))


def _from_source(path: str, name: str, source: bytes) -> Supplied:
    module = _execute(path, source)
    classes = {key: value for key, value in vars(module).items() if isinstance(value, type)}
    if name not in classes:
        own = [key for key, value in classes.items() if value.__module__ == module.__name__]
        raise InputError(f"{path}: {unknown('class', name, own)}")
    return _remember(Supplied(f"{path}:{name}", classes[name], source))


def _remember(name: Supplied) -> Supplied:
    _known[str(name)] = name
    return name


@cache
def _execute(path: str, source: bytes) -> ModuleType:
    module = ModuleType(f"gnnx_plugin_{sha256(path.encode() + source).hexdigest()[:16]}")
    module.__file__ = path
    sys.modules[module.__name__] = module  # where dataclasses and pydantic look for it
    try:
        exec(compile(source, path, "exec"), vars(module))
    except (Exception, SystemExit) as error:
        del sys.modules[module.__name__]
        lines = [f.lineno for f in extract_tb(error.__traceback__) if f.filename == path]
        where = f"{path}, line {lines[-1]}" if lines else path
        raise InputError(f"{where}: {type(error).__name__}: {error}") from error
    return module
