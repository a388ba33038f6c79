"""Each property that a plugin declares, against the fast paths that trust it."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from gnnx.core.agnn.blocks import blocks_of
from gnnx.core.checks.behaviour import expect_local
from gnnx.core.checks.examples import toy_graphs
from gnnx.core.checks.models import GRAPHS, cpan_for
from gnnx.core.checks.report import CheckError, on
from gnnx.core.checks.subject import DEGREES, Subject, expect_same, output
from gnnx.core.cpan.classifier import colour_for
from gnnx.core.cpan.features import encoding_of
from gnnx.core.cpan.learners import TracedLearner
from gnnx.core.cpan.stacked import Resident, StackedLearner
from gnnx.core.neighbourhoods import Neighbourhoods
from gnnx.core.optimiser import Rates
from gnnx.core.plugins import Plugin

_STILL = Rates(lr=0, weight_decay=0, clip=1)
_OF_EVERY_MODULE = vars(nn.Module()).keys()


def pure(subject: Subject) -> None:
    """In training too, a result depends on its neighbourhood alone. Compression changes none."""
    for plugin, given in subject.cases():
        with on(given):
            before = _state(plugin)
            first, second = output(plugin.train(), given), output(plugin, given)
            expect_same(("in training", first), ("in the next call", second), tolerance=1e-6)
            for name, value in _state(plugin).items():
                if name not in before or before[name] != value:
                    raise CheckError(f"A call changes self.{name}.")
        with on("This is in training mode."):
            expect_local(plugin, given)

        # As the argumentation network cuts up a large framework.
        edges, rows = given.edges(), []
        edges = replace(edges, kinds=Neighbourhoods(edges, given.states).kinds)
        with on(given), torch.no_grad():
            singly = [(i, i + 1) for i in range(edges.nodes)]
            for block in blocks_of(edges, singly, sized=True, device=given.states.device):
                rows.append(plugin(Neighbourhoods(block.edges, given.states[block.reads])))
            how = "when computed apart. Perhaps hood.neighbours is read in place of hood.centres"
            expect_same(("in the whole graph", first), (how, torch.cat(rows)))

    graphs = toy_graphs(*GRAPHS)
    everything, encoding = np.arange(len(graphs)), encoding_of(graphs, "labels")
    plugins = subject.properties._replace(pure=True, reads_neighbour_size=True)
    colouring = colour_for(plugins, graphs, encoding, layers=2)
    fast = TracedLearner(cpan_for(subject, graphs), graphs, colouring)
    plain = StackedLearner([cpan_for(subject, graphs)], Resident(graphs, encoding, "cpu"), 32)
    with on(f"In CPAN, on {GRAPHS[0]} graphs of up to {GRAPHS[1]} nodes."):
        logits = []
        for learner in plain, fast:
            learner.train([[everything]], _STILL)
            logits.append(torch.from_numpy(learner.logits([everything])[0]))
        expect_same(("node by node", logits[0]), ("compressed", logits[1]), "Graph", 1e-2)


def reads_neighbour_size(subject: Subject) -> None:
    """It never reads hood.neighbour_size."""
    for plugin, given in subject.cases():
        edges = replace(given.edges(), centre=torch.arange(len(given.members)))
        for training in False, True:
            with on(given):
                plugin.train(training)(Neighbourhoods(edges, given.states.clone()))


def stackable(subject: Subject) -> None:
    """Folds with different degrees give the same results stacked as alone."""
    for plugin in subject.build().modules():
        if isinstance(plugin, Plugin) and plugin.stackable and not plugin.pure:
            raise CheckError(f"{type(plugin).__name__} declares stackable without pure.")
    graphs = toy_graphs(*GRAPHS)
    data = Resident(graphs, encoding_of(graphs, "labels"), "cpu")
    parts, degrees = np.split(np.arange(len(graphs)), [4]), (DEGREES, (0, 1, *[0] * 10, 9))

    def logits(folds: list[int]) -> list[Tensor]:
        models = [cpan_for(subject, graphs, degrees[fold], seed=fold) for fold in folds]
        learner = StackedLearner(models, data, 32)
        learner.train([[parts[fold]] for fold in folds], _STILL)
        return list(map(torch.from_numpy, learner.logits([parts[fold] for fold in folds])))

    hint = "What comes from context.degrees must be in a buffer."
    with on(f"In CPAN under torch.vmap, for folds with degrees {degrees[0]} and {degrees[1]}."):
        for fold, stacked in enumerate(logits([0, 1])):
            alone = logits([fold])[0]
            expect_same(
                ("alone", alone), (f"stacked. {hint}", stacked), f"Fold {fold}, graph", 1e-2
            )


def _state(plugin: nn.Module) -> dict[str, Any]:
    """Weights, buffers and Python attributes, in a form that can be compared."""
    state = {name: tensor.tolist() for name, tensor in plugin.state_dict().items()}
    state |= {name: tensor.tolist() for name, tensor in plugin.named_buffers()}
    described = {name: repr(value) for name, value in state.items()}
    for prefix, module in plugin.named_modules():
        shared = vars(type(module)) if isinstance(module, Plugin) else {}
        for name, value in {**shared, **vars(module)}.items():
            if name not in _OF_EVERY_MODULE and not name.startswith("__"):
                described[f"{prefix}.{name}".lstrip(".")] = repr(value)
    return described
