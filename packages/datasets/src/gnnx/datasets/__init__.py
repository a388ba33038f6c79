"""Graph and argumentation datasets for gnnx."""

from gnnx.datasets.lookup import load_dataset

__all__ = ["load_dataset"]
