"""Hashes of rows and of neighbourhoods, from which both networks refine their colours."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gnnx.core.arrays import Ints
from gnnx.core.kernels.simd import kernel


@kernel
def _mix(value: Any, seed: Any) -> Any:
    """The finaliser of SplitMix64."""
    x = np.uint64(value) + (np.uint64(seed) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return x ^ (x >> np.uint64(31))


@kernel
def hash_rows(keys: Ints) -> NDArray[np.uint64]:
    hashes = np.zeros((len(keys), 2), np.uint64)
    for row in range(len(keys)):
        for half in range(2):
            for column in range(keys.shape[1]):
                hashes[row, half] = _mix(hashes[row, half] ^ np.uint64(keys[row, column]), half)
    return hashes


@kernel
def hash_neighbourhoods(colours: Ints, offsets: Ints, members: Ints) -> NDArray[np.uint64]:
    """128 bits for each centre and multiset: a billion nodes collide with a chance of 10⁻²⁰."""
    hashes = np.empty((len(colours), 2), np.uint64)
    for node in range(len(colours)):
        for half in range(2):
            running = _mix(colours[node], 2 + half)
            for e in range(offsets[node], offsets[node + 1]):
                running += _mix(colours[members[e]], half)
            hashes[node, half] = running
    return hashes


@kernel
def number_hashes(hashes: NDArray[np.uint64]) -> tuple[Ints, Ints]:
    """Number the distinct hashes as they appear. Also return the first node with each."""
    slots = 2
    while slots < 2 * len(hashes):
        slots *= 2
    table, found = np.zeros(slots, np.int32), 0
    colours, examples = np.empty(len(hashes), np.int32), np.empty(len(hashes), np.int32)
    for node in range(len(hashes)):
        slot = np.int64(hashes[node, 0] & np.uint64(slots - 1))
        while table[slot]:
            other = examples[table[slot] - 1]
            if hashes[other, 0] == hashes[node, 0] and hashes[other, 1] == hashes[node, 1]:
                break
            slot = (slot + 1) & (slots - 1)
        if not table[slot]:
            examples[found] = node
            found += 1
            table[slot] = found
        colours[node] = table[slot] - 1
    return colours, examples[:found].copy()
