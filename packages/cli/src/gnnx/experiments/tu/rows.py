"""The networks that the table compares."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gnnx.core import registry, supplied
from gnnx.core.errors import unknown
from gnnx.experiments.plugin_options import Named, declared_options, own_options, takes_attention

ORIGINAL = "original"
PRESERVING = ("additive", "scaled", "f-additive", "f-scaled")
ATTENTIONS = ("gat", "bilinear")


@dataclass(frozen=True)
class Row:
    """attention: None if the aggregator takes none. features: In place of the column's."""

    model: str
    aggregator: str
    attention: str | None = None
    features: str | None = None

    @property
    def name(self) -> str:
        parts = (self.model, self.attention, self.features and f"{self.features} features")
        return ", ".join(part for part in parts if part)

    @property
    def plugins(self) -> list[Named]:
        attention: list[Named] = [("attention", self.attention)] if self.attention else []
        return [("aggregator", self.aggregator), *attention]

    def settings(self, shared: Mapping[str, Any], rivals: Sequence["Row"]) -> dict[str, Any]:
        others = [plugin for rival in rivals for plugin in rival.plugins]
        own = {
            "aggregator": self.aggregator,
            "attention": self.attention,
            "features": self.features,
        }
        options = own_options(shared.get("options", {}), self.plugins, others)
        return {**shared, **{key: value for key, value in own.items() if value}, "options": options}


GIN = Row("GIN", "sum")
"""CPAN with a plain sum over each node and its neighbours is GIN-0."""
DEGREES = Row(ORIGINAL, ORIGINAL, ATTENTIONS[0], "degree")
TUNED = Row("f-additive", "f-additive", ATTENTIONS[0])
"""It chooses the hyperparameters of all rows, so that no row's figures depend on the others."""


def rows_of(aggregators: Sequence[str | type], attention: Any = None) -> list[Row]:
    """Each aggregator with each attention that it can take, and then the baseline."""
    names = [_spelled("aggregator", name) for name in aggregators or (ORIGINAL, *PRESERVING)]
    attentions = ATTENTIONS if attention is None else [_spelled("attention", attention)]
    models = _without_folders(names)
    rows = [
        Row(models[name], name, each if takes_attention(name) else None)
        for each in attentions
        for name in names
    ]
    return [*dict.fromkeys(rows), GIN]


def check_options(options: Iterable[str], rows: Iterable[Row]) -> None:
    """Refuse an option that no row has, with those of all rows as the choices."""
    declared = declared_options(plugin for row in rows for plugin in row.plugins)
    for option in options:
        if option not in declared:
            raise unknown("option", option, declared)


def _without_folders(names: Sequence[str]) -> dict[str, str]:
    """A plugin's folder has no place in a paper's table, unless it alone tells two rows apart."""
    brief = {name: Path(name).name for name in names}
    counts = Counter(brief.values())
    return {name: brief[name] if counts[brief[name]] == 1 else str(name) for name in names}


def _spelled(kind: registry.Kind, plugin: Any) -> str:
    name = supplied.named(plugin)
    return registry.spelled(kind, name if isinstance(name, str) else str(name))
