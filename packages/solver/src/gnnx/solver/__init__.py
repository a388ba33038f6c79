"""The anytime argumentation solver."""
