"""Text files of numbers, read a block at a time so that memory follows the result."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gnnx.core.errors import InputError
from gnnx.datasets.tu.files import Member

BLOCK_BYTES = 1 << 22
MAX_LINE_BYTES = 1 << 22
# From this size on, polars' faster parser repays the time that its import takes.
LARGE_FILE_BYTES = 8 << 20
MAX_COLUMNS = 100_000
MAX_WHOLE = 2**53
_PADDING = ",; \t\xa0\x1a"
# `1,5` may be two columns. Nobody writes two columns as `1,05` or `-0,5`.
_DECIMAL_COMMA = re.compile(r"\s*+(?:-?(?:0|[1-9]\d*+),0\d++|-0,\d++)")


@dataclass(frozen=True)
class Block:
    """Consecutive rows of a file, with the text that they came from."""

    member: Member
    offset: int
    text: bytes
    values: NDArray[Any]

    def error(self, row: int, problem: str) -> InputError:
        return _error(self.member, self.offset, self.text, row, problem)

    def refuse(self, bad: NDArray[np.bool_], problem: str) -> None:
        """Raise at the first of the values that is `bad`, which fills the `{}` of `problem`."""
        if bad.any():
            row, column = np.argwhere(bad)[0]
            raise self.error(int(row), problem.format(f"{self.values[row, column]:.15g}"))


def read_blocks(
    member: Member,
    columns: int | None = None,
    fraction: str | None = "{} is not a whole number",
) -> Iterator[Block]:
    """Yield finite `[rows, columns]` values, leaving out blank lines and `# comments`.

    columns: What every row must have; by default, as many as the first.
    fraction: The complaint about a fraction in a file of int64, or None for a file of floats.
    """
    for offset, text in _texts(member):
        plain = None
        if fraction and columns and member.size >= LARGE_FILE_BYTES:
            plain = _parse_plain_integers(text, columns)
        if plain is not None:
            yield Block(member, offset, text, plain)
        elif rows := [row for row in _lines(member, text) if row]:
            values = _parse(member, offset, text, rows, columns)
            columns = values.shape[1]
            block = Block(member, offset, text, values)
            block.refuse(~np.isfinite(values), "{} is not a finite number")
            if fraction:
                block.refuse(values != np.rint(values), fraction)
                block.refuse(np.abs(values) >= MAX_WHOLE, "{} is too large")
                block = Block(member, offset, text, values.astype(np.int64))
            elif columns == 2:
                for row in filter(_DECIMAL_COMMA.fullmatch, rows):
                    problem = f"{row[:60]!r} has a comma within a number. Decimals take a point"
                    raise block.error(rows.index(row), problem)
            yield block


def _texts(member: Member) -> Iterator[tuple[int, bytes]]:
    """Runs of whole lines, each with its position in the file."""
    offset = 0
    with member.open() as stream:
        while text := stream.read(BLOCK_BYTES):
            rest = stream.readline(MAX_LINE_BYTES)
            if len(rest) == MAX_LINE_BYTES:
                raise InputError(
                    f"{member.title} has a line over the limit of {MAX_LINE_BYTES >> 20} MiB."
                )
            yield offset, text + rest
            offset += len(text) + len(rest)


def _lines(member: Member, text: bytes) -> list[str]:
    try:
        lines = text.decode("utf-8-sig").splitlines()
    except UnicodeDecodeError:
        raise InputError(f"{member.title} is not UTF-8 text. Save it as UTF-8.") from None
    # The space tells a comment from a spreadsheet's #N/A, which must be refused.
    if b"# " in text:
        lines = [line.partition("# ")[0] for line in lines]
    return [line.rstrip(_PADDING) for line in lines]


def _parse(
    member: Member, offset: int, text: bytes, rows: list[str], columns: int | None
) -> NDArray[np.float64]:
    # A semicolon goes first, so that a decimal comma is refused and not split.
    separator = next((mark for mark in ";," if mark in rows[0]), None)

    def parse(part: list[str]) -> NDArray[np.float64] | None:
        try:
            values = np.loadtxt(part, delimiter=separator, comments=None, quotechar='"', ndmin=2)
        except ValueError:
            return None
        return values if values.shape == (len(part), columns) else None

    expected = {None: "numbers", 1: "one number"}.get(columns, f"{columns} numbers")
    columns = columns or len(rows[0].split(separator))
    if columns > MAX_COLUMNS:
        raise _error(member, offset, text, 0, f"more than the limit of {MAX_COLUMNS:,} columns")
    if (values := parse(rows)) is not None:
        return values
    start, stop = 0, len(rows)
    while stop - start > 1:
        middle = (start + stop) // 2
        start, stop = (start, middle) if parse(rows[start:middle]) is None else (middle, stop)
    if start and expected == "numbers":
        expected = f"numbers like those above ({columns} in a row)"
    raise _error(member, offset, text, start, f"expected {expected}, got {rows[start][:60]!r}")


def _parse_plain_integers(text: bytes, columns: int) -> NDArray[np.int64] | None:
    """The fast way for text that is nothing but rows of `1, 2`. Anything else gives None."""
    import polars as pl

    schema = {str(column): pl.Int32 for column in range(columns)}
    # polars would take text that starts like a compressed stream for one.
    if not text[:1].isdigit():
        return None
    try:
        table = pl.read_csv(text, has_header=False, schema=schema, quote_char=None)
    except pl.exceptions.PolarsError:
        return None
    return None if any(table.null_count().row(0)) else table.to_numpy().astype(np.int64)


def _error(member: Member, offset: int, text: bytes, row: int, problem: str) -> InputError:
    """Lines are counted only here, so that a sound file does not pay for them."""
    line = [number for number, kept in enumerate(_lines(member, text), 1) if kept][row]
    for start, earlier in _texts(member):
        if start == offset:
            break
        line += len(earlier.splitlines())
    return InputError(f"{member.title}, line {line}: {problem}.")
