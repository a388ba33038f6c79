"""The JSON of `gnnx solve`, in pieces, since it may hold millions of arguments or extensions."""

import json
from collections.abc import Iterator
from json.encoder import encode_basestring_ascii as quoted
from typing import Any

from gnnx.solver import Acceptance, Count, Decision, Extension, Extensions, Result


def pieces(result: Result, task: str, mode: str) -> Iterator[str]:
    yield "{\n" + _fields(task=task, mode=mode) + ",\n"
    match result:
        case Acceptance():
            kinds, which = result.kinds()
            answers = [
                f": {json.dumps(answer._asdict() | ({} if p is None else {'probability': p}))}"
                for answer, p in kinds
            ]
            rows = zip(result.names, which, strict=True)
            yield '  "arguments": {'
            yield ",".join([f"\n    {quoted(name)}{answers[kind]}" for name, kind in rows])
            yield "\n  },\n" + _fields(proven=bool(result.proven.all()))
        case Decision():
            fields = dict(vars(result))
            if result.probability is None or (result.proven and mode != "neural"):
                del fields["probability"]
            else:
                fields["probability"] = round(result.probability, 4)
            if result.explanation:
                replies = [reply._asdict() for reply in result.explanation.replies]
                fields["explanation"] = vars(result.explanation) | {"replies": replies}
            yield _fields(**fields)
        case Extension():
            yield _fields(extension=result.members, proven=result.proven)
        case Extensions():
            yield from _extensions(result)
        case Count():
            yield _fields(count=result.count, proven=result.proven)
    yield "\n}\n"


def _extensions(extensions: Extensions) -> Iterator[str]:
    yield '  "extensions": ['
    whole = True
    try:
        for number, members in enumerate(extensions):
            yield f"{',' if number else ''}\n    {json.dumps(members)}"
    except TimeoutError:
        whole = False
    yield "\n  ],\n" + _fields(proven=whole)


def _fields(**fields: Any) -> str:
    return ",\n".join(f'  "{key}": {json.dumps(value)}' for key, value in fields.items())
