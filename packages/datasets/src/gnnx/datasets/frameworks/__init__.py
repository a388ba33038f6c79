"""Argumentation frameworks as datasets: generated, or read from a folder."""
