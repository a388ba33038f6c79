"""YAML as people write it: version 1.2, where `1e-3` is a number, and within limits."""

from collections.abc import Mapping
from io import StringIO
from typing import Any

from ruamel.yaml import YAML, MappingNode, Node, SequenceNode
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from gnnx.core.errors import InputError

MOST_CHARACTERS = 200_000
MOST_VALUES = 50_000
DEEPEST = 20


def parse(text: str, origin: str) -> tuple[Any, dict[str, int]]:
    """Return the document, and the line of each of its dotted keys."""
    if len(text) > MOST_CHARACTERS:
        raise InputError(f"{origin} is longer than {MOST_CHARACTERS:,} characters.")
    yaml = YAML(typ="safe", pure=True)
    try:
        root = yaml.compose(text.replace("\N{NO-BREAK SPACE}", " "))  # as pasted from a web page
        if root is None:
            return None, {}
        lines = _survey(root, origin)
        return yaml.constructor.construct_document(root), lines
    except InputError:
        raise
    except MarkedYAMLError as error:
        cause = str(error.problem).partition(" with value ")[0]
        if "another document" in cause:
            cause = "`---` starts a second document here. Remove it"
        if "expected ',' or '}', but got '['" in cause:
            cause = "YAML needs a space after the colon, as in {grid: [1, 2]}"
        if "'\\t'" in cause:
            cause = "YAML is indented with spaces, and this line has a tab"
        raise InputError(f"{origin}, line {error.problem_mark.line + 1}: {cause}.") from None
    except RecursionError:
        raise InputError(f"{origin} is nested more than {DEEPEST} deep.") from None
    except (YAMLError, ValueError, TypeError, AssertionError) as error:
        raise InputError(f"{origin} is not YAML: {str(error).splitlines()[0]}.") from None


def dump(document: Mapping[str, Any]) -> str:
    yaml = YAML(pure=True)
    yaml.width = MOST_CHARACTERS
    stream = StringIO()
    yaml.dump(dict(document), stream)
    return stream.getvalue()


def _survey(root: Node, origin: str) -> dict[str, int]:
    """Walk the document with its aliases expanded, before anything is built from it."""
    lines: dict[str, int] = {}
    waiting: list[tuple[Node, str, int]] = [(root, "", 0)]
    for _ in range(MOST_VALUES):
        if not waiting:
            return lines
        node, path, depth = waiting.pop()
        if depth > DEEPEST:
            raise RecursionError
        if isinstance(node, SequenceNode):
            waiting += [(item, path, depth + 1) for item in node.value]
        elif isinstance(node, MappingNode):
            for key, value in node.value:
                if not isinstance(key.value, str):
                    raise TypeError(f"the key on line {key.start_mark.line + 1} is not a name")
                lines[path + key.value] = key.start_mark.line + 1
                waiting.append((value, f"{path}{key.value}.", depth + 1))
        if len(waiting) > MOST_VALUES:
            break
    raise InputError(f"{origin} holds more than {MOST_VALUES:,} values, with its aliases expanded.")
