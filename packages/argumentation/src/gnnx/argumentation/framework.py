"""An abstract argumentation framework (Dung, 1995)."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike, NDArray

MAX_ARGUMENTS = 20_000_000


class FrameworkError(ValueError):
    """A framework, or a file that should hold one, that the user can correct."""


@dataclass(frozen=True, eq=False)
class Framework:
    """Arguments numbered from zero, and the attacks between them.

    attacks: `[attacks, 2]`, int32 (attacker, target), without repeats. `Framework.of` sees to that.
    given_names: Without them the arguments are called 1 to `size`, as in a `p af` file.
    """

    size: int
    attacks: NDArray[np.int32]
    given_names: tuple[str, ...] | None = None

    @classmethod
    def of(cls, arguments: int | Sequence[str], attacks: ArrayLike = ()) -> "Framework":
        """Build one from a count or from names, and from pairs of positions in any order."""
        names = tuple(arguments) if isinstance(arguments, Sequence) else None
        size = len(arguments) if isinstance(arguments, Sequence) else int(arguments)
        if not 0 <= size <= MAX_ARGUMENTS:
            raise FrameworkError(f"expected 0 to {MAX_ARGUMENTS:,} arguments, got {size:,}")
        pairs = np.asarray(attacks, dtype=np.int64)
        if pairs.size and (pairs.shape[1:] != (2,) or pairs.min() < 0 or pairs.max() >= size):
            raise FrameworkError(f"expected attacks as pairs of positions below {size}")
        pairs = pairs.reshape(-1, 2)
        codes = np.sort(pairs[:, 0] << 32 | pairs[:, 1])
        codes = codes[np.diff(codes, prepend=-1) > 0]
        return cls(size, np.stack(np.divmod(codes, 1 << 32), axis=1, dtype=np.int32), names)

    @cached_property
    def names(self) -> tuple[str, ...]:
        return self.given_names or tuple(map(str, range(1, self.size + 1)))

    def restricted_to(self, kept: NDArray[np.bool_]) -> "Framework":
        """The kept arguments in their order, without names, and the attacks among them."""
        position = np.cumsum(kept, dtype=np.int32) - 1
        inside = kept[self.attacks[:, 0]] & kept[self.attacks[:, 1]]
        return Framework(int(kept.sum()), position[self.attacks[inside]])

    def reordered(self, order: NDArray[np.intp]) -> "Framework":
        """The listed arguments in that order, without names. Attacks are sorted by attacker."""
        place = np.full(self.size, -1, dtype=np.int32)
        place[order] = np.arange(len(order))
        attacks = place[self.attacks]
        return Framework.of(len(order), attacks[np.minimum(*attacks.T) >= 0])

    def attackers(self) -> list[list[int]]:
        return self._neighbours(self.attacks[:, 1], self.attacks[:, 0])

    def targets(self) -> list[list[int]]:
        return self._neighbours(self.attacks[:, 0], self.attacks[:, 1])

    def _neighbours(self, owners: NDArray[np.int32], others: NDArray[np.int32]) -> list[list[int]]:
        flat, starts = grouped(self.size, owners, others)
        return [flat[start:end] for start, end in pairwise(starts)]


def grouped(
    size: int, owners: NDArray[np.int32], others: NDArray[np.int32]
) -> tuple[list[int], list[int]]:
    """`others` in the order of their owners, and where each owner's share starts."""
    ends = np.bincount(owners, minlength=size).cumsum()
    return others[np.argsort(owners, kind="stable")].tolist(), [0, *ends.tolist()]
