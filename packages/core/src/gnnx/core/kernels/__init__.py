"""Numba kernels for the CPU, over float32 NumPy arrays."""
