"""The TU text format of graph classification sets."""
