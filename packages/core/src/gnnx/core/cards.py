"""A saved model's card, which is read without torch."""

import json
from pathlib import Path
from typing import Any

from gnnx.core.errors import InputError
from gnnx.core.files import MAX_RECORD_BYTES, plain_file

FORMAT_VERSION = 1
WEIGHTS = "model.safetensors"
CARD = "model.json"


def read_card(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(plain_file(path, MAX_RECORD_BYTES).read_bytes()))
    except InputError:
        raise
    except (OSError, ValueError, TypeError, RecursionError) as error:
        raise not_a_model(path.parent, error) from None


def card_of(folder: Path, network: str) -> dict[str, Any]:
    """The card of a model of that network (`cpan`, `agnn` or `solver`), in this format."""
    card = read_card(folder / CARD)
    try:
        if (version := card["format_version"]) != FORMAT_VERSION:
            raise InputError(
                f"{folder} has model format {version}; this gnnx reads format {FORMAT_VERSION}."
            )
        if (found := card["network"]) != network:
            raise InputError(f"{folder} holds a {found} model, where {network} was expected.")
    except KeyError as error:
        raise not_a_model(folder, error) from None
    return card


def not_a_model(folder: Path, error: Exception) -> InputError:
    return InputError(f"{folder} is not a gnnx model. {type(error).__name__}: {error}")
