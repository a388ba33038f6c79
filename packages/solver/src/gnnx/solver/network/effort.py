"""How much work the network does, and how much time is kept for it."""

STEPS = 32
FEWEST_SAMPLES, MOST_SAMPLES = 3, 8
SAMPLING_SECONDS = 0.4
"""A member takes more than the fewest samples while they cost less than this."""

# Seconds for one step, on a current server core. The last two are for each sample.
PER_STEP, PER_ARGUMENT, PER_ATTACK = 1e-4, 1.5e-6, 3.5e-8
MARGIN, MEMBERS, LOADING_SECONDS, MOST_SHARE = 2.0, 3, 0.05, 0.25


def samples_for(arguments: int, attacks: int, seconds: float) -> int:
    """With a second or more to spare it depends on the framework alone, so that answers repeat."""
    spent = min(SAMPLING_SECONDS, seconds / MARGIN)
    affordable = int(spent / (STEPS * _step_seconds(arguments, attacks)))
    return min(max(affordable, FEWEST_SAMPLES), MOST_SAMPLES)


def reserve(arguments: int, attacks: int, seconds: float) -> float:
    """The seconds, out of so many, that search leaves to the network. Zero if too few to help."""
    most = MOST_SHARE * seconds
    samples = samples_for(arguments, attacks, most)
    member = STEPS * (PER_STEP + samples * _step_seconds(arguments, attacks))
    return min(LOADING_SECONDS + MARGIN * MEMBERS * member, most) if most > member / 2 else 0.0


def _step_seconds(arguments: int, attacks: int) -> float:
    return PER_ARGUMENT * arguments + PER_ATTACK * attacks
