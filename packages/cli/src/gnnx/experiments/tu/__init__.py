"""The TU suite: Table 1 and Figure 1 of the CPAN paper, and what a reviewer would ask of them."""

from gnnx.experiments.tu.results import SuiteResult
from gnnx.experiments.tu.suite import evaluate

__all__ = ["SuiteResult", "evaluate"]
