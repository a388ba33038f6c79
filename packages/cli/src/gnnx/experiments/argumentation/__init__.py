"""The argumentation suite: Table 1 of Craandijk and Bex (2024), and what it leaves out."""

from gnnx.experiments.argumentation.results import SuiteResult
from gnnx.experiments.argumentation.suite import evaluate

__all__ = ["SuiteResult", "evaluate"]
