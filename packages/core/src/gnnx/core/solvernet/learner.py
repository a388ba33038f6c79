"""The solver's network in training: a step on a batch, and a score on a set."""

import numpy as np
import torch

from gnnx.core.agnn.learner import Lesson
from gnnx.core.agnn.optimisers import Optimisers
from gnnx.core.data import UNKNOWN, Frameworks
from gnnx.core.metrics import confusion, mcc
from gnnx.core.solvernet.fused import stepper
from gnnx.core.solvernet.inference import infer, probabilities
from gnnx.core.solvernet.losses import answer_loss, probe_loss, targets_of
from gnnx.core.solvernet.model import Network, given_of
from gnnx.core.solvernet.remainders import graph_of, undecided_part
from gnnx.core.solvernet.run import SolverRun

HEAD_START = 0.4
"""The share of batches that first take some steps without a gradient, and so learn to go on from
late states. The network can then be run for longer than it was trained."""

PROBE_EVERY = 3
USUAL_SIZE = 64
"""Divides the loss, in place of a batch's own size, so that all arguments count alike."""


class SolverLearner:
    def __init__(self, network: Network, run: SolverRun) -> None:
        self.network, self.run = network, run
        self.optimisers = Optimisers(network, network.matrices(), run)

    def step(self, batch: Frameworks, steps: int, lr: float) -> Lesson:
        network, run, device = self.network, self.run, self.network.message.weight.device
        rest, kept = undecided_part(batch)
        labels = batch.accepted[run.task]
        if not len(rest):
            return Lesson(0.0, confusion(batch.accepted["DS-GR"] == 1, labels))
        graph, targets = graph_of(rest, run.samples, device), targets_of(rest, device)
        step = stepper(network, graph, given_of(graph), run.precision == "bf16")
        states, probes = graph.facts.new_zeros(len(graph.facts), network.width), []
        with torch.no_grad():
            for _ in range(int(torch.rand(()) * 2 * steps) * int(torch.rand(()) < HEAD_START)):
                states = step(states)
        for done in range(1, steps + 1):
            states = step(states)
            if done == steps or (done > PROBE_EVERY and (steps - done) % PROBE_EVERY == 0):
                probes.append(network.probe(states))
        logits = network.readout(graph, states)
        loss = answer_loss(logits, targets)
        whole = loss + probe_loss(graph, torch.stack(probes, 2), targets, run.labelling_loss)
        (whole / (USUAL_SIZE * run.batch_size)).backward()
        self.optimisers.step(lr)
        accepted = probabilities(batch, kept, logits, run.task) > 0.5
        return Lesson(loss.item() / len(logits.accepted), confusion(accepted, labels))

    def score(self, frameworks: Frameworks, threads: int) -> tuple[float, float]:
        """The cross-entropy and the pooled MCC of the run's task, always with the same noise."""
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            chance = infer(self.network, self.run, frameworks)
        labels = frameworks.accepted[self.run.task]
        right = np.where(labels == 1, chance, 1 - chance)[labels != UNKNOWN]
        loss = -np.log(right.clip(min=1e-7)).mean()
        return float(loss), float(mcc(confusion(chance > 0.5, labels)))
