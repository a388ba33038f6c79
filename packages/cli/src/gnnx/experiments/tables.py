"""Tables on disk."""

import re
from io import BytesIO
from pathlib import Path

import polars as pl

from gnnx.core.errors import InputError
from gnnx.core.files import atomically, plain_file

# Measured values barely shrink, so a table of gnnx's unpacks to a few times its size.
MAX_EXPANSION = 250
EXPANSION_FLOOR = 32 << 20
MAX_FILE_BYTES = 4 << 30

_FORMULA = r"^(\s*[=+\-@]|[\t\r])"


def read_parquet(path: Path) -> pl.DataFrame:
    """Read a table that someone else may have made."""
    try:
        content = plain_file(path, MAX_FILE_BYTES).read_bytes()
        limit = max(EXPANSION_FLOOR, MAX_EXPANSION * len(content))
        if _declared_bytes(content) <= limit:
            table = pl.read_parquet(content)
            # A text that is repeated lies there once, until it is printed.
            if table.estimated_size() <= limit:
                return table
    except InputError:
        raise
    except (OSError, ValueError, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise InputError(f"Cannot read {path}: {error}") from None
    raise InputError(f"{path} unpacks to over the limit of {MAX_EXPANSION} times its size.")


def write_parquet(table: pl.DataFrame, path: Path, *, flush: bool = True) -> None:
    """Through memory, since polars reports a full disk as a fault of the format."""
    table.write_parquet(content := BytesIO())
    with atomically(path, flush=flush) as partial:
        partial.write_bytes(content.getbuffer())


def write_table(table: pl.DataFrame, stem: Path) -> None:
    """Write `stem.parquet` and `stem.csv`. In the CSV no text can pass for a formula."""
    write_parquet(table, stem.with_name(f"{stem.name}.parquet"))
    inert = table.with_columns(pl.col(pl.String).str.replace(_FORMULA, "'$1"))
    inert.columns = [re.sub(_FORMULA, r"'\1", header) for header in inert.columns]
    with atomically(stem.with_name(f"{stem.name}.csv")) as partial, partial.open("wb") as file:
        inert.write_csv(file)


def _declared_bytes(content: bytes) -> int:
    """From the footer alone, which polars does not show."""
    from pyarrow.parquet import read_metadata

    footer = read_metadata(BytesIO(content))
    groups = map(footer.row_group, range(footer.num_row_groups))
    return sum(
        max(8 * group.num_rows, 8 * chunk.num_values, chunk.total_uncompressed_size)
        for group in groups
        for chunk in map(group.column, range(group.num_columns))
    )
