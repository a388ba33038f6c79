"""A fault at a position in a text."""

SHOWN = 60


class ParseError(ValueError):
    def __init__(self, text: str, position: int, cause: str) -> None:
        super().__init__(cause)
        self.line = text.count("\n", 0, position) + 1


def quoted(text: str) -> str:
    """Users' text, cut short and with control characters escaped."""
    return repr(text if len(text) <= SHOWN else f"{text[:SHOWN]}...")


def unexpected(text: str, position: int, expected: str) -> ParseError:
    found = text[position : position + 2 * SHOWN].partition("\n")[0].strip()
    return ParseError(text, position, f"expected {expected}, got {quoted(found)}")
