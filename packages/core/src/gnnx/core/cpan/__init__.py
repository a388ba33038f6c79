"""The Cardinality Preserved Attention Network, for graph classification, and its trainer."""
