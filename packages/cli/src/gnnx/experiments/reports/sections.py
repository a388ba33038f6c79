"""What a report holds, whatever it is written as. All text here is plain, and none is markup."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import polars as pl

ABSENT = "–"
UNITS = {"accuracy": "accuracy (%)", "mcc": "MCC"}


@dataclass(frozen=True, eq=False)
class Table:
    """name: For its files.

    data: The figures, unrounded.
    columns: The same for people, by header. The first `labels` of them name the row.
    facts: The protocol, baseline and budget, which go wherever the table does.
    folded: Whether the page shows it only on request.
    """

    name: str
    title: str
    data: pl.DataFrame
    columns: Mapping[str, Sequence[str]]
    facts: Mapping[str, str]
    notes: Sequence[str] = ()
    labels: int = 1
    folded: bool = False

    @property
    def rows(self) -> list[tuple[str, ...]]:
        return list(zip(*self.columns.values(), strict=True))

    @property
    def caption(self) -> str:
        return " ".join([*(f"{key}: {value}." for key, value in self.facts.items()), *self.notes])


class Plot(NamedTuple):
    """kind: `svg` or `png`."""

    name: str
    title: str
    kind: str
    image: bytes


@dataclass(frozen=True, eq=False)
class Section:
    """One folder. overview: Its row in the table that sets several runs side by side."""

    title: str
    parts: Sequence[Table | Plot]
    command: str = ""
    command_notes: Sequence[str] = ()
    warnings: Sequence[str] = ()
    overview: Mapping[str, Any] = field(default_factory=dict)

    @property
    def tables(self) -> list[Table]:
        return [part for part in self.parts if isinstance(part, Table)]


def figure(metric: str, value: float | None, spread: float | None = None) -> str:
    """As the papers print them: accuracy in per cent with two decimals, and MCC as it is."""
    if value is None or value != value:
        return ABSENT
    numbers = [value] if spread is None else [value, spread]
    return " ± ".join(f"{100 * x:.2f}" if metric == "accuracy" else f"{x:.3f}" for x in numbers)


def figures(metric: str, data: pl.DataFrame, *columns: str) -> list[str]:
    """Of a column of values, and perhaps one of spreads."""
    return [figure(metric, *row) for row in data.select(columns).rows()]


def texts(values: Iterable[Any]) -> list[str]:
    return [ABSENT if x is None else f"{x:.3g}" if isinstance(x, float) else str(x) for x in values]


def product(**counts: int) -> str:
    """`product(fold=10, epoch=1)` is `10 folds × 1 epoch`."""
    return " × ".join(f"{count:,} {noun}{'s' * (count != 1)}" for noun, count in counts.items())
