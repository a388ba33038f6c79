"""The options of plugins that are compared with each other."""

from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

from gnnx.core import registry
from gnnx.core.errors import InputError
from gnnx.core.options import option_schema, ranges_of

Named = tuple[registry.Kind, Any]


def own_options(
    options: Mapping[str, Any], own: Iterable[Named], rivals: Iterable[Named]
) -> dict[str, Any]:
    """All but those that only the rivals declare. One that nobody has stays, to be refused."""
    foreign = declared_options(rivals) - declared_options(own) if options else set()
    return {key: value for key, value in options.items() if key not in foreign}


def suggested_ranges(plugins: Iterable[Named], given: Iterable[str]) -> dict[str, Any]:
    """The plugins' own ranges by dotted key, for the options that are not among the given keys."""
    suggestions: dict[str, dict[str, Any]] = {}
    for kind, name in plugins:
        plugin: Any = registry.load(kind, str(name))
        for option in option_schema(plugin).model_fields:
            suggestions.setdefault(f"options.{option}", {})[name] = ranges_of(plugin).get(option)
    ranges = {}
    for key in sorted(suggestions.keys() - set(given)):
        first, *others = suggestions[key].values()
        if any(other != first for other in others):
            owners = " and ".join(map(str, suggestions[key]))
            raise InputError(f"{owners} differ on the range of {key}. Give it a value or a range.")
        if first:
            ranges[key] = first
    return ranges


@cache
def takes_attention(aggregator: str) -> bool:
    """Whether the run's attention can matter to it. In doubt, it can."""
    from gnnx.core.plugins import Attention, Context, build_aggregator

    try:
        built = build_aggregator(aggregator, 8, Context(degrees=(0, 1, 1)))
    except Exception:  # its trials will say why, if their own settings fail too
        return True
    return any(isinstance(module, Attention) for module in built.modules())


def declared_options(plugins: Iterable[Named]) -> set[str]:
    loaded: list[Any] = [registry.load(kind, str(name)) for kind, name in plugins]
    return {option for plugin in loaded for option in option_schema(plugin).model_fields}
