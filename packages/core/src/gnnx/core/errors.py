"""The errors that a user is shown as one message, without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """A file, name or setting that the user can correct."""


class TrainingError(RuntimeError):
    """Training that cannot give a result, such as a loss that is no longer finite."""


def unknown(what: str, name: str, choices: Iterable[str]) -> InputError:
    """Build the error for an unknown name, with the nearest one and all the choices."""
    known = sorted(choices)
    by_lower = {choice.lower(): choice for choice in known}
    nearest = get_close_matches(name.lower(), by_lower, n=1)
    hint = f" Did you mean {by_lower[nearest[0]]!r}?" if nearest else ""
    return InputError(f"Unknown {what} {name!r}.{hint} Choices: {', '.join(known) or 'none'}.")
