"""Probabilities from a network with any aggregator."""

from collections.abc import Iterator

import numpy as np
import torch
from numpy.typing import NDArray

from gnnx.core.agnn.blocks import runs_of
from gnnx.core.arrays import Floats
from gnnx.core.data import Frameworks, Task
from gnnx.core.solvernet.fused import stepper
from gnnx.core.solvernet.model import Logits, Network, given_of
from gnnx.core.solvernet.remainders import graph_of, undecided_part
from gnnx.core.solvernet.run import OUTPUTS, SolverRun

ROWS = 2000
"""Frameworks are run together in pieces of about this many rows."""


def infer(network: Network, run: SolverRun, frameworks: Frameworks) -> Floats:
    """`[arguments]`, the probability that the run's task accepts each. Needs labels for DS-GR."""
    rest, kept = undecided_part(frameworks)
    pieces = list(_logits(network, run, rest))
    nothing = Logits(torch.zeros(0, len(OUTPUTS)), torch.zeros(0))
    logits = Logits(*map(torch.cat, zip(nothing, *pieces, strict=True)))
    return probabilities(frameworks, kept, logits, run.task)


def probabilities(
    frameworks: Frameworks, kept: NDArray[np.bool_], logits: Logits, task: Task
) -> Floats:
    """For all arguments, from the logits for the kept ones and for the frameworks that have any."""
    accepted, exists = (each.detach().sigmoid().cpu().numpy() for each in logits)
    chance: Floats = (frameworks.accepted["DS-GR"] == 1).astype(np.float32)
    chance[kept] = accepted[:, OUTPUTS.index(task)]
    if task.endswith("ST"):
        owner = np.repeat(np.arange(len(frameworks)), np.diff(frameworks.argument_offsets))
        stable = np.ones(len(frameworks), np.float32)
        stable[np.unique(owner[kept])] = exists
        chance = stable[owner] * chance + (1 - stable[owner]) * (task == "DS-ST")
    return chance


def _logits(network: Network, run: SolverRun, rest: Frameworks) -> Iterator[Logits]:
    device = network.message.weight.device
    for first, last in runs_of(rest.argument_offsets * run.samples, ROWS):
        graph = graph_of(rest.select(np.arange(first, last)), run.samples, device)
        with torch.no_grad():
            step = stepper(network, graph, given_of(graph), bf16=False)
            states = graph.facts.new_zeros(len(graph.facts), network.width)
            for _ in range(run.steps):
                states = step(states)
            logits = network.readout(graph, states)
        yield Logits(*(each.cpu() for each in logits))
