"""How much work the network does, and how much time is kept for it."""

STEPS = 40
FEWEST_SAMPLES, MOST_SAMPLES = 3, 8
SHIPPED_MEMBERS = 3

# Seconds for one step, of one sample, on a current server core.
PER_STEP, PER_ARGUMENT, PER_ATTACK = 1e-4, 1e-6, 2e-8
SAMPLING_SECONDS = 0.025
"""A member takes more than the fewest samples while they cost less than this."""

MARGIN, LOADING_SECONDS, MOST_SHARE = 2.0, 0.05, 0.25


def samples_for(arguments: int, attacks: int) -> int:
    """It depends on the framework alone, so that answers repeat unless time runs out."""
    affordable = int(SAMPLING_SECONDS / (STEPS * _step_seconds(arguments, attacks)))
    return min(max(affordable, FEWEST_SAMPLES), MOST_SAMPLES)


def reserve(arguments: int, attacks: int, seconds: float) -> float:
    """The seconds, out of so many, that search leaves to the network. Zero if too few to help."""
    step = PER_STEP + samples_for(arguments, attacks) * _step_seconds(arguments, attacks)
    kept = min(LOADING_SECONDS + MARGIN * SHIPPED_MEMBERS * STEPS * step, MOST_SHARE * seconds)
    return kept if kept > STEPS * step / 2 else 0.0


def _step_seconds(arguments: int, attacks: int) -> float:
    return PER_ARGUMENT * arguments + PER_ATTACK * attacks
