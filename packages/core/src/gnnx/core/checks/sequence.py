"""Which checks a plugin is put through, and in what order."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from gnnx.core import registry, supplied
from gnnx.core.checks import behaviour, datasets, declarations, devices, facts, models
from gnnx.core.checks.report import Finding, Report, explained
from gnnx.core.checks.subject import Subject
from gnnx.core.errors import InputError, unknown
from gnnx.core.hardware import one_quiet_thread
from gnnx.core.options import validated
from gnnx.core.plugins import Attention, Plugin, Properties
from gnnx.core.registry import Kind
from gnnx.core.run import Run

Check = Callable[[Any], None]

_FIRST: Sequence[Check] = (behaviour.shapes, behaviour.determinism)
"""The others compare one result with another, which means nothing unless these pass."""

_THEN: Sequence[Check] = (
    behaviour.dtypes,
    devices.devices,
    behaviour.order,
    behaviour.leaks,
    behaviour.empty,
    behaviour.large,
    behaviour.gradients,
    behaviour.kernels,
    behaviour.saving,
    behaviour.options,
    declarations.pure,
    declarations.reads_neighbour_size,
    declarations.stackable,
    models.cpan,
    models.agnn,
)


def check(
    plugin: str | type,
    *,
    kind: Kind | None = None,
    options: Mapping[str, Any] | None = None,
    speed: bool = False,
) -> Report:
    """Test a plugin, given by name, as `file.py:Class` or as a class.

    kind: Needed only where plugins of several kinds share the name.
    speed: Whether to time it against `sum`, if it passes. No check depends on a time.

    A plugin that cannot be loaded, or a bad option, raises `InputError`.
    """
    name = supplied.named(plugin)
    kind = kind or _kind_of(name)
    name = registry.spelled(kind, name)
    with one_quiet_thread():
        if kind == "dataset":
            if options:
                raise InputError("A dataset has no options.")
            rest = datasets.determinism, datasets.splits, datasets.training
            return Report(kind, name, _run(registry.load(kind, name), [datasets.arrays], rest))
        settings = {"dataset": "toy", "aggregator": "original", kind: name}
        subject = Subject(validated(Run, {**settings, "options": options or {}}))
        return _check_module(subject, kind, name, speed)


def _check_module(subject: Subject, kind: Kind, name: str, speed: bool) -> Report:
    findings = _run(subject, _FIRST, _THEN)
    if any(finding.status != "passed" for finding in findings[: len(_FIRST)]):
        return Report(kind, name, findings)
    plugin = subject.build()
    own = plugin.attention if kind == "attention" else plugin
    undeclared = [key for key in Properties._fields if getattr(own, key) == getattr(Plugin, key)]
    held = {finding.check for finding in findings if finding.status == "passed"}
    if "pure" not in held:
        held.discard("stackable")
    findings = tuple(
        Finding(f.check, "skipped", "Not declared.") if f.check in undeclared else f
        for f in findings
    )
    report, reason = Report(kind, name, findings), facts.why_not_traced(subject)
    found: dict[str, Any] = {"traced": reason is None, "why_not_traced": reason}
    if kind == "aggregator":
        found |= facts.cardinality(subject)
    if report.passed:
        found["could_declare"] = {k: not getattr(Plugin, k) for k in undeclared if k in held}
        if speed:
            found["time_against_sum"] = facts.time_against_sum(subject)
    return replace(report, facts=found)


def _run(subject: Any, first: Sequence[Check], then: Sequence[Check]) -> tuple[Finding, ...]:
    findings, blocked = [], None
    for test in *first, *then:
        name = test.__name__
        if blocked:
            findings.append(Finding(name, "skipped", f"Needs {blocked} to pass."))
            continue
        try:
            test(subject)
            findings.append(Finding(name, "passed", test.__doc__ or ""))
        except Exception as error:
            findings.append(Finding(name, "failed", explained(error).strip()))
            blocked = name if test in first else None
    return tuple(findings)


def _kind_of(name: str) -> Kind:
    if supplied.has_form(name):
        return "attention" if issubclass(supplied.find(name).plugin, Attention) else "aggregator"
    key = name.strip().lower()
    if key.startswith(registry.PYG):
        return "aggregator"
    kinds = [kind for kind in registry.KINDS if key in map(str.lower, registry.names(kind))]
    if not kinds:
        raise unknown("plugin", name, {n for kind in registry.KINDS for n in registry.names(kind)})
    if kinds[1:]:
        raise InputError(f"{name} names plugins of several kinds. Add --kind {' or '.join(kinds)}.")
    return kinds[0]
