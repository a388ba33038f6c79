"""The expressivity suite: what each aggregator can tell apart. It needs no data and no training."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl

from gnnx.core import registry, supplied
from gnnx.core.cpan.separation import CASES, DRAWS, confused, pairs_of
from gnnx.core.errors import InputError
from gnnx.core.hardware import one_quiet_thread
from gnnx.core.options import option_schema
from gnnx.core.plugins import Aggregator, Context, build_aggregator
from gnnx.experiments import folders
from gnnx.experiments.settings import nested, read_settings
from gnnx.experiments.tables import write_table

FORMAT_VERSION = 1
_SCHEMA = {
    "aggregator": pl.String,
    "case": pl.String,
    "separates": pl.Boolean,
    "pairs": pl.Int32,
    "confused": pl.Int32,
    "counterexample": pl.String,
}


@dataclass(frozen=True, eq=False)
class ExpressivityResult:
    """results: For each aggregator and case, how many pairs it confuses, and the smallest.

    failed: The cause, for each aggregator that could not be tested.
    """

    aggregators: list[str]
    attention: str
    options: Mapping[str, Any]
    results: pl.DataFrame
    failed: dict[str, str]
    out: Path | None

    def to_json(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "suite": "expressivity",
            "aggregators": self.aggregators,
            "attention": self.attention,
            "options": dict(self.options),
            "draws": DRAWS,
            "results": self.results.to_dicts(),
            "failed": self.failed,
            "out": self.out and str(self.out),
        }


def evaluate(
    *,
    aggregators: Sequence[str | type] = (),
    settings: Mapping[str, Any] | None = None,
    out: str | Path | None = None,
) -> ExpressivityResult:
    """Test the aggregators, or else all that are installed.

    >>> evaluate(aggregators=["original", "f-scaled"], settings={"attention": "bilinear"}).results

    settings: `attention`, and the `options` of plugins. Each plugin gets those that it declares.
    out: A new folder for the results. Without it nothing is written.

    A plugin that breaks raises nothing: see the result's `failed`.
    """
    if out is not None:
        folders.refuse_used(out := Path(out), resumable=False)
    values = nested(read_settings(settings).values)
    attention, options = values.pop("attention", "gat"), values.pop("options", {})
    for key in values:
        raise InputError(f"{key}: this suite takes only attention and options.NAME as settings.")
    attention = _spelled("attention", attention)
    names = list(dict.fromkeys(_spelled("aggregator", name) for name in aggregators))
    names = names or registry.names("aggregator")
    unused = set(options) - _declared(registry.load("attention", attention))

    rows, failed = [], {}
    for name in names:
        try:
            unused -= _declared(registry.load("aggregator", name))
            rows += _findings(name, attention, options)
        except (Exception, SystemExit) as error:  # a plugin may do anything
            cause = error if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
            failed[str(name)] = str(cause)
    if unused and not failed:
        raise InputError(f"options.{min(unused)}: none of these plugins has that option.")
    table = pl.DataFrame(rows, schema=_SCHEMA, orient="row")
    result = ExpressivityResult(list(map(str, names)), str(attention), options, table, failed, out)
    if out is not None:
        with folders.claimed(out, "eval", {"suite": "expressivity"}):
            write_table(table, out / "results")
            folders.write_json(out / "result.json", result.to_json())
    return result


def _spelled(kind: registry.Kind, plugin: Any) -> str:
    if not isinstance(plugin, str | type):
        raise InputError(f"{kind}={plugin!r}: expected a name.")
    return registry.spelled(kind, supplied.named(plugin))


def _declared(plugin: Any) -> set[str]:
    return set(option_schema(plugin).model_fields)


def _findings(name: str, attention: str, options: Mapping[str, Any]) -> list[tuple[Any, ...]]:
    def build(width: int, context: Context) -> Aggregator:
        return build_aggregator(name, width, replace(context, attention=attention, options=options))

    with one_quiet_thread():
        found = {case: confused(build, pairs_of(case)) for case in CASES}
    return [
        (str(name), case, not lost, len(pairs_of(case)), len(lost), str(lost[0]) if lost else None)
        for case, lost in found.items()
    ]
