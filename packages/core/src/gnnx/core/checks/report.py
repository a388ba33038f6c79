"""The outcome of checking a plugin."""

import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from textwrap import indent
from traceback import extract_tb
from typing import Any, Literal, NamedTuple

import torch

from gnnx.core import errors
from gnnx.core.registry import Kind

_NOT_THE_PLUGIN = (
    Path(errors.__file__).parent,
    Path(torch.__file__).parent,
    Path(contextlib.__file__),
)


class CheckError(Exception):
    """A check has failed. The message holds its counterexample."""


class Finding(NamedTuple):
    """detail: What was shown to hold, the counterexample, or why the check was skipped."""

    check: str
    status: Literal["passed", "failed", "skipped"]
    detail: str


@dataclass(frozen=True)
class Report:
    """facts: What is neither right nor wrong, such as `preserves_cardinality` and `traced`."""

    kind: Kind
    name: str
    findings: tuple[Finding, ...]
    facts: Mapping[str, Any] = field(default_factory=dict)

    @property
    def failed(self) -> dict[str, str]:
        """The counterexample for each check that failed."""
        return {f.check: f.detail for f in self.findings if f.status == "failed"}

    @property
    def passed(self) -> bool:
        return not self.failed

    def __bool__(self) -> bool:
        return self.passed

    def require(self) -> None:
        """Raise an `AssertionError` with the counterexamples, if there are any."""
        __tracebackhide__ = True
        if self.failed:
            failures = (f"{name}:\n{indent(detail, '  ')}" for name, detail in self.failed.items())
            raise AssertionError("\n".join([f"{self.name} fails these checks.", *failures]))

    def to_json(self) -> dict[str, Any]:
        checks = [finding._asdict() for finding in self.findings]
        head = {"kind": self.kind, "name": self.name, "passed": self.passed}
        return {**head, "checks": checks, **self.facts}


def explained(error: BaseException) -> str:
    """The error, and the plugin's line that led to it."""
    if isinstance(error, CheckError):
        return str(error)
    text = f"{type(error).__name__}: {str(error).strip()}"
    for frame in reversed(extract_tb(error.__traceback__)):
        path = Path(frame.filename)
        if frame.line and not any(map(path.is_relative_to, _NOT_THE_PLUGIN)):
            return f"{text}\n{path.name}, line {frame.lineno}: {frame.line}"
    return text


@contextlib.contextmanager
def on(given: object) -> Iterator[None]:
    """Whatever goes wrong in the block becomes a failure that shows this input."""
    try:
        yield
    except Exception as error:
        raise CheckError(f"{explained(error)}\n{given}") from error
