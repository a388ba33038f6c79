"""From a model folder and what a user hands over to a prediction."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from gnnx.core.data import Dataset
from gnnx.core.errors import InputError
from gnnx.core.files import expanded
from gnnx.core.hardware import one_quiet_thread
from gnnx.datasets import load_dataset
from gnnx.datasets.pyg_inputs import read_for, reread_for
from gnnx.datasets.tu.files import holds_tu
from gnnx.datasets.tu.reader import read_tu
from gnnx.experiments.folders import refuse_used
from gnnx.experiments.prediction.ensemble import Ensemble, load_ensemble
from gnnx.experiments.prediction.graphs import classify
from gnnx.experiments.prediction.results import (
    FrameworkPrediction,
    GraphPrediction,
    write_prediction,
)


def predict(
    model: str | Path | Ensemble,
    data: Any,
    /,
    *,
    embeddings: bool = False,
    attention: bool = False,
    out: str | Path | None = None,
) -> GraphPrediction | FrameworkPrediction:
    """Classify graphs, or predict which arguments of frameworks are accepted.

    >>> predict("runs/mutag", "new-molecules/").labels

    model: The folder of a training or of one model. `load_ensemble` saves reading it each time.
    data: A path, a dataset's name or a `Dataset`; for graphs also PyG `Data`, one or many; for
        frameworks also a `Framework`, one or many.
    out: A new folder for the tables. Without it nothing is written.
    """
    if out is not None:
        refuse_used(out := Path(out), resumable=False)
    ensemble = model if isinstance(model, Ensemble) else load_ensemble(model)
    result: GraphPrediction | FrameworkPrediction
    if ensemble.networks:
        from gnnx.experiments.prediction.frameworks import accept

        if embeddings or attention:
            raise InputError("Embeddings and attention weights come from graph classifiers only.")
        result = accept(ensemble, data)
    else:
        dataset, first = _graphs(ensemble, data)
        with one_quiet_thread():
            result = classify(ensemble, dataset, first, embeddings, attention)
    if out is not None:
        write_prediction(result := replace(result, out=out), out)
    return result


def _graphs(ensemble: Ensemble, data: Any) -> tuple[Dataset, int]:
    """Also the number of the first graph: TU files count from 1, and Python from 0."""
    encoding = next(iter(ensemble.classifiers.values())).blueprint.encoding
    if isinstance(data, Dataset):
        return reread_for(encoding, data), 0
    if isinstance(data, str | os.PathLike):
        return reread_for(encoding, _loaded(data)), 1
    return read_for(encoding, data), 0


def _loaded(data: str | os.PathLike[str]) -> Dataset:
    path = expanded(data)
    try:
        if os.fspath(data).strip() and path.exists() and holds_tu(path):
            return read_tu(path, need_classes=False)
    except OSError as error:
        raise InputError(f"Cannot read {error.filename or path}: {error.strerror}.") from error
    return load_dataset(data, solve=False)
