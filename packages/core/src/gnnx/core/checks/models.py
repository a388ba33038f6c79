"""A plugin in both models: trained, saved, loaded and run, as the commands would."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch

from gnnx.core.agnn.edges import edges_of
from gnnx.core.agnn.inference import infer
from gnnx.core.agnn.saved import load_model
from gnnx.core.checks.examples import toy_frameworks, toy_graphs
from gnnx.core.checks.report import CheckError, on
from gnnx.core.checks.subject import DEGREES, Subject, expect_same
from gnnx.core.cpan.classifier import load_classifier
from gnnx.core.cpan.features import encoding_of
from gnnx.core.cpan.network import CPAN
from gnnx.core.data import Dataset, Graphs
from gnnx.core.jobs import plan
from gnnx.core.run import GraphRun

GRAPHS = 12, 8
"""How many graphs, and of how many nodes at most."""

BRIEFLY = {"hidden": 8, "epochs": 1, "device": "cpu", "threads": 1}


def cpan(subject: Subject) -> None:
    """The graph classifier trains with it, and its saved model predicts."""
    graphs = toy_graphs(*GRAPHS)
    settings = {**subject.settings, "layers": 2, "folds": 2, "batch_size": 2}
    with (
        on(f"In CPAN, on {GRAPHS[0]} graphs of up to {GRAPHS[1]} nodes, some isolated."),
        _trained(settings, Dataset("toy", graphs)) as folder,
    ):
        if not np.isfinite(load_classifier(folder).probabilities(graphs)).all():
            raise CheckError("The predictions are not finite.")


def agnn(subject: Subject) -> None:
    """The argumentation network trains with it, and its fast path equals the plain one."""
    frameworks, steps = toy_frameworks(6, 5), 3
    settings = {**subject.settings, "steps": steps, "batch_size": 2, "optimiser": "adamw"}
    with (
        on("In the argumentation network, on 6 frameworks of 5 arguments, some isolated."),
        _trained(settings, Dataset("toy", frameworks)) as folder,
        torch.no_grad(),
    ):
        network = load_model(folder).network
        fast = torch.from_numpy(infer(network, frameworks, steps))
        if not fast.isfinite().all():
            raise CheckError("The predictions are not finite.")
        edges = edges_of(frameworks)
        states = network.start.repeat(edges.nodes, 1)
        for _ in range(steps):
            states = network.layers.step(network.aggregate, edges, states)
        plain = network.layers.read(states)
        # Side by side with a one, so that a logit near zero is not held to its own scale.
        plain, fast = (torch.stack([x, torch.ones_like(x)], 1) for x in (plain, fast))
        expect_same(("in plain torch", plain), ("on the kernels", fast), "Argument", 1e-2)


def cpan_for(
    subject: Subject,
    graphs: Graphs,
    degrees: tuple[int, ...] = DEGREES,
    seed: int = 0,
    hidden: int = 8,
    layers: int = 2,
) -> CPAN:
    run = GraphRun(dataset="toy", hidden=hidden, layers=layers, dropout=0, **subject.settings)
    torch.manual_seed(seed)
    return CPAN(run, encoding_of(graphs, "labels").width, len(graphs.classes), degrees)


@contextmanager
def _trained(settings: Mapping[str, Any], dataset: Dataset) -> Iterator[Path]:
    job = plan({**BRIEFLY, **settings}, dataset)
    with TemporaryDirectory(prefix="gnnx-check-") as folder:
        with torch.enable_grad():
            job.train(job.folds[:1], models=Path(folder))
        yield Path(folder, job.folds[0].name)
