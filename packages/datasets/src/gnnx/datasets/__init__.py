"""Graph and argumentation datasets for gnnx."""

from gnnx.datasets.describe import describe
from gnnx.datasets.lookup import load_dataset
from gnnx.datasets.pyg import from_pyg, to_pyg
from gnnx.datasets.splits import read_splits

__all__ = ["describe", "from_pyg", "load_dataset", "read_splits", "to_pyg"]
