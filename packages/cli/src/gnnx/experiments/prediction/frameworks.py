"""An argumentation network on new frameworks. Nothing here is proven."""

import os
from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl
import torch

from gnnx.argumentation import Framework
from gnnx.core.agnn.inference import infer
from gnnx.core.data import Dataset, Frameworks
from gnnx.core.errors import InputError
from gnnx.core.files import expanded
from gnnx.datasets import load_dataset
from gnnx.datasets.frameworks.folder import is_framework_path, read_all, sources_in
from gnnx.datasets.frameworks.labelled import Instance, pack, unpack
from gnnx.experiments.prediction.ensemble import Ensemble
from gnnx.experiments.prediction.results import FrameworkPrediction

UNPROVEN = (
    "These are a network's predictions, and any of them may be wrong. gnnx solve proves answers."
)


def accept(ensemble: Ensemble, data: Any) -> FrameworkPrediction:
    instances, models = _instances(ensemble, data), list(ensemble.networks.values())
    frameworks = pack(instances, ())
    threads = torch.get_num_threads()
    logits = [infer(each.network, frameworks, each.run.steps, threads=threads) for each in models]
    probability = torch.from_numpy(np.stack(logits)).double().sigmoid().mean(0).numpy()
    if not np.isfinite(probability).all():
        raise InputError(f"The network in {ensemble.folder} gives answers that are not finite.")
    owner = np.repeat(np.arange(len(frameworks)), np.diff(frameworks.argument_offsets))
    names = [name for instance in instances for name in instance.framework.names]
    table = pl.DataFrame(
        {
            "framework": pl.Series(frameworks.names).gather(owner),
            "argument": pl.Series(names, dtype=pl.String),
            "predicted_accepted": probability > 0.5,
            "probability": probability,
        }
    )
    notes = [*ensemble.notes, UNPROVEN]
    return FrameworkPrediction(models[0].run.task, table, list(ensemble.networks), notes)


def _instances(ensemble: Ensemble, data: Any) -> list[Instance]:
    """Files are read here and not as a dataset, which would leave the arguments' names behind."""
    if isinstance(data, str | os.PathLike):
        path = expanded(data)
        if os.fspath(data).strip() and path.exists() and is_framework_path(path):
            return read_all(sources_in(path))
        data = load_dataset(data, solve=False)
    if isinstance(data, Dataset):
        if not isinstance(data.data, Frameworks):
            raise InputError(
                f"{data.name} holds graphs, but {ensemble.folder} reads argumentation frameworks."
            )
        return [unpack(data.data, position) for position in range(len(data.data))]
    given = list(data) if isinstance(data, Iterable) else [data]
    if not given or not all(isinstance(each, Framework) for each in given):
        raise InputError(f"{ensemble.folder} reads a path, a Dataset, or one or more Framework.")
    return [Instance(str(position), "", each) for position, each in enumerate(given)]
