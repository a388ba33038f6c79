"""Saved models on new graphs and frameworks."""

from gnnx.experiments.prediction.ensemble import Ensemble, load_ensemble
from gnnx.experiments.prediction.predicting import predict
from gnnx.experiments.prediction.results import FrameworkPrediction, GraphPrediction

__all__ = ["Ensemble", "FrameworkPrediction", "GraphPrediction", "load_ensemble", "predict"]
