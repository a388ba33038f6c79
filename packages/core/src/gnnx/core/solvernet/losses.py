"""What the solver's network is asked for."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from gnnx.core.agnn.edges import ATTACKER, MUTUAL
from gnnx.core.data import UNKNOWN, Frameworks
from gnnx.core.fused import neighbourhoods
from gnnx.core.solvernet.model import Logits
from gnnx.core.solvernet.remainders import KINDS, Graph
from gnnx.core.solvernet.run import OUTPUTS

DC_PR, DC_ST = OUTPUTS.index("DC-PR"), OUTPUTS.index("DC-ST")
WEIGHTS = (2.0, 1.0, 0.5, 0.5)
EXISTS_WEIGHT, PROBE_WEIGHT = 2.0, 0.5
SLACK = 0.02
"""Bounds the cost of a violation, since many frameworks leave no way to avoid one."""


class Targets(NamedTuple):
    """Labels like `Logits`, and their weights in the loss, which are zero where none is known."""

    labels: Logits
    weights: Logits


def targets_of(rest: Frameworks, device: torch.device) -> Targets:
    """rest: Undecided parts, whose stable extensions are never empty. So one exists if and only if
    DC-ST accepts some argument.
    """
    absent = np.full(rest.argument_offsets[-1], UNKNOWN, np.int8)
    labels = np.stack([rest.accepted.get(task, absent) for task in OUTPUTS], axis=1)
    exists = np.maximum.reduceat(labels[:, DC_ST], rest.argument_offsets[:-1])
    weights = (labels != UNKNOWN) * np.array(WEIGHTS)
    vacuous = np.repeat(exists != 1, np.diff(rest.argument_offsets))
    weights[:, [task.endswith("ST") for task in OUTPUTS]] *= ~vacuous[:, None]

    def pair(*arrays: np.ndarray) -> Logits:
        return Logits(*(torch.from_numpy(each).to(device, torch.float32) for each in arrays))

    return Targets(pair(labels == 1, exists == 1), pair(weights, EXISTS_WEIGHT * (exists >= 0)))


def answer_loss(logits: Logits, targets: Targets) -> Tensor:
    accepted, exists = map(_cross_entropy, logits, *targets)
    return accepted + exists


def probe_loss(graph: Graph, probes: Tensor, targets: Targets, labelling: float) -> Tensor:
    """probes: `[rows, OUTPUTS + 1, times]`. The mean over samples and times.

    Each sample guesses the answers by itself. With its last output it also picks a set, which
    should hold credulously accepted arguments only, be free of conflicts, and hold or attack every
    argument that some such set can.
    """
    labels, weights = (each.accepted.repeat(graph.samples, 1)[..., None] for each in targets)
    guesses, picks = probes[:, :-1], probes[:, -1]
    credulous, known = labels[:, DC_PR], weights[:, DC_PR] > 0
    sums = _over_attackers(graph, torch.cat([F.logsigmoid(-picks), credulous], 1))
    picked, unattacked, in_reach = picks.sigmoid(), sums[:, :-1].exp(), sums[:, -1:] + credulous > 0
    violated = picked * (1 - credulous * unattacked) + in_reach * (1 - picked) * unattacked
    loss = PROBE_WEIGHT * _cross_entropy(guesses, labels.expand_as(guesses), weights)
    loss = loss - labelling * (known * (1 + SLACK - violated).log()).sum()
    return loss / (graph.samples * probes.shape[2])


def _over_attackers(graph: Graph, values: Tensor) -> Tensor:
    by_slot = neighbourhoods(graph.slots, values.repeat_interleave(KINDS, 0)).sum()
    return by_slot[ATTACKER::KINDS] + by_slot[MUTUAL::KINDS]


def _cross_entropy(logits: Tensor, labels: Tensor, weights: Tensor) -> Tensor:
    return F.binary_cross_entropy_with_logits(logits, labels, weights, reduction="sum")
