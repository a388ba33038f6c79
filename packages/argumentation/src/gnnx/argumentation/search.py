"""Acceptance of all arguments by SAT. Each search yields verdicts as soon as they are proven."""

from collections.abc import Iterable, Iterator, Sequence

from gnnx.argumentation.labellings import Labellings

Verdicts = Iterator[tuple[Iterable[int], bool]]


def credulous(labellings: Labellings, assumed: Sequence[int] = ()) -> Verdicts:
    """Which arguments are in some labelling. Complete and preferred semantics agree on this."""
    return _possible(labellings, set(labellings.arguments), assumed)


def sceptical_stable(labellings: Labellings, stable: int) -> Verdicts:
    """A stable labelling leaves nothing undecided, so an argument is accepted if never out."""
    size = labellings.size
    outs = {argument + size for argument in labellings.arguments}
    for variables, possible in _possible(labellings, outs, [stable]):
        yield [variable - size for variable in variables], not possible


def sceptical_preferred(labellings: Labellings) -> Verdicts:
    """Which arguments are in every preferred extension, without walking through the extensions.

    Two admissible sets that do not attack each other have an admissible union. So a preferred
    extension that lacks an argument attacks every admissible set that holds it, and each such
    set becomes a clause. These clauses hold in all preferred and stable labellings, and may stay.
    """
    size = labellings.size
    candidates = set(labellings.arguments)
    labellings.prefer(range(1, 2 * size + 1))
    labelling = labellings.find()
    assert labelling is not None, "every framework has a preferred extension"
    yield _grow(labellings, labelling, candidates), False
    labellings.prefer(-candidate for candidate in candidates)
    for argument in labellings.arguments:
        while argument in candidates:
            labelling = labellings.find([-argument])
            if labelling is None:
                candidates.remove(argument)
                yield [argument], True
                break
            rejected = _grow(labellings, labelling, candidates)
            labellings.prefer(rejected)
            yield rejected, False
            if argument in candidates:
                witness = _defence(labellings, argument, labelling)
                labellings.require([argument, *(member + size for member in witness)])


def _possible(labellings: Labellings, unseen: set[int], assumed: Sequence[int]) -> Verdicts:
    labellings.prefer(-variable for variable in range(1, 2 * labellings.size + 1))
    labellings.prefer(unseen)
    while unseen and (labelling := labellings.find_any(unseen, assumed)) is not None:
        seen = unseen & labelling
        unseen -= seen
        labellings.prefer(-variable for variable in seen)
        yield seen, True
    yield unseen, False


def _grow(labellings: Labellings, labelling: set[int], candidates: set[int]) -> set[int]:
    """Extend the labelling in place by candidates. Those that cannot join are moved to the result.

    They are missing from every preferred extension above it.
    """
    size = labellings.size
    while missing := [a for a in candidates - labelling if a + size not in labelling]:
        larger = labellings.find_any(missing, labelling)
        if larger is None:
            break
        labelling |= larger
    rejected = candidates - labelling
    candidates -= rejected
    return rejected


def _defence(labellings: Labellings, argument: int, labelling: set[int]) -> set[int]:
    """A small admissible part of the labelling that holds the argument."""
    members, unchecked, answered = {argument}, [argument], set()
    while unchecked:
        for attacker in labellings.attackers[unchecked.pop() - 1]:
            if attacker in answered:
                continue
            answered.add(attacker)
            defenders = labellings.attackers[attacker - 1]
            if members.isdisjoint(defenders):
                defender = next(each for each in defenders if each in labelling)
                members.add(defender)
                unchecked.append(defender)
    return members
