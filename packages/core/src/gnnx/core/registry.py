"""Plugin discovery by entry point. A plugin is imported only when it is named."""

import sys
from collections.abc import Callable
from functools import cache
from hashlib import sha256
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, get_args, overload

from gnnx.core import supplied
from gnnx.core.errors import InputError, unknown

if TYPE_CHECKING:
    from gnnx.core.data import Dataset
    from gnnx.core.plugins import Aggregator, Attention

Kind = Literal["aggregator", "attention", "dataset"]
KINDS: tuple[Kind, ...] = get_args(Kind)

INTERFACE = 1
"""The version of the plugin interfaces. It rises only when a working plugin could break."""

PYG = "pyg:"

_LIBRARIES = {"gnnx", "torch", "torch_geometric", *sys.stdlib_module_names}


class Installed(NamedTuple):
    """One entry point, with the reason why it cannot be used, if there is one.

    options: See `describe_options`.
    """

    kind: Kind
    name: str
    distribution: str
    error: str | None
    options: dict[str, dict[str, Any]]


def names(kind: Kind) -> list[str]:
    return sorted({point.name for point in _entry_points(kind)})


def spelled(kind: Kind, name: str) -> str:
    """The one spelling under which a plugin is stored and shown."""
    if supplied.has_form(name):
        return supplied.find(name)
    key = name.strip().lower()
    if kind == "aggregator" and key.startswith(PYG):
        from gnnx.core.pyg import adapter

        return PYG + adapter.spelled(key.removeprefix(PYG))
    for known in names(kind):
        if known.lower() == key:
            return known
    raise unknown(kind, name, names(kind))


@overload
def load(kind: Literal["aggregator"], name: str) -> "type[Aggregator]": ...
@overload
def load(kind: Literal["attention"], name: str) -> "type[Attention]": ...
@overload
def load(kind: Literal["dataset"], name: str) -> "Callable[[], Dataset]": ...
@overload
def load(kind: Kind, name: str) -> Any: ...
def load(kind: Kind, name: str) -> Any:
    """Import the plugin of that name, whatever its letter case. No path is ever imported here."""
    name = spelled(kind, name)
    if isinstance(name, supplied.Supplied):
        plugin = name.plugin
        return _usable(kind, name, lambda: plugin)
    if name.startswith(PYG):
        from gnnx.core.pyg import adapter

        return adapter.adapted(name.removeprefix(PYG))
    points = [point for point in _entry_points(kind) if point.name.lower() == name.lower()]
    if len(points) > 1:
        owners = " and ".join(map(_distribution, points))
        raise InputError(f"The {kind} {name!r} comes from both {owners}. Uninstall one of them.")
    return _usable(kind, f"{name!r} from {_distribution(points[0])}", points[0].load)


def code_digest(kind: Kind, name: object) -> str | None:
    """Of the files that define an installed plugin's class and its bases, libraries aside."""
    if name not in names(kind):
        return None
    plugin: Any = load(kind, str(name))
    modules = dict.fromkeys(each.__module__ for each in plugin.__mro__)
    foreign = [each for each in modules if each.partition(".")[0] not in _LIBRARIES]
    files = (Path(getattr(sys.modules.get(each), "__file__", None) or "") for each in foreign)
    code = b"".join(path.read_bytes() for path in files if path.is_file())
    return sha256(code).hexdigest()[:16] if code else None


def installed() -> list[Installed]:
    """Try every plugin. One that fails is listed with its error."""
    from gnnx.core.options import describe_options

    found = []
    for kind in KINDS:
        for point in sorted(_entry_points(kind), key=lambda point: point.name):
            try:
                plugin: Any = load(kind, point.name)
                error, options = None, {} if kind == "dataset" else describe_options(plugin)
            except InputError as failure:
                error, options = str(failure), {}
            found.append(Installed(kind, point.name, _distribution(point), error, options))
    return found


@cache
def _entry_points(kind: Kind) -> tuple[EntryPoint, ...]:
    def identity(point: EntryPoint) -> tuple[str, ...]:
        # The bundled wheel and a workspace member may both announce the same built-in.
        built_in = point.value.startswith("gnnx.")
        return point.name, point.value, "" if built_in else _distribution(point)

    return tuple({identity(p): p for p in entry_points(group=f"gnnx.{kind}s")}.values())


def _distribution(point: EntryPoint) -> str:
    return point.dist.name if point.dist else "an unknown distribution"


def _usable(kind: Kind, label: str, fetch: Callable[[], Any]) -> Any:
    try:
        plugin = fetch()
        _check(kind, plugin)
    except (Exception, SystemExit) as error:
        cause = error if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
        raise InputError(f"The {kind} {label} cannot be loaded. {cause}") from error
    return plugin


def _check(kind: Kind, plugin: object) -> None:
    if (version := getattr(plugin, "interface", 1)) != INTERFACE:
        raise InputError(
            f"It was written for plugin interface {version!r}; this gnnx has interface {INTERFACE}."
        )
    if kind == "dataset":
        if not callable(plugin):
            raise InputError(f"Expected a function that returns a Dataset, got {plugin!r}.")
        return
    from gnnx.core.options import ranges_of
    from gnnx.core.plugins import Aggregator, Attention

    base = Aggregator if kind == "aggregator" else Attention
    if not (isinstance(plugin, type) and issubclass(plugin, base)):
        raise InputError(f"Expected a subclass of {base.__name__}, got {plugin!r}.")
    if plugin.forward is base.forward:
        raise InputError(f"{plugin.__name__} has no forward(self, hood).")
    ranges_of(plugin)
