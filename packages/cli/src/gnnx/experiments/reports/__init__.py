"""The folders of trainings, searches and suites as one page, and as tables for a paper."""

from gnnx.experiments.reports.reporting import Report, report

__all__ = ["Report", "report"]
