"""From folders to the files of a report."""

import json
from base64 import b64encode
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl
from jinja2 import Environment, StrictUndefined

from gnnx.core.errors import InputError
from gnnx.core.files import atomically, check_received, expanded
from gnnx.experiments import folders
from gnnx.experiments.reports import markup, runs, suites, tu
from gnnx.experiments.reports.sections import Plot, Section, Table
from gnnx.experiments.tables import write_table

PAGE = "report.html"
RESULT = "result.json"
_SECTIONS = {
    "train": runs.train_section,
    "tune": runs.tune_section,
    "argumentation": suites.argumentation_section,
    "expressivity": suites.expressivity_section,
    "tu": tu.tu_section,
}
# What reading a file of another shape than its format promises can raise.
_DAMAGE = ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError


@dataclass(frozen=True)
class Report:
    """tables, plots: The files beside the page. notes: On folders that were left out."""

    page: Path
    tables: list[Path]
    plots: list[Path]
    notes: list[str]

    def to_json(self) -> dict[str, Any]:
        return {
            "page": str(self.page),
            "tables": list(map(str, self.tables)),
            "plots": list(map(str, self.plots)),
            "notes": self.notes,
            "out": str(self.page.parent),
        }


def report(*given: str | Path, out: str | Path | None = None) -> Report:
    """Write one page for the folders of `train`, `tune` and `eval`, and tables and plots.

    >>> report("runs/search", "runs/best").page

    Neither the data nor a plugin is loaded. `out` is a new folder under `runs/` unless it is given.
    Among several folders, those without a finished run are left out, and named in the notes.
    """
    out = folders.new_folder("report") if out is None else Path(out)
    folders.refuse_used(out, resumable=False)
    paths = list({path.resolve(): path for path in (expanded(x) for x in given)}.values())
    sections, notes = {}, []
    for path in paths:
        if why := _unfinished(path):
            notes.append(why)
        else:
            sections[path] = _section(path)
    if not sections:
        raise InputError("\n".join(notes) or "Name at least one folder.")

    ordered = list(sections.values())
    if len(ordered) > 1:
        names = [path.resolve().name for path in sections]
        ordered = [
            replace(section, title=f"{number}. {section.title} ({name})")
            for number, (name, section) in enumerate(zip(names, ordered, strict=True), 1)
        ]
    prefixes = [f"{number}-" * (len(ordered) > 1) for number in range(1, len(ordered) + 1)]
    rows = [
        {"run": n, **section.overview} for n, section in enumerate(ordered, 1) if section.overview
    ]
    if len(rows) > 1:
        ordered, prefixes = [runs.overview_section(rows), *ordered], ["", *prefixes]

    written = Report(out / PAGE, [], [], notes)
    for prefix, section in zip(prefixes, ordered, strict=True):
        tables, plots = write_parts(section.parts, out, prefix)
        written.tables.extend(tables)
        written.plots.extend(plots)
    folders.write_text(out / "report.md", markup.markdown_page(ordered))
    folders.write_text(written.page, _page(ordered, notes))
    return written


def write_parts(
    parts: Sequence[Table | Plot], out: Path, prefix: str = ""
) -> tuple[list[Path], list[Path]]:
    """Return the tables' files and the plots'."""
    tables, plots = [], []
    for part in parts:
        if isinstance(part, Table):
            tables += _write_table(part, out / "tables" / f"{prefix}{part.name}")
        else:
            plots.append(out / "plots" / f"{prefix}{part.name}.{part.kind}")
            with atomically(plots[-1]) as partial:
                partial.write_bytes(part.image)
    return tables, plots


def _unfinished(folder: Path) -> str | None:
    if not folder.exists():
        raise InputError(f"There is no folder {folder}.")
    if not (folder / folders.MANIFEST).is_file():
        inner = next(iter(sorted(folder.glob(f"*/{folders.MANIFEST}"))), None)
        hint = f" Give those in it, such as {inner.parent}." if inner else ""
        return f"{folder} is not the folder of a gnnx train, tune or eval.{hint}"
    if not (folder / RESULT).is_file():
        return f"The run in {folder} is unfinished. Repeat its command with --resume."
    return None


def _section(folder: Path) -> Section:
    try:
        check_received(folder)
        manifest, result = (_read(folder / name) for name in (folders.MANIFEST, RESULT))
        kind = result["suite"] if manifest["command"] == "eval" else manifest["command"]
        if kind not in _SECTIONS:
            raise InputError(f"{folder} holds a run of {kind}, which this gnnx does not know.")
        return _writable(_SECTIONS[kind](folder, manifest["identity"], result))
    except InputError:
        raise
    except (OSError, *_DAMAGE, pl.exceptions.PolarsError) as error:
        raise InputError(f"{folder} is damaged. {type(error).__name__}: {error}") from error


def _writable(section: Section) -> Section:
    """Damage that shows only in writing is found here, before any file is begun."""
    (markup.markdown_page([section]) + _page([section], ())).encode()
    for table in section.tables:
        if any(kind.is_nested() for kind in table.data.dtypes):
            raise TypeError(f"the table {table.name} holds a list or a block in a cell")
    return section


def _read(path: Path) -> Mapping[str, Any]:
    document: dict[str, Any] = json.loads(path.read_bytes())
    if (found := document.get("format_version", 1)) != folders.FORMAT_VERSION:
        raise InputError(f"{path} has format {found}; this gnnx reads {folders.FORMAT_VERSION}.")
    return document


def _write_table(table: Table, stem: Path) -> list[Path]:
    facts = {key.lower(): pl.lit(value) for key, value in table.facts.items()}
    write_table(
        table.data.with_columns(**{k: v for k, v in facts.items() if k not in table.data}), stem
    )
    folders.write_text(stem.with_suffix(".md"), markup.markdown_table(table))
    folders.write_text(stem.with_suffix(".tex"), markup.latex_table(table))
    return [stem.with_suffix(suffix) for suffix in (".md", ".tex", ".csv", ".parquet")]


def _page(sections: Sequence[Section], notes: Sequence[str]) -> str:
    def address(plot: Plot) -> str:
        """As the source of an image, an SVG can neither run a script nor fetch anything."""
        kind = "svg+xml" if plot.kind == "svg" else plot.kind
        return f"data:image/{kind};base64,{b64encode(plot.image).decode()}"

    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    source = Path(__file__).with_name("page.html").read_text(encoding="utf-8")
    return environment.from_string(source).render(sections=sections, notes=notes, address=address)
