"""Numba kernels for the argumentation network."""
