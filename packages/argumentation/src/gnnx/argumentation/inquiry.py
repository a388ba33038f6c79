"""The search of one part of a framework, written into the findings about the whole."""

from collections.abc import Callable, Collection, Mapping
from typing import TYPE_CHECKING

import numpy as np

from gnnx.argumentation import search
from gnnx.argumentation.findings import Findings
from gnnx.argumentation.labellings import Labellings
from gnnx.argumentation.parts import Part
from gnnx.argumentation.turns import Job

if TYPE_CHECKING:
    from gnnx.argumentation.semantics import Task


def inquire(
    part: Part,
    findings: Mapping["Task", Findings],
    asked: Collection[int] | None,
    is_open: Callable[["Task"], bool],
    deadline: float,
) -> Job:
    """Take the tasks in order on one solver, and pause after every verdict."""
    variables: Collection[int] = range(1, part.framework.size + 1)
    if asked is not None:
        variables = (np.flatnonzero(np.isin(part.positions, list(asked))) + 1).tolist()
    if not variables and not any(found.lacking for found in findings.values()):
        return
    labellings, stable = Labellings(part.framework, deadline), 0
    for task in filter(is_open, findings):
        found = findings[task]
        if task == "DS-PR":
            verdicts = search.sceptical_preferred(labellings, set(variables))
        elif not task.endswith("ST"):
            verdicts = search.credulous(labellings, set(variables))
        else:
            stable = stable or labellings.stable_switch()
            if not variables:
                verdicts = search.any_labelling(labellings, [stable])
            elif task == "DC-ST":
                verdicts = search.credulous(labellings, set(variables), [stable])
            else:
                verdicts = search.sceptical_stable(labellings, set(variables), stable)
        labellings.forget()
        try:
            for arguments, accepted in verdicts:
                if arguments:
                    found.verdicts[part.positions[[each - 1 for each in arguments]]] = accepted
                yield
                if found.refuted:
                    break
        finally:
            _record(labellings, part, found)
        # A stable extension of an undecided part has some argument in and some argument out.
        exhausted = len(variables) in (0, labellings.size) and labellings.latest is None
        if exhausted and task.endswith("ST"):
            for other in findings.values():
                other.refuted = other.lacking > 0


def _record(labellings: Labellings, part: Part, found: Findings) -> None:
    if labellings.latest is not None:
        ever_in, ever_out = labellings.marked(labellings.seen)
        # Time may end between finding a labelling and drawing its verdicts.
        found.verdicts[part.positions[ever_out if found.vacuous else ever_in]] = 1 - found.vacuous
        found.unopposed[part.positions] = ever_in & ~ever_out
        found.stalled[part.positions] = labellings.has_stalled
        found.extension[part.positions] = labellings.marked(labellings.latest)[0]
        if found.lacking:
            found.lacking -= labellings.size
