"""What an author wants to know of a plugin that is neither right nor wrong."""

from collections.abc import Callable
from itertools import count
from time import process_time
from typing import Any

import numpy as np

from gnnx.core.agnn.learner import Learner
from gnnx.core.agnn.run import FrameworkRun
from gnnx.core.agnn.saved import build_network
from gnnx.core.checks.examples import WIDTH, toy_frameworks, toy_graphs
from gnnx.core.checks.models import cpan_for
from gnnx.core.checks.report import explained
from gnnx.core.checks.subject import DEGREES, Subject
from gnnx.core.cpan.classifier import colour_for
from gnnx.core.cpan.features import encoding_of
from gnnx.core.cpan.learners import TracedLearner
from gnnx.core.cpan.separation import confused_multiples
from gnnx.core.optimiser import Rates
from gnnx.core.options import validated
from gnnx.core.run import Run
from gnnx.core.tracing.aggregation import aggregate
from gnnx.core.tracing.probes import is_traceable
from gnnx.core.tracing.symbols import Symbol

_ROUNDS = 5
_ENOUGH_SECONDS = 2


def cardinality(subject: Subject) -> dict[str, Any]:
    """Whether it tells each multiset from its multiples, and else the smallest that it confuses."""
    seeds = count()
    try:
        pair = confused_multiples(lambda width, _: subject.build(width=width, seed=next(seeds)))
    except ValueError:
        return {}
    return {"preserves_cardinality": pair is None, "confuses": pair and str(pair)}


def why_not_traced(subject: Subject) -> str | None:
    plugin = subject.build()
    if not subject.properties.pure:
        return "It does not declare pure."
    if is_traceable(plugin, WIDTH, sized=True):
        return None
    try:
        graph, sizes = Symbol(position=1), Symbol(position=2)
        aggregate(plugin, Symbol(requires_grad=True), graph, sizes, traced=True)
    except Exception as error:
        _, *line = explained(error).splitlines()
        return "\n".join(["It uses an operation that has no kernel.", *line[-1:]])
    return "A trace of it did not give the values and gradients that autograd does."


def time_against_sum(subject: Subject) -> dict[str, float]:
    """For each model, the CPU time of a training step over that with the aggregator `sum`."""
    baseline = Subject(validated(Run, {"dataset": "toy", "aggregator": "sum"}))
    ratios = {}
    for model, prepare in ("cpan", _cpan_step), ("agnn", _agnn_step):
        steps, rounds = (prepare(subject), prepare(baseline)), list[list[float]]()
        while len(rounds) < _ROUNDS and np.sum(rounds[1:]) < _ENOUGH_SECONDS:
            rounds.append([_seconds(step) for step in steps])
        own, sums = np.min(rounds, axis=0)
        ratios[model] = round(float(own / max(sums, 1e-6)), 2)
    return ratios


def _cpan_step(subject: Subject) -> Callable[[], object]:
    """The default network, on ten batches of 32 graphs of a molecule's size."""
    graphs = toy_graphs(320, 40)
    colouring = colour_for(subject.properties, graphs, encoding_of(graphs, "labels"), layers=4)
    learner = TracedLearner(cpan_for(subject, graphs, hidden=32, layers=4), graphs, colouring)
    return lambda: learner.train([np.split(np.arange(len(graphs)), 10)], Rates(1e-3, 0, 1))


def _agnn_step(subject: Subject) -> Callable[[], object]:
    """The default width, for 8 steps on 25 frameworks of 20 arguments."""
    run = validated(FrameworkRun, {"dataset": "toy", **subject.settings, "optimiser": "adamw"})
    learner, batch = Learner(build_network(run, DEGREES), run), toy_frameworks(25, 20)
    return lambda: learner.step(batch, 8, 1e-4)


def _seconds(step: Callable[[], object]) -> float:
    started = process_time()
    step()
    return process_time() - started
