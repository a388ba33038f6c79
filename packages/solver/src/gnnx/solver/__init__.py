"""The anytime argumentation solver: proofs within a time limit, and marked guesses past it."""

from gnnx.solver.results import (
    Acceptance,
    Answer,
    Count,
    Decision,
    Explanation,
    Extension,
    Extensions,
    Reply,
    Result,
)
from gnnx.solver.solving import MODES, TASKS, solve

__all__ = [
    "MODES",
    "TASKS",
    "Acceptance",
    "Answer",
    "Count",
    "Decision",
    "Explanation",
    "Extension",
    "Extensions",
    "Reply",
    "Result",
    "solve",
]
