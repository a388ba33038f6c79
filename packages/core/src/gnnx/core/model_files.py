"""A saved model: a folder with its weights as safetensors and its card as JSON."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor

from gnnx.core.cards import CARD, FORMAT_VERSION, WEIGHTS, card_of, not_a_model
from gnnx.core.errors import InputError
from gnnx.core.files import atomically, plain_file
from gnnx.core.supplied import text_hashes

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


def read_model(folder: Path, network: str) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """Return the card and the weights of a model of that network."""
    try:
        card = card_of(folder, network)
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
        raise not_a_model(folder, error) from None
