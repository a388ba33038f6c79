"""The guess for arguments that search has not decided. A learned model would take this place."""

import numpy as np
from numpy.typing import NDArray

from gnnx.argumentation import UNKNOWN, Framework, Task
from gnnx.argumentation.findings import Findings


def predict(framework: Framework, task: Task, findings: Findings) -> NDArray[np.bool_]:
    """`[arguments]`: accept what the extensions met so far support, and assume that one exists.

    Before any search, the only extension met is the grounded one, and this is the grounded guess.
    The caller lets every proof overrule it.
    """
    return np.where(findings.verdicts == UNKNOWN, findings.unopposed, findings.verdicts == 1)
