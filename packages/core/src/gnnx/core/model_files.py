"""A saved model: a folder with its weights as safetensors and its card as JSON."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor

from gnnx.core.errors import InputError
from gnnx.core.files import MAX_RECORD_BYTES, atomically, plain_file
from gnnx.core.supplied import text_hashes

FORMAT_VERSION = 1
WEIGHTS = "model.safetensors"
CARD = "model.json"
PLUGIN_HASHES = "plugin_hashes"


def write_model(
    folder: Path, network: str, card: Mapping[str, Any], weights: Mapping[str, Tensor]
) -> None:
    """Write the card last, so that a folder with a card holds a whole model."""
    with atomically(folder / WEIGHTS) as path:
        path.write_bytes(save({name: w.cpu().contiguous().clone() for name, w in weights.items()}))
    with atomically(folder / CARD) as path:
        whole = {"format_version": FORMAT_VERSION, "network": network, **card}
        if hashes := text_hashes(card["run"]):
            whole[PLUGIN_HASHES] = hashes
        path.write_text(json.dumps(whole, indent=2) + "\n", encoding="utf-8")


def read_card(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(plain_file(path, MAX_RECORD_BYTES).read_bytes()))
    except InputError:
        raise
    except (OSError, ValueError, TypeError, RecursionError) as error:
        raise _not_a_model(path.parent, error) from None


def read_model(folder: Path, network: str) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """Return the card and the weights of a model of that network (`cpan` or `agnn`)."""
    try:
        card = read_card(folder / CARD)
        if (version := card["format_version"]) != FORMAT_VERSION:
            raise InputError(
                f"{folder} has model format {version}; this gnnx reads format {FORMAT_VERSION}."
            )
        if (found := card["network"]) != network:
            raise InputError(f"{folder} holds a {found} model, where {network} was expected.")
        for kind, digest in text_hashes(card["run"]).items():
            if card.get(PLUGIN_HASHES, {}).get(kind, digest) != digest:
                raise InputError(
                    f"{folder} was trained with {card['run'][kind]}, and the supplied file has "
                    f"another text. If it computes the same, delete {PLUGIN_HASHES} from {CARD}."
                )
        return card, load_file(plain_file(folder / WEIGHTS))
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError, AttributeError, SafetensorError) as error:
        raise _not_a_model(folder, error) from None


def _not_a_model(folder: Path, error: Exception) -> InputError:
    return InputError(f"{folder} is not a gnnx model. {type(error).__name__}: {error}")
