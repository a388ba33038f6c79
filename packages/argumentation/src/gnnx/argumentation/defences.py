"""Why an argument can stand: an answer to each attack on it, and on those who answer."""

from collections.abc import Callable, Sequence


def defence(
    argument: int,
    attackers: Sequence[Sequence[int]],
    choose: Callable[[Sequence[int], set[int]], int],
) -> list[tuple[int, int, int]]:
    """(target, attacker, defender) for each attacker that is met, nearest first.

    choose: Picks one of an attacker's attackers, given the defenders so far. If it picks from one
        extension that holds the argument, the argument and its defenders form an admissible set.
    """
    members, queue, answered, replies = {argument}, [argument], set(), []
    for target in queue:  # The list grows as it is read.
        for attacker in attackers[target]:
            if attacker not in answered:
                answered.add(attacker)
                defender = choose(attackers[attacker], members)
                replies.append((target, attacker, defender))
                if defender not in members:
                    members.add(defender)
                    queue.append(defender)
    return replies
