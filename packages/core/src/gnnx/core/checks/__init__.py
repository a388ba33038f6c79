"""What `gnnx plugins check` runs. In a plugin's own tests: `check("mine").require()`."""

from gnnx.core.checks.report import Finding, Report
from gnnx.core.checks.sequence import check

__all__ = ["Finding", "Report", "check"]
