"""Abstract argumentation frameworks: file formats and exact semantics."""

from gnnx.argumentation.files import read_framework, write_framework
from gnnx.argumentation.findings import UNKNOWN
from gnnx.argumentation.framework import Framework, FrameworkError
from gnnx.argumentation.grounded import IN, OUT, UNDECIDED, grounded_labelling
from gnnx.argumentation.semantics import TASKS, Task, acceptance

__all__ = [
    "IN",
    "OUT",
    "TASKS",
    "UNDECIDED",
    "UNKNOWN",
    "Framework",
    "FrameworkError",
    "Task",
    "acceptance",
    "grounded_labelling",
    "read_framework",
    "write_framework",
]
