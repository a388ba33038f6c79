"""The format of ICCMA 2023: `p af N`, then pairs of numbers from 1 to N. `#` starts a comment."""

import re
from collections.abc import Iterator
from itertools import islice

import numpy as np

from gnnx.argumentation.formats.faults import ParseError, unexpected
from gnnx.argumentation.framework import MAX_ARGUMENTS, Framework

GAP = r"(?:\s++|#.*+)*+"
SPACE = r"[^\S\n]"
END = rf"{SPACE}*+(?=[\n#]|\Z)"
NUMBER = r"[0-9]{1,18}+"
LEAD = re.compile(GAP)
HEADER = re.compile(rf"p{SPACE}++af{SPACE}++({NUMBER}){END}", re.IGNORECASE)
ATTACKS = re.compile(rf"{GAP}(?:{NUMBER}{SPACE}++{NUMBER}{END}{GAP})*+")
NOT_FOR_NUMPY = re.compile(r"#.*+|[^0-9 \n]")


def parse(text: str) -> Framework:
    start = _end_of(LEAD, text, 0)
    header = HEADER.match(text, start)
    if not header:
        raise unexpected(text, start, "the header 'p af N'")
    size = int(header[1])
    if size > MAX_ARGUMENTS:
        raise ParseError(text, start, f"{size:,} arguments; the limit is {MAX_ARGUMENTS:,}")
    valid_to = _end_of(ATTACKS, text, header.end())
    if valid_to < len(text):
        raise unexpected(text, valid_to, "two argument numbers")
    ends = np.fromstring(
        NOT_FOR_NUMPY.sub(" ", text[header.end() :]).strip(), dtype=np.int64, sep=" "
    )
    outside = (ends < 1) | (ends > size)
    if outside.any():
        numbers = re.compile(rf"#.*+|({NUMBER})").finditer(text, header.end())
        first = next(islice((each for each in numbers if each[1]), int(outside.argmax()), None))
        cause = f"argument {first[1]} is out of range: the header declares 1 to {size}"
        raise ParseError(text, first.start(), cause)
    return Framework.of(size, ends.reshape(-1, 2) - 1)


def lines(framework: Framework) -> Iterator[str]:
    """Arguments lose their names, and keep their order."""
    yield f"p af {framework.size}\n"
    yield from (f"{a} {b}\n" for a, b in (framework.attacks + 1).tolist())


def _end_of(pattern: re.Pattern[str], text: str, start: int) -> int:
    match = pattern.match(text, start)
    return match.end() if match else start
