"""Plugin discovery by entry point. A plugin is imported only when it is named."""

from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, get_args, overload

from gnnx.core.errors import InputError, unknown

if TYPE_CHECKING:
    from collections.abc import Callable

    from gnnx.core.data import Dataset
    from gnnx.core.plugins import Aggregator, Attention

Kind = Literal["aggregator", "attention", "dataset"]


class Installed(NamedTuple):
    """One entry point, with the reason why it cannot be used, if there is one."""

    kind: Kind
    name: str
    distribution: str
    error: str | None


def names(kind: Kind) -> list[str]:
    return sorted({point.name for point in _entry_points(kind)})


@overload
def load(kind: Literal["aggregator"], name: str) -> "type[Aggregator]": ...
@overload
def load(kind: Literal["attention"], name: str) -> "type[Attention]": ...
@overload
def load(kind: Literal["dataset"], name: str) -> "Callable[[], Dataset]": ...
@overload
def load(kind: Kind, name: str) -> Any: ...
def load(kind: Kind, name: str) -> Any:
    """Import the plugin of that name, whatever its letter case."""
    points = [point for point in _entry_points(kind) if point.name.lower() == name.lower()]
    if not points:
        raise unknown(kind, name, names(kind))
    if len(points) > 1:
        owners = " and ".join(map(_distribution, points))
        raise InputError(f"The {kind} {name!r} comes from both {owners}. Uninstall one of them.")
    try:
        plugin = points[0].load()
        _check_type(kind, plugin)
    except Exception as error:
        raise InputError(
            f"The {kind} {name!r} from {_distribution(points[0])} cannot be loaded. "
            f"{type(error).__name__}: {error}"
        ) from error
    return plugin


def installed() -> list[Installed]:
    """Try every plugin. One that fails is listed with its error."""
    found = []
    for kind in get_args(Kind):
        for point in sorted(_entry_points(kind), key=lambda point: point.name):
            try:
                load(kind, point.name)
                error = None
            except InputError as failure:
                error = str(failure)
            found.append(Installed(kind, point.name, _distribution(point), error))
    return found


@cache
def _entry_points(kind: Kind) -> tuple[EntryPoint, ...]:
    # The bundled wheel and a workspace member may both announce the same object.
    points = entry_points(group=f"gnnx.{kind}s")
    return tuple({(point.name, point.value): point for point in points}.values())


def _distribution(point: EntryPoint) -> str:
    return point.dist.name if point.dist else "an unknown distribution"


def _check_type(kind: Kind, plugin: object) -> None:
    if kind == "dataset":
        if not callable(plugin):
            raise TypeError(f"expected a function that returns a Dataset, got {plugin!r}")
        return
    from gnnx.core.plugins import Aggregator, Attention

    base = Aggregator if kind == "aggregator" else Attention
    if not (isinstance(plugin, type) and issubclass(plugin, base)):
        raise TypeError(f"expected a subclass of {base.__name__}, got {plugin!r}")
