"""Names for the NumPy arrays that gnnx passes around."""

from hashlib import sha256
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Ints = NDArray[np.integer[Any]]


def digest_of(*arrays: NDArray[Any] | None) -> str:
    """Hash the arrays' shapes, types and contents."""
    state = sha256()
    for array in arrays:
        if array is None:
            state.update(b"none")
        else:
            state.update(f"{array.dtype}{array.shape}".encode())
            state.update(np.ascontiguousarray(array).ravel().data)
    return state.hexdigest()


def offsets_of(counts: Ints) -> Ints:
    """Where each of several runs starts, and where the last one ends."""
    return np.concatenate([[0], np.cumsum(counts, dtype=np.int64)])


def spans(offsets: Ints, chosen: Ints) -> Ints:
    """The positions that the chosen runs cover, one run after another."""
    counts = offsets[chosen + 1] - offsets[chosen]
    starts = offsets_of(counts)
    return np.repeat(offsets[chosen] - starts[:-1], counts) + np.arange(starts[-1])
