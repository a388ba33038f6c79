"""Cross-validation of a CPAN run, as a `Job`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from gnnx.core.arrays import Ints, digest_of, spans
from gnnx.core.checkpoints import Checkpoints
from gnnx.core.cpan.classifier import Blueprint, colour_for
from gnnx.core.cpan.colours import closed_neighbourhoods
from gnnx.core.cpan.features import available_features, check_features, encoding_of
from gnnx.core.cpan.folds import draw_folds
from gnnx.core.cpan.history import History
from gnnx.core.cpan.learners import Learner, TracedLearner
from gnnx.core.cpan.network import CPAN, Standardise
from gnnx.core.cpan.stacked import Resident, StackedLearner
from gnnx.core.cpan.trainer import seed_of, train_epochs
from gnnx.core.data import Graphs, Split
from gnnx.core.errors import InputError
from gnnx.core.hardware import cores_of, device_of, memory_kept, one_quiet_thread
from gnnx.core.jobs import Epoch, Fold
from gnnx.core.options import validated
from gnnx.core.plugins import properties_of
from gnnx.core.run import MACHINE_KEYS, GraphRun
from gnnx.core.threads import side_by_side
from gnnx.core.workers import Report, train_in_processes

_FLOATS_IN_A_STACK = 2**27
"""In the messages of all layers. A step keeps a few copies: some 2 GB."""

_WORTH_PROCESSES = 2e7
"""Nodes to pass through the network, above which workers repay the seconds they take to start."""

_WORTH_THREADS = 2**18
"""Floats in the states of a batch, above which threads repay the time to hand work over."""

# The trials of a search share these.
_colouring = lru_cache(maxsize=2)(colour_for)
_encoding = lru_cache(maxsize=2)(encoding_of)
_resident = lru_cache(maxsize=1)(Resident)


def plan_graphs(
    settings: Mapping[str, Any], graphs: Graphs, splits: tuple[Split, ...] | None
) -> "GraphJob":
    defaults: dict[str, Any] = {"features": available_features(graphs)[0]}
    if splits:
        defaults["folds"] = len(splits)
    run = validated(GraphRun, {**defaults, **settings})
    check_features(graphs, run.features)
    if splits and run.folds != len(splits):
        raise InputError(
            f"folds={run.folds}, but the fixed splits have {len(splits)}. "
            "Set max_folds to run only the first few."
        )
    if len(graphs.classes) < 2:
        raise InputError(f"{run.dataset} has only one class, so there is nothing to learn.")
    return GraphJob(run, graphs, draw_folds(run, graphs.targets, splits))


@dataclass(frozen=True, eq=False)
class GraphJob:
    run: GraphRun
    graphs: Graphs
    folds: Sequence[Fold]
    metric: str = "accuracy"

    @property
    def epochs(self) -> int:
        return self.run.epochs

    def baseline(self, fold: Fold) -> tuple[str, float]:
        targets = self.graphs.targets
        commonest = np.bincount(targets[fold.split.train]).argmax()
        return "majority class", float((targets[fold.split.test] == commonest).mean())

    def compile(self) -> None:
        """Build the kernels that this run needs, so that several workers do not each do it."""
        if device_of(self.run) == "cpu":
            few = self.folds[0].split.train[:2]
            brief = replace(self, run=self.run.model_copy(update={"epochs": 1, "threads": 1}))
            brief.train([Fold(0, 0, Split(few, few, few))])

    def train(
        self,
        folds: Sequence[Fold],
        on_epoch: Callable[[Epoch], None] | None = None,
        models: Path | None = None,
        checkpoints: Checkpoints | None = None,
    ) -> list[Epoch]:
        rows: list[Epoch] = []

        def report(row: Epoch) -> None:
            rows.append(row)
            if on_epoch:
                on_epoch(row)

        nodes, cores = self.graphs.node_offsets[-1], cores_of(self.run)
        workers = min(cores, len(folds))
        train_fold = partial(self._train_fold, models=models, checkpoints=checkpoints)
        if device_of(self.run) == "cuda":
            self.train_stacked(folds, report, models, "cuda", checkpoints)
        elif workers > 1 and nodes * self.epochs * len(folds) > _WORTH_PROCESSES:
            train_in_processes(partial(train_fold, cores=cores // workers), folds, report, workers)
        else:
            for fold in folds:
                train_fold(fold, report, cores=cores)
        return sorted(rows, key=lambda row: row[:3])

    def train_stacked(
        self,
        folds: Sequence[Fold],
        report: Report,
        models: Path | None,
        device: str,
        checkpoints: Checkpoints | None = None,
    ) -> None:
        """The GPU's way to train, which runs on any device."""
        run, graphs = self.run, self.graphs
        with one_quiet_thread():
            data = _resident(graphs, _encoding(graphs, run.features), device)
            edges = data.edges.sum() * min(1, run.batch_size / len(graphs))
            height = max(1, int(_FLOATS_IN_A_STACK // (1 + edges * run.hidden * run.layers)))
            for start in range(0, len(folds), height):
                group = folds[start : start + height]
                blueprints = [self.blueprint(fold) for fold in group]
                networks = [self._build(*pair) for pair in zip(blueprints, group, strict=True)]
                size = len(group) if _can_stack(networks) else 1
                for stack in (slice(i, i + size) for i in range(0, len(group), size)):
                    learner = StackedLearner(networks[stack], data, run.batch_size)
                    self._fit(
                        group[stack],
                        blueprints[stack],
                        learner,
                        report,
                        models,
                        checkpoints,
                        device,
                    )

    def _train_fold(
        self,
        fold: Fold,
        report: Report,
        models: Path | None,
        checkpoints: Checkpoints | None,
        cores: int,
    ) -> None:
        nodes = self.graphs.node_offsets[-1] * min(1, self.run.batch_size / len(self.graphs))
        threads = cores if nodes * self.run.hidden > _WORTH_THREADS else 1
        with side_by_side(threads), memory_kept():
            blueprint = self.blueprint(fold)
            self._fit(
                [fold], [blueprint], self._traced(blueprint, fold), report, models, checkpoints
            )

    def _traced(self, blueprint: Blueprint, fold: Fold) -> TracedLearner:
        network, encoding = self._build(blueprint, fold), blueprint.encoding
        colouring = _colouring(properties_of(network), self.graphs, encoding, self.run.layers)
        return TracedLearner(network, self.graphs, colouring)

    def blueprint(self, fold: Fold) -> Blueprint:
        graphs = self.graphs
        sizes = _sizes(graphs)[spans(graphs.node_offsets, fold.split.train)]
        encoding = _encoding(graphs, self.run.features)
        return Blueprint(self.run, encoding, graphs.classes, tuple(np.bincount(sizes).tolist()))

    def _build(self, blueprint: Blueprint, fold: Fold) -> CPAN:
        torch.manual_seed(seed_of(self.run, fold))
        network, graphs = blueprint.build(), self.graphs
        if isinstance(network.inputs, Standardise) and graphs.node_attributes is not None:
            trained_on = graphs.node_attributes[spans(graphs.node_offsets, fold.split.train)]
            network.inputs.fit(torch.from_numpy(trained_on))
        return network

    def _fit(
        self,
        folds: Sequence[Fold],
        blueprints: Sequence[Blueprint],
        learner: Learner,
        report: Report,
        models: Path | None,
        checkpoints: Checkpoints | None,
        device: str | None = None,
    ) -> None:
        """device: Of a stack, whose checkpoints differ from those of a single fold on the CPU."""
        history = History(self.run, learner, folds, keeps=models is not None, device=device)
        name, identity = folds[0].name, ""
        if checkpoints:
            name += f"-stack-of-{len(folds)}" if device else ""
            identity = f"{self._identity(folds)} {device} {models is not None}"
            if saved := checkpoints.load(name, identity, history.check):
                history.restore(saved)
        for row in history.rows:
            report(row)
        for rows in train_epochs(self.run, folds, learner, self.graphs.targets, history.epochs):
            history.add(rows)
            if checkpoints and (checkpoints.due or history.epochs == self.epochs):
                checkpoints.save(name, identity, history.checkpoint())
            for row in rows:
                report(row)
        for i, (row, weights) in history.kept.items():
            assert models is not None
            blueprints[i].save(
                models / folds[i].name,
                weights,
                epoch=row.epoch,
                validation_score=row.validation_score if self.run.protocol == "nested" else None,
                dataset_hash=self.graphs.digest,
            )

    def _identity(self, folds: Sequence[Fold]) -> str:
        settings = self.run.model_dump_json(exclude={"dataset", "splits", *MACHINE_KEYS})
        parts = digest_of(*(part for fold in folds for part in vars(fold.split).values()))
        return f"{settings} {self.graphs.digest} {parts}"


def _can_stack(networks: Sequence[CPAN]) -> bool:
    """Shapes differ where a plugin takes them from its fold's degrees."""
    shapes = {tuple(t.shape for t in (*n.parameters(), *n.buffers())) for n in networks}
    return len(shapes) == 1 and properties_of(networks[0]).stackable


@lru_cache(maxsize=1)
def _sizes(graphs: Graphs) -> Ints:
    return np.diff(closed_neighbourhoods(graphs)[0])
