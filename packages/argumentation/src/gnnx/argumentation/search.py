"""Acceptance by SAT. Each search yields verdicts as soon as they are proven.

An empty verdict is a pause, at which other work may have its turn.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from functools import partial

from gnnx.argumentation.defences import defence
from gnnx.argumentation.labellings import Labellings, StalledError

Verdicts = Iterator[tuple[Collection[int], bool]]

# The conflicts allowed in the first round, to all arguments together and to each alone.
TOGETHER, ALONE = 2_000, 16
GROWTH = 4


def credulous(labellings: Labellings, asked: set[int], assumed: Sequence[int] = ()) -> Verdicts:
    """Which arguments are in some labelling. Complete and preferred semantics agree on this."""
    return _in_rounds(labellings, asked, partial(_possible, labellings, assumed, False), False)


def sceptical_stable(labellings: Labellings, asked: set[int], stable: int) -> Verdicts:
    """A stable labelling leaves nothing undecided, so an argument is accepted if never out."""
    return _in_rounds(labellings, asked, partial(_possible, labellings, [stable], True), True)


def sceptical_preferred(labellings: Labellings, asked: set[int]) -> Verdicts:
    """Which arguments are in every preferred extension, without walking through the extensions."""
    return _in_rounds(labellings, asked, partial(_unavoidable, labellings), True)


def any_labelling(labellings: Labellings, assumed: Sequence[int]) -> Verdicts:
    """Only pauses. Afterwards `labellings.latest` holds a labelling, if there is one."""
    allowance = TOGETHER
    while True:
        labellings.allowance = allowance
        with suppress(StalledError):
            labellings.find(assumed)
            return
        yield (), False
        allowance *= 2


def grown(labellings: Labellings, labelling: set[int], candidates: Collection[int]) -> set[int]:
    """A labelling above the given one, above which no further candidate can be in."""
    size = labellings.size
    while missing := [a for a in candidates if a not in labelling and a + size not in labelling]:
        _aim(labellings, len(missing) > 1, [-argument - size for argument in missing])
        larger = labellings.find_any(missing, labelling)
        if larger is None:
            break
        labelling = larger
    return labelling


def require_attack_on(labellings: Labellings, argument: int, labelling: set[int]) -> None:
    """Rule out labellings that lack the argument and could be joined by its defence in this one.

    Two admissible sets that do not attack each other have an admissible union. So a preferred
    extension that lacks an argument attacks every admissible set that holds it. The clause that
    says so is true of all preferred and stable labellings, and may stay.
    """

    def choose(defenders: Sequence[int], members: set[int]) -> int:
        known = labelling if members.isdisjoint(defenders) else members
        return next(filter(known.__contains__, defenders))

    members = {argument, *(reply[2] for reply in defence(argument, labellings.attackers, choose))}
    labellings.require([argument, *(member + labellings.size for member in members)])


def _in_rounds(
    labellings: Labellings,
    unsettled: set[int],
    attempt: Callable[[set[int], bool], Verdicts],
    sceptical: bool,
) -> Verdicts:
    """Ask about all arguments at once and, when that stalls, about each alone. Then try harder.

    One question about all is far quicker, but is as hard as the hardest argument.
    """
    shift = labellings.size if sceptical else 0

    def within(allowance: int, asked: set[int], bold: bool) -> Verdicts:
        labellings.allowance, known = allowance, len(labellings.seen)
        with suppress(StalledError):
            for arguments, accepted in attempt(asked, bold):
                if arguments:
                    labellings.allowance = allowance
                    unsettled.difference_update(arguments)
                    yield arguments, accepted
        # A labelling found for one argument settles others on the way.
        news = unsettled if len(labellings.seen) > known else ()
        shown = [argument for argument in news if argument + shift in labellings.seen]
        unsettled.difference_update(shown)
        yield shown, not sceptical

    together, alone = TOGETHER, ALONE
    while unsettled:
        yield from within(together, set(unsettled), bold=True)
        for argument in sorted(unsettled, key=lambda each: len(labellings.attackers[each])):
            if argument in unsettled:
                yield from within(alone, {argument}, bold=False)
        # From here on both ways of asking get the same share.
        left = max(len(unsettled), 1)
        alone = GROWTH * max(alone, together // left)
        together = alone * left


def _possible(
    labellings: Labellings, assumed: Sequence[int], sceptical: bool, asked: set[int], bold: bool
) -> Verdicts:
    """Seek labellings with an argument in or, for a sceptical question, with it out."""
    shift = labellings.size if sceptical else 0
    opposite = labellings.size - shift
    while asked:
        _aim(labellings, bold, [-argument - opposite for argument in asked])
        labelling = labellings.find_any([argument + shift for argument in asked], assumed)
        if labelling is None:
            yield asked, sceptical
            return
        seen = {argument for argument in asked if argument + shift in labelling}
        asked -= seen
        yield seen, not sceptical


def _unavoidable(labellings: Labellings, candidates: set[int], bold: bool) -> Verdicts:
    """A candidate that cannot join a labelling is missing from the preferred extension above."""
    for argument in sorted(candidates):
        while argument in candidates:
            _aim(labellings, bold, [-candidate for candidate in candidates])
            labelling = labellings.find([-argument])
            if labelling is None:
                candidates.remove(argument)
                yield [argument], True
                break
            labelling = grown(labellings, labelling, candidates)
            rejected = candidates - labelling
            candidates -= rejected
            yield rejected, False
            if argument in candidates:
                require_attack_on(labellings, argument, labelling)


def _aim(labellings: Labellings, bold: bool, literals: list[int]) -> None:
    """Set the solver's first guesses.

    A bold search decides all that it can, and so answers many questions at once. The other kind
    leaves undecided whatever its question does not touch, however hard that may be.
    """
    count = 2 * labellings.size
    labellings.prefer(range(1, count + 1) if bold else range(-count, 0))
    labellings.prefer(literals)
