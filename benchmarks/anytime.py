"""What the network is worth to `gnnx solve --mode auto`, on frameworks that are hard to solve.

python benchmarks/anytime.py record FOLDER       # seeks the frameworks and records their searches
python benchmarks/anytime.py plot FOLDER FILE.svg
python benchmarks/anytime.py guide FOLDER        # the network as a guide for the search

Search is deterministic and does not depend on its time limit. So one recorded search tells what
`auto` knows at any limit, whichever guess it then uses. All times are CPU times.
"""

import sys
from copy import deepcopy
from itertools import product
from math import inf
from pathlib import Path
from time import process_time
from unittest.mock import patch

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure
from measuring import table
from solver_network import neural
from solving import random

from gnnx.argumentation import (
    UNDECIDED,
    UNKNOWN,
    Framework,
    grounded_labelling,
    inquiry,
    search,
)
from gnnx.argumentation.findings import Findings
from gnnx.argumentation.labellings import Labellings
from gnnx.argumentation.parts import parts_of
from gnnx.argumentation.semantics import investigate
from gnnx.experiments.plot_style import COLOURS, STYLE
from gnnx.solver.network import ensemble
from gnnx.solver.network.effort import reserve
from gnnx.solver.network.weights import OUTPUTS, shipped
from gnnx.solver.prediction import by_network, by_rule

EASY, SHORTEST, LONGEST = 0.2, 5, 60
LIMITS = np.geomspace(0.1, LONGEST, 15)
FIELDS = ("verdicts", "unopposed", "stalled", "extension", "lacking", "refuted")
ON_CPU_TIME = patch("gnnx.argumentation.clock.monotonic", process_time)


def small_world(size, seed):
    rng, node = np.random.default_rng(seed), np.repeat(np.arange(size), 7)
    other = (node + np.tile(np.arange(7), size) + 1) % size
    other = np.where(rng.random(len(node)) < 0.5, rng.integers(size, size=len(node)), other)
    pairs = rng.permuted(np.column_stack([node, other]), axis=1)
    return Framework.of(size, np.concatenate([pairs, pairs[rng.random(len(pairs)) < 0.1, ::-1]]))


# Each family, its first size, and the factor by which that grows until search takes long enough.
FAMILIES = {
    "dense": (lambda size, seed: random(size, size**2 // 12, 0, seed), 200, 1.12),
    "sparse": (lambda size, seed: random(size, 5 * size, 0.05, seed), 400, 1.15),
    "small-world": (small_world, 200, 1.15),
    "large": (lambda size, seed: random(size, 7 * size // 4, 0.6, seed), 2000, 1.6),
}


def largest_component(framework):
    *_, last = parts_of(framework, grounded_labelling(framework) == UNDECIDED, inf, single=True)
    return last.framework


def undecided(framework):
    return np.full(framework.size, UNDECIDED, np.int8)


def traced(framework, task):
    """Times, and the findings if search had been cut then. None if it does not end in time."""
    trace, live, inquire = (
        [(0.0, Findings.before_search(task, undecided(framework)))],
        [],
        inquiry.inquire,
    )

    def watched(part, findings, *rest):
        for _ in inquire(part, findings, *rest):
            if (now := process_time() - started) > 1.03 * trace[-1][0]:
                trace.append((now, deepcopy(findings[task])))
                inquiry._record(live[0], part, trace[-1][1])
            yield

    def kept(*arguments):
        live.append(Labellings(*arguments))
        return live[0]

    with patch.multiple(inquiry, inquire=watched, Labellings=kept), ON_CPU_TIME:
        started = process_time()
        found = investigate(framework, undecided(framework), [task], started + LONGEST)[task]
    return None if UNKNOWN in found.proven() else [*trace, (process_time() - started, found)]


def record(folder):
    """For each family and task, the first hard framework, and the easier ones met on the way."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    for number, (family, task) in enumerate(product(FAMILIES, OUTPUTS)):
        if family == "small-world" and task.endswith("ST"):
            continue  # Its times jump from under the range to over it, which makes seeking dear.
        draw, size, growth = FAMILIES[family]
        while not any(Path(folder).glob(f"hard-{family}-{task}-*")):
            framework = largest_component(draw(size, [number, size]))
            trace = traced(framework, task)
            seconds = trace[-1][0] if trace else inf
            print(family, task, size, f"{seconds:.1f} s", file=sys.stderr)
            if EASY < seconds <= LONGEST:
                arrays = {key: [getattr(found, key) for _, found in trace] for key in FIELDS}
                name = f"{'hard' if seconds >= SHORTEST else 'easy'}-{family}-{task}-{size}"
                times = [time for time, _ in trace]
                np.savez_compressed(
                    Path(folder, name), attacks=framework.attacks, task=task, times=times, **arrays
                )
            size = round(size * growth ** (2 if seconds < EASY else 1 if trace else -0.5))


def recorded(folder, kind):
    """Each framework, its task, its times and its findings at those times."""
    for path in sorted(Path(folder).glob(f"{kind}-*.npz")):
        file = dict(np.load(path))
        task, rows = str(file["task"]), zip(*(file[key] for key in FIELDS), strict=True)
        vacuous = int(task.startswith("DS"))
        trace = [Findings(**dict(zip(FIELDS, row, strict=True)), vacuous=vacuous) for row in rows]
        yield Framework(len(trace[0].verdicts), file["attacks"]), task, file["times"], trace


def curves(framework, task, times, trace, limits):
    """The share of right answers at each limit: `auto`, the rule, the grounded guess, proofs."""
    truth, wanted = trace[-1].proven(), np.ones(framework.size, dtype=bool)
    started = process_time()
    votes = ensemble.probabilities(shipped(), framework, np.zeros(framework.size, int), inf)
    needed = max(process_time() - started, 1)  # With less, it may take fewer samples.

    def known_at(time):
        return trace[times.searchsorted(time, "right") - 1]

    def right(found, guess):
        return np.mean(np.where(found.proven() == UNKNOWN, guess, found.proven()) == truth)

    def auto(limit):
        kept = reserve(framework.size, len(framework.attacks), limit)
        found, chance = known_at(limit - kept), np.nan
        question = shipped(), framework, undecided(framework), task, found, wanted
        if UNKNOWN in found.proven() and kept >= needed:
            with patch.object(ensemble, "probabilities", lambda *_: votes):
                chance = by_network(*question, inf)
        elif UNKNOWN in found.proven() and kept:
            with ON_CPU_TIME:
                chance = by_network(*question, process_time() + kept)
        return right(found, np.where(np.isnan(chance), by_rule(found), chance > 0.5))

    return [
        (auto(limit), right(found, by_rule(found)), right(found, 0), right(found, UNKNOWN))
        for limit, found in zip(limits, map(known_at, limits), strict=True)
    ]


def plot(folder, file):
    searches = list(recorded(folder, "hard"))
    tasks = np.array([task for _, task, *_ in searches])
    shares = np.array([curves(*each, [1, 5, *LIMITS]) for each in searches])
    names = "auto", "with the rule", "with the grounded guess", "proven"
    styles = zip(names, (*COLOURS[:3], "0.5"), ("-", "-.", "--", ":"), strict=True)
    with rc_context(STYLE | {"svg.fonttype": "none", "svg.hashsalt": ""}):
        figure = Figure(figsize=(9, 3))
        panels = figure.subplots(1, len(OUTPUTS), sharey=True)
        for curve, (name, colour, line) in enumerate(styles):
            for axes, task in zip(panels, OUTPUTS, strict=True):
                mean = 100 * shares[tasks == task, 2:, curve].mean(0)
                axes.plot(LIMITS, mean, line, color=colour, label=name)
                axes.set(xscale="log", title=task, xlabel="Time limit (s)")
                axes.xaxis.set_major_formatter("{x:g}")
                axes.grid(True)
        panels[0].set_ylabel("Correct answers (%)")
        figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
        figure.savefig(file, metadata={"Date": None})
    seconds = sorted(times[-1] for _, _, times, _ in searches)
    title = f"{len(seconds)} frameworks of {seconds[0]:.0f} to {seconds[-1]:.0f} s"
    rows = (
        (f"{task}, {limit} s", *(f"{x:.1%}" for x in shares[tasks == task, place].mean(0)))
        for task, (place, limit) in product(OUTPUTS, enumerate((1, 5)))
    )
    table(f"{title}, median {np.median(seconds):.0f} s", ("Task and limit", *names), rows)


def guide(folder):
    """Search the easier frameworks again, for at most four times as long as without a guide."""
    aim, ratios = search._aim, {"Initial phases": [], "Order of queries": []}
    for framework, task, _, _ in recorded(folder, "easy"):
        if framework.size > 2000:
            continue  # The network alone takes longer than the whole search.
        *_, answers = neural(shipped(), framework)
        credulous, chance = (answers[each][1][0] for each in ("DC-PR", task))
        unlikely = (-1 - np.flatnonzero(credulous < 0.5)).tolist()
        # First the arguments that are most likely to be settled by finding an extension.
        rank = [0, *(chance if task.startswith("DS") else -chance).tolist()]

        def phases(labellings, bold, literals, unlikely=unlikely):
            aim(labellings, bold, literals)
            labellings.prefer(unlikely)

        def order(arguments, key=None, rank=rank):
            return sorted(arguments, key=rank.__getitem__)

        plain = timed(framework, task, inf)
        for name, change in zip(ratios, ({"_aim": phases}, {"sorted": order}), strict=True):
            with patch.multiple(search, create=True, **change):
                ratios[name].append(timed(framework, task, 4 * plain) / plain)

    def row(name):
        logs = np.log(ratios[name])
        means = np.random.default_rng(0).choice(logs, (1000, len(logs))).mean(1)
        low, high = np.exp(np.quantile(means, (0.025, 0.975)))
        faster = f"{(logs < 0).sum()} of {len(logs)}"
        return name, f"{np.exp(logs.mean()):.2f}", f"{low:.2f} to {high:.2f}", faster

    header = "Guide", "Time, as a share of the unguided", "95% interval", "Faster on"
    table("Geometric means, without the network's own time", header, map(row, ratios))


def timed(framework, task, limit):
    started = process_time()
    with ON_CPU_TIME:
        investigate(framework, undecided(framework), [task], started + limit)
    return process_time() - started


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["record", folder]:
            record(folder)
        case ["plot", folder, file]:
            plot(folder, file)
        case ["guide", folder]:
            guide(folder)
        case _:
            sys.exit(__doc__)
