"""The output of `gnnx solve` for a person. Rich would take minutes over a million rows."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
import typer

from gnnx.cli.figures import counted
from gnnx.cli.solve_iccma import estimate, percent, spelt
from gnnx.solver import Acceptance, Answer, Decision, Explanation, Extension, Result

SEMANTICS = {"GR": "grounded", "CO": "complete", "PR": "preferred", "ST": "stable"}
WORDS = {True: "accepted", False: "rejected", None: "unknown"}
COLOURS = {True: "green", False: "red", None: "yellow"}
WIDEST_COLUMN = 40
MOST_LISTED = 50
NO_EXTENSION = "There is no stable extension, so DS-ST accepts every argument and DC-ST none."


def table(result: Acceptance, task: str, coloured: bool) -> Iterator[str]:
    pairs, which = result.kinds()
    kinds = [answer for answer, _ in pairs]
    chances = ["" if answer.proven or p is None else percent(p) for answer, p in pairs]
    cells = [
        f"{WORDS[each.accepted]:8}  {_basis(each):9}  {chance:>11}".rstrip()
        for each, chance in zip(kinds, chances, strict=True)
    ]
    if coloured:
        cells = [
            typer.style(cell, fg=COLOURS[each.accepted], dim=not each.proven)
            for cell, each in zip(cells, kinds, strict=True)
        ]
    heading, *names = _padded(["Argument", *spelt(result.names)])
    yield f"{heading}  Answer    Basis{'      P(accepted)' * any(chances)}\n"
    yield "".join([f"{name}  {cells[kind]}\n" for name, kind in zip(names, which, strict=True)])
    words, bases = Counter[str](), Counter[str]()
    for kind, count in Counter(which).items():
        words[WORDS[kinds[kind].accepted]] += count
        bases[_basis(kinds[kind])] += count
    totals = ", ".join(f"{words[word]:,} {word}" for word in WORDS.values() if words[word])
    basis = ", ".join(f"{bases[word]:,} {word}" for word in ("proven", "predicted") if bases[word])
    yield f"\n{task}: is it in {_extensions(task)}?\n"
    yield "; ".join(filter(None, [counted(len(result), "argument"), totals, basis])) + ".\n"
    if result.probabilities is not None and (missed := np.isnan(result.probabilities).sum()):
        yield f"The network did not get to {missed:,} of them, so a simple rule predicts those.\n"
    if result.no_extension:
        yield f"{NO_EXTENSION}\n"


def explanation(decision: Decision, task: str) -> Iterator[str]:
    (name,), why = spelt([decision.argument]), decision.explanation
    if not decision.proven:
        guess = "" if decision.accepted is None else "predicted to be "
        yield f"{task}: {name} is {guess}{WORDS[decision.accepted]}.{estimate(decision)}"
        yield "There is no proof to explain. Try --mode auto with a longer --timeout."
        return
    where = _extensions(task)
    if not decision.accepted:
        where = where.replace("some", "any")
    verb = "is" if decision.accepted else "is not"
    yield f"{task}: {name} is {WORDS[decision.accepted]} (proven). It {verb} in {where}."
    if why is None:
        yield "The reason needs more search. Try --mode auto with a longer --timeout."
    elif why.no_extension:
        yield NO_EXTENSION
    elif why.extension is None:
        yield from _defence(name, why)
    else:
        yield f"This {SEMANTICS[task[3:]]} extension leaves it out: {_listed(why.extension)}"
        inside = set(why.extension)
        if winners := [each for each in why.unanswered if each in inside]:
            yield f"These members attack {name}: {_listed(winners)}"
        else:
            yield f"It does not defend {name} against {_listed(why.unanswered)}."


def caption(result: Result, task: str) -> tuple[str, tuple[str, ...] | None]:
    """A picture's title, and the set that it shows if the result rests on one."""
    semantics = SEMANTICS[task[3:]]
    match result:
        case Decision(explanation=Explanation(defenders=tuple(members))):
            return f"{task}: the set that defends the ringed argument", members
        case (
            Decision(explanation=Explanation(extension=tuple(members)))
            | Decision(witness=tuple(members))
        ):
            side = "with" if result.accepted else "without"
            return f"{task}: a {semantics} extension {side} the ringed argument", members
        case Extension(members=None):
            cause = f"there is no {semantics} extension" if result.proven else "time ran out"
            return f"{task}: {cause}", None
        case Extension():
            return f"{task}: a {semantics} extension", result.members
    return f"{task}: is it in {_extensions(task)}?", None


def _defence(name: str, why: Explanation) -> Iterator[str]:
    yield f"This set defends it: {_listed(why.defenders or ())}"
    if not why.replies:
        yield f"  Nothing attacks {name}."
    for target, attacker, defender in map(spelt, why.replies[:MOST_LISTED]):
        yield f"  {attacker} attacks {target}, but {defender} attacks {attacker}."
    if len(why.replies) > MOST_LISTED:
        yield f"  ... and {len(why.replies) - MOST_LISTED:,} more, which --json lists."


def _extensions(task: str) -> str:
    quantifier = "the" if task.endswith("GR") else "some" if task.startswith("DC") else "every"
    return f"{quantifier} {SEMANTICS[task[3:]]} extension"


def _basis(answer: Answer) -> str:
    return "proven" if answer.proven else "" if answer.accepted is None else "predicted"


def _listed(names: Sequence[str]) -> str:
    more = f", ... and {len(names) - MOST_LISTED:,} more" if len(names) > MOST_LISTED else ""
    return f"{{{', '.join(spelt(names[:MOST_LISTED]))}{more}}}"


def _padded(names: list[str]) -> list[str]:
    if all(map(str.isascii, names)):
        width = min(max(map(len, names)), WIDEST_COLUMN)
        return [name.ljust(width) for name in names]
    from rich.cells import cell_len

    widths = list(map(cell_len, names))
    width = min(max(widths), WIDEST_COLUMN)
    return [name + " " * (width - taken) for name, taken in zip(names, widths, strict=True)]
