"""The guess for arguments that search has not decided. A learned model would take this place."""

import numpy as np
from numpy.typing import NDArray

from gnnx.argumentation import UNKNOWN, Framework, Task
from gnnx.argumentation.findings import Findings


def predict(framework: Framework, task: Task, findings: Findings) -> NDArray[np.bool_]:
    """`[arguments]`: the grounded guess, improved by partial search. Any proof overrules it.

    It assumes that an extension exists. It accepts an undecided argument that an extension holds
    and none attacks, but only where search got stuck: while counterexamples still come easily,
    most such arguments are about to fall.
    """
    supported = findings.unopposed & findings.stalled
    return np.where(findings.verdicts == UNKNOWN, supported, findings.verdicts == 1)
