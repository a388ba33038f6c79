import json

import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file

MISFITS = {
    "shapes": lambda tensors, rows: ({k: torch.zeros(3) for k in tensors}, rows),
    "types": lambda tensors, rows: ({k: x.bfloat16() for k, x in tensors.items()}, rows),
    "no kept weights": lambda tensors, rows: (without(tensors, "kept"), rows),
    "half an optimiser": lambda tensors, rows: (without(tensors, "step", "random"), rows),
    "no rows": lambda tensors, rows: (tensors, []),
    "rows twice": lambda tensors, rows: (tensors, rows * 2),
    "text for a score": lambda tensors, rows: (tensors, [[*row[:3], *"abcde"] for row in rows]),
}


def without(tensors, *words):
    return {name: x for name, x in tensors.items() if not any(word in name for word in words)}


@pytest.fixture(params=MISFITS)
def misfit(request):
    """Spoil a checkpoint's content, and leave it a valid file with its identity."""

    def spoil(path):
        with safe_open(path, "pt") as file:
            about = file.metadata()
        tensors = {name: x.clone() for name, x in load_file(path).items()}
        tensors, rows = MISFITS[request.param](tensors, json.loads(about["rows"]))
        save_file(tensors, path, about | {"rows": json.dumps(rows)})

    return spoil


@pytest.fixture
def small_passes_shared(monkeypatch):
    monkeypatch.setattr("gnnx.core.threads._LEAST_PARTS", 1)
