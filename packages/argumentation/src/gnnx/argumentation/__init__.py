"""Abstract argumentation frameworks: file formats and exact semantics."""
