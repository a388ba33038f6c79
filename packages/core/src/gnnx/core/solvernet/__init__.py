"""The solver's network, and its training. `gnnx.solver` runs the trained weights without torch."""
