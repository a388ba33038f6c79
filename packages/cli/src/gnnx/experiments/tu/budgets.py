"""How much the suite trains, by the size of a set."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from gnnx.core.data import Graphs

FEW_GRAPHS = 250
"""Below this many, one cross-validation is too noisy, and more of them cost little."""
MANY_NODES = 500_000


class Length(NamedTuple):
    """The folds, of ten, that every row is trained on, and the epochs of each stage."""

    max_folds: int
    repeats: int
    tuning: int
    paper: int
    nested: int

    def replaced(self, settings: Mapping[str, Any]) -> "Length":
        """With a user's validated `max_folds`, `repeats` and `epochs`."""
        given = {key: settings[key] for key in ("max_folds", "repeats") if key in settings}
        if epochs := settings.get("epochs"):
            given |= {"tuning": min(self.tuning, epochs), "paper": epochs, "nested": epochs}
        return self._replace(**given)


class Budget(NamedTuple):
    """sample: A large set is cut down to about this many nodes.

    nests_all: Whether `nested` covers the second attention and the degree runs too.
    """

    tiny: Length
    small: Length
    large: Length
    sample: int | None = None
    nests_all: bool = False

    def length(self, graphs: Graphs) -> Length:
        if graphs.node_offsets[-1] > MANY_NODES:
            return self.large
        return self.tiny if len(graphs) < FEW_GRAPHS else self.small


_FULL = Length(10, 10, 300, 300, 300)
BUDGETS = {
    "quick": Budget(
        Length(10, 1, 20, 50, 50), Length(3, 1, 5, 20, 20), Length(3, 1, 3, 12, 12), sample=120_000
    ),
    "standard": Budget(
        Length(10, 10, 100, 300, 100), Length(10, 1, 100, 300, 100), Length(3, 1, 5, 100, 30)
    ),
    "paper": Budget(_FULL, _FULL, _FULL, nests_all=True),
}
