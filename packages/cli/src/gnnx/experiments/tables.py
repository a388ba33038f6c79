"""Tables on disk."""

from pathlib import Path

import polars as pl

from gnnx.core.errors import InputError
from gnnx.core.files import atomically


def read_parquet(path: Path) -> pl.DataFrame:
    try:
        return pl.read_parquet(path.read_bytes())
    except (OSError, pl.exceptions.PolarsError) as error:
        raise InputError(f"Cannot read {path}: {error}") from None


def write_parquet(table: pl.DataFrame, path: Path) -> None:
    with atomically(path) as partial, partial.open("wb") as file:
        table.write_parquet(file)


def write_table(table: pl.DataFrame, stem: Path) -> None:
    """Write `stem.parquet` and `stem.csv`. In the CSV no text can pass for a formula."""
    write_parquet(table, stem.with_name(f"{stem.name}.parquet"))
    inert = table.with_columns(pl.col(pl.String).str.replace(r"^([=+\-@\t\r])", "'$1"))
    with atomically(stem.with_name(f"{stem.name}.csv")) as partial, partial.open("wb") as file:
        inert.write_csv(file)
