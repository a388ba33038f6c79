"""YAML as people write it: version 1.2, where `1e-3` is a number, and within limits."""

import re
from collections.abc import Callable, Mapping
from io import StringIO
from typing import Any

from ruamel.yaml import YAML, MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from gnnx.core.errors import InputError

MOST_CHARACTERS = 200_000
MOST_VALUES = 50_000
MOST_EXPANDED = 5_000_000
DEEPEST = 20
LONGEST_INTEGER = 100

_TAG = "tag:yaml.org,2002:"
_PLAIN = {"map", "seq", "str", "int", "float", "bool", "null"}
_NO_SPACE = re.compile(r"^ *+[\w.-]++ *+(?::[^\s]|=)", re.MULTILINE)
_SLIPS = {
    "another document": "`---` starts a second document here. Remove it",
    "expected ',' or '}', but got '['": "YAML needs a space after the colon, as in {grid: [1, 2]}",
    "'\\t'": "YAML is indented with spaces, and this line has a tab",
    "escape": "a backslash is special within double quotes. Use single ones, or none",
    "mapping values are not": "this line is indented too far, or its value needs quotes for a `: `",
}


def parse(
    text: str, origin: str, is_text: Callable[[str], bool] = lambda key: False
) -> tuple[Any, dict[str, int]]:
    """Return the document, and the line of each of its dotted keys.

    is_text: Whether a key's value stays as it is written, such as a folder called `007`.
    """
    if len(text) > MOST_CHARACTERS:
        raise InputError(f"{origin} is longer than {MOST_CHARACTERS:,} characters.")
    yaml = YAML(typ="safe", pure=True)
    text = text.replace("\N{NO-BREAK SPACE}", " ")  # as pasted from a web page
    try:
        root = yaml.compose(text)
        if root is None:
            return None, {}
        lines = _survey(root, text, origin, is_text)
        return yaml.constructor.construct_document(root), lines
    except InputError:
        raise
    except MarkedYAMLError as error:
        raise InputError(f"{origin}, {_explained(error, text)}.") from None
    except RecursionError:
        raise InputError(f"{origin} is nested more than {DEEPEST} deep.") from None
    except (YAMLError, ValueError, TypeError, LookupError, OverflowError, AssertionError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"{origin} is not YAML: {cause}.") from None


def dump(document: Mapping[str, Any]) -> str:
    yaml = YAML(pure=True)
    yaml.width = MOST_CHARACTERS
    stream = StringIO()
    yaml.dump(dict(document), stream)
    return stream.getvalue()


def _explained(error: MarkedYAMLError, text: str) -> str:
    problem, line = str(error.problem), error.problem_mark.line + 1
    slip = _NO_SPACE.search(text, 0, error.problem_mark.index)
    if slip and ("mapping values" in problem or "expected ':'" in problem):
        line = text.count("\n", 0, slip.start()) + 1
        return f"line {line}: expected `key: value`, with a colon and then a space"
    causes = (cause for sign, cause in _SLIPS.items() if sign in problem)
    return f"line {line}: {next(causes, problem.partition(' with value ')[0])}"


def _survey(root: Node, text: str, origin: str, is_text: Callable[[str], bool]) -> dict[str, int]:
    """Walk the document with its aliases expanded, before anything is built from it."""
    lines: dict[str, int] = {}
    waiting: list[tuple[Node, str, int]] = [(root, "", 0)]
    values = characters = 0
    while waiting:
        node, path, depth = waiting.pop()
        if depth > DEEPEST:
            raise RecursionError
        _check_value(node, text, depth == 1 and is_text(path[:-1]))
        if isinstance(node, ScalarNode):
            characters += len(node.value)
        else:
            values += len(node.value)
        if isinstance(node, MappingNode):
            _check_keys(node, text)
            characters += sum(len(path) + len(key.value) for key, _ in node.value)
        if values > MOST_VALUES or characters > MOST_EXPANDED:
            raise InputError(
                f"{origin} holds more than {MOST_VALUES:,} values or {MOST_EXPANDED:,} characters, "
                "with its aliases expanded."
            )
        if isinstance(node, SequenceNode):
            waiting += [(item, path, depth + 1) for item in node.value]
        elif isinstance(node, MappingNode):
            for key, value in node.value:
                lines[path + key.value] = key.start_mark.line + 1
                waiting.append((value, f"{path}{key.value}.", depth + 1))
    return lines


def _check_keys(node: MappingNode, text: str) -> None:
    """The library lets a repeated key pass in a block that has a `<<`."""
    seen = set()
    for key, _ in node.value:
        if not isinstance(key, ScalarNode):
            raise _fault(key, "this key is not a name")
        if key.value in seen:
            raise _fault(key, f'found duplicate key "{key.value}"')
        seen.add(key.value)
        if key.tag != f"{_TAG}merge":
            _check_value(key, text, is_text=False)


def _check_value(node: Node, text: str, is_text: bool) -> None:
    kind = str(node.tag).removeprefix(_TAG)
    # YAML 1.2 has no dates, though the library reads them.
    if kind in ("timestamp", "value") or (is_text and kind in ("int", "float", "bool")):
        node.tag = f"{_TAG}str"
    elif kind not in _PLAIN:
        raise _fault(node, f"a setting cannot be of the type {kind[:60]!r}")
    elif kind == "int" and len(node.value) > LONGEST_INTEGER:
        raise _fault(node, f"a number has more than {LONGEST_INTEGER} digits")
    elif kind == "int" and re.compile(r"(?<=\d,)0\d").match(text, node.start_mark.index):
        raise _fault(node, "a comma stands within a number. Write 0.01 and 1000")


def _fault(node: Node, cause: str) -> MarkedYAMLError:
    return MarkedYAMLError(problem=cause, problem_mark=node.start_mark)
