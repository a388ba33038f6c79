"""Turning a network into a list of kernel calls, once, for steps too small to carry autograd.

Unchanged model and plugin code runs on `symbols` in place of tensors. The expression that comes out
is laid out as a `program`, which then runs forward and backward on each batch.
"""
