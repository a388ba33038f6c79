"""Graph and argumentation datasets for gnnx."""
