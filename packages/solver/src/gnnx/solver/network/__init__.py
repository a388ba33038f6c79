"""The trained network of `gnnx.core.solvernet`, in NumPy.

It starts in milliseconds, where torch and a first compilation take seconds that no time limit could
interrupt. The tests hold it equal to the torch model.
"""
