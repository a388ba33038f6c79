"""Experiments from Python: `train` runs one configuration, and `tune` searches a space."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gnnx.experiments.prediction import load_ensemble, predict
    from gnnx.experiments.reports import report
    from gnnx.experiments.results import TuneResult
    from gnnx.experiments.training import TrainResult, train
    from gnnx.experiments.tuning import tune

__all__ = ["TrainResult", "TuneResult", "load_ensemble", "predict", "report", "train", "tune"]

_MODULES = {
    "TrainResult": "training",
    "TuneResult": "results",
    "load_ensemble": "prediction",
    "predict": "prediction",
    "report": "reports",
    "train": "training",
    "tune": "tuning",
}


def __getattr__(name: str) -> Any:
    """Import late, since Ray's workers and MLflow's process need little of this package."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
