"""ASPARTIX facts: `arg(a).` and `att(a,b).`, in any order and any spacing."""

import re
from array import array
from collections import defaultdict
from collections.abc import Iterator
from itertools import count

import numpy as np

from gnnx.argumentation.formats.faults import ParseError, quoted, unexpected
from gnnx.argumentation.framework import Framework, FrameworkError

# `a;b` and `1..3` are several names to clingo, so they do not pass for one.
BARE = r"""(?!')(?:[^\s(),"%;.]++|\.(?!\.))++"""
NAME = rf"""\s*+({BARE}|"[^"\n]++"|'[^'\n]++')\s*+"""
# Comments are those of clingo and of Prolog. A line that opens with `%**` is a banner.
# clingo's `#include` is no comment: the facts of the other file would be missing.
FACT = re.compile(
    rf"""\s*+(?:
        att\s*+\({NAME},{NAME}\)\s*+\.
      | arg\s*+\({NAME}\)\s*+\.
      | %\*(?!\*)(?s:.*?)\*% | /\*(?s:.*?)\*/
      | (?: %(?!\*(?!\*)) | // | \#(?!include\s*+") ).*+ | \Z
      | (\S)
    )""",
    re.VERBOSE | re.IGNORECASE,
)


def parse(text: str) -> Framework:
    # Spellings are numbered as they come, since an attack may precede its arguments.
    spellings: defaultdict[str, int] = defaultdict(count().__next__)
    positions: dict[str, int] = {}
    ends = array("i")
    for fact in FACT.finditer(text):
        attacker, target, argument, stray = fact.groups()
        if attacker:
            ends.append(spellings[attacker])
            ends.append(spellings[target])
        elif argument:
            positions.setdefault(_unquoted(argument), len(positions))
        elif stray:
            raise unexpected(text, fact.start(4), "arg(NAME). or att(NAME,NAME).")
    position = np.array([positions.get(_unquoted(each), -1) for each in spellings], dtype=np.int32)
    if -1 in position:
        raise _undeclared(text, list(spellings)[position.argmin()])
    return Framework.of(list(positions), position[np.asarray(ends)].reshape(-1, 2))


def lines(framework: Framework) -> Iterator[str]:
    names = [_spelling(name) for name in framework.names]
    yield from (f"arg({name}).\n" for name in names)
    yield from (f"att({names[a]},{names[b]}).\n" for a, b in framework.attacks.tolist())


def _unquoted(spelling: str) -> str:
    return spelling[1:-1] if spelling[0] in "\"'" else spelling


def _spelling(name: str) -> str:
    for spelling in (name, f'"{name}"', f"'{name}'"):
        match = re.fullmatch(NAME, spelling)
        if match and _unquoted(match[1]) == name and "\r" not in name:
            return spelling
    raise FrameworkError(f"apx cannot hold the name {quoted(name)}")


def _undeclared(text: str, spelling: str) -> ParseError:
    fact = next(fact for fact in FACT.finditer(text) if spelling in fact.group(1, 2))
    cause = f"the argument {quoted(_unquoted(spelling))} is not declared by any arg(...)"
    return ParseError(text, fact.start(1), cause)
