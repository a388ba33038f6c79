"""What a search has found out about one task, when it ends or is cut short."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gnnx.argumentation.grounded import IN, UNDECIDED

UNKNOWN = UNDECIDED


@dataclass
class Findings:
    """All arrays are `[arguments]`.

    verdicts: 1, 0 or `UNKNOWN`. They are proven provided that an extension exists.
    unopposed: In at least one of the complete extensions that were met, and attacked by none.
    stalled: In a part where the search met a hard question, and was not merely cut short.
    extension: The complete extension met last, which is stable under ST if `exists`.
    lacking: Under ST, the number of arguments whose part has shown no stable extension so far.
    refuted: Whether some part, and so the whole, is proven to have none.
    vacuous: The answer for every argument if there is none.
    """

    verdicts: NDArray[np.int8]
    unopposed: NDArray[np.bool_]
    stalled: NDArray[np.bool_]
    extension: NDArray[np.bool_]
    lacking: int
    vacuous: int
    refuted: bool = False

    @classmethod
    def before_search(cls, task: str, grounded: NDArray[np.int8]) -> "Findings":
        """All complete labellings extend the grounded one, which is itself complete."""
        members = grounded == IN
        alone = task.endswith("GR") or task == "DS-CO"
        return cls(
            verdicts=members.astype(np.int8) if alone else grounded.copy(),
            unopposed=members.copy(),
            stalled=np.zeros_like(members),
            extension=members,
            lacking=int((grounded == UNDECIDED).sum()) if task.endswith("ST") else 0,
            vacuous=int(task.startswith("DS")),
        )

    @property
    def exists(self) -> bool | None:
        """Whether the semantics has an extension. None while that is open."""
        return False if self.refuted else None if self.lacking else True

    def proven(self) -> NDArray[np.int8]:
        """1, 0 or `UNKNOWN`: the answers that hold with no proviso."""
        if self.exists:
            return self.verdicts
        answers = np.full_like(self.verdicts, self.vacuous)
        if self.exists is None:
            answers[self.verdicts != self.vacuous] = UNKNOWN
        return answers
