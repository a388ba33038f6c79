"""Trivial Graph Format: a name a line, then `#`, then an attack a line. Labels are ignored."""

import re
from array import array
from collections.abc import Iterator

import numpy as np

from gnnx.argumentation.formats.faults import ParseError, quoted, unexpected
from gnnx.argumentation.framework import Framework, FrameworkError

SEPARATOR = re.compile(r"^[^\S\n]*+#[^\S\n]*+$", re.MULTILINE)
APX_FACT = re.compile(r"\s*+(?:arg|att)\([^)\n]*+\)\.")
ROW = re.compile(r"(\S++)[^\S\n]*+(\S*+).*+")


def parse(text: str) -> Framework:
    if fact := APX_FACT.match(text):
        raise ParseError(text, fact.end(), "this is an apx fact. Name the file .apx")
    separator = SEPARATOR.search(text)
    start, end = separator.span() if separator else (len(text), len(text))
    positions: dict[str, int] = {}
    labels: dict[str, str] = {}
    for row in ROW.finditer(text, 0, start):
        name, label = row.groups()
        if name == "#" or (label and not separator):
            raise unexpected(text, row.start(), "a line with only '#' before the attacks")
        if name[0] in "#%":
            raise ParseError(text, row.start(), "tgf has no comments, and '#' stands alone")
        if not separator and ("," in name or "->" in name):
            raise unexpected(text, row.start(), "a line with only '#', and attacks such as 'a b'")
        positions.setdefault(name, len(positions))
        if label and labels.setdefault(name, row[0].rstrip()) != row[0].rstrip():
            cause = f"{quoted(name)} is declared twice (a name ends at the first space)"
            raise ParseError(text, row.start(), cause)
    ends = array("i")
    for row in ROW.finditer(text, end):
        attacker, target = row.groups()
        try:
            ends.append(positions[attacker])
            ends.append(positions[target])
        except KeyError as missing:
            if not target:
                raise unexpected(text, row.start(), "an attacker and its target") from None
            cause = f"the argument {quoted(missing.args[0])} is not declared above the '#'"
            raise ParseError(text, row.start(), cause) from None
    return Framework.of(list(positions), np.asarray(ends).reshape(-1, 2))


def lines(framework: Framework) -> Iterator[str]:
    names = framework.names
    for name in names:
        if name.split() != [name] or name[0] in "#%":
            raise FrameworkError(f"tgf cannot hold the name {quoted(name)}")
        yield f"{name}\n"
    yield "#\n"
    yield from (f"{names[a]} {names[b]}\n" for a, b in framework.attacks.tolist())
