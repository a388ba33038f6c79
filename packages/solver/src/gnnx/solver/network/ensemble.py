"""All the networks on the undecided part of a framework, as far as the time allows."""

from collections.abc import Sequence
from contextlib import suppress
from math import inf

import numpy as np

from gnnx.argumentation import Framework
from gnnx.argumentation.clock import deadline_after, time_left
from gnnx.core.arrays import Floats, Ints
from gnnx.solver.network.effort import STEPS, samples_for
from gnnx.solver.network.forward import Logits, read_out, settled
from gnnx.solver.network.layout import Layout, layout_of
from gnnx.solver.network.weights import NOISE, Member

SIDE_BY_SIDE = 50_000
"""Up to this many arguments all samples run at once. Beyond, they take turns, to save memory."""

LEAST_SHARE = 0.8
"""A further member starts only if this share of the first one's time is left."""


def probabilities(
    members: Sequence[Member], rest: Framework, component: Ints, deadline: float
) -> tuple[Floats, Floats]:
    """Shaped as `Logits`, from the mean logits of the members that finish in time.

    Only the first takes fewer steps in order to. Raises `TimeoutError` if none does.
    """
    samples = samples_for(rest.size, len(rest.attacks), time_left(deadline))
    layout = layout_of(rest, component, samples if rest.size <= SIDE_BY_SIDE else 1, deadline)
    started = deadline_after(0)
    votes = [_vote(members[0], 0, layout, samples, deadline)]
    last_start = deadline - LEAST_SHARE * (deadline_after(0) - started)
    with suppress(TimeoutError):
        for number in range(1, len(members)):
            time_left(last_start)
            votes.append(_vote(members[number], number, layout, samples, deadline))
    accepted, exists = (
        (1 + np.tanh(np.mean(each, 0) / 2)) / 2 for each in zip(*votes, strict=True)
    )
    return accepted, exists


def _vote(member: Member, number: int, layout: Layout, samples: int, deadline: float) -> Logits:
    rng, shape = np.random.default_rng(number), (len(layout.facts), layout.together, NOISE)
    shares = (inf if number else 1 / left for left in range(samples // layout.together, 0, -1))
    runs = (
        settled(member, layout, rng.standard_normal(shape, np.float32), STEPS, deadline, share)
        for share in shares
    )
    return read_out(member, layout, runs, deadline)
