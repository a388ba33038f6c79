"""Experiments and the command line of gnnx."""
