"""A report as the workflow commands that make annotations in GitHub Actions."""

from __future__ import annotations

from collections.abc import Iterator

from bot.core.analysis.report import Diagnostic, Report
from bot.core.source.tree import is_external
from bot.report.advice import to_annotate
from bot.report.visible import visible
from bot.report.wording import checked_objects, count, plain, shortfall

_MOST_OF_A_LEVEL = 10
"""GitHub shows this many errors of a step, and as many warnings, and drops the rest without a word."""
_MOST_GAPS = 10

# `#` has no escape, but the runner looks for `##[` only in a line that is not already a command.
_IN_MESSAGES = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_IN_PROPERTIES = _IN_MESSAGES | str.maketrans({":": "%3A", ",": "%2C"})


def as_commands(report: Report) -> Iterator[str]:
    room = {"error": _MOST_OF_A_LEVEL, "warning": _MOST_OF_A_LEVEL}
    if blindness := _blindness(report):
        room["warning"] -= 1
        yield command("warning", blindness, title="preflux")
    left_out, annotated = [], to_annotate(report)
    for level, most in room.items():
        findings = [each for each in annotated if each.severity == level]
        yield from map(_annotation, findings[:most])
        left_out += [count(len(findings) - most, f"more {level}")] if len(findings) > most else []
    if left_out:
        yield command("notice", f"The log has {' and '.join(left_out)} than GitHub can annotate.", title="preflux")
    if gaps := sorted(report.unchecked, key=lambda gap: gap.is_preexisting):
        lines = [visible(f"{gap.path}: {gap.reason}") for gap in gaps[:_MOST_GAPS]]
        lines += [f"The log has {len(gaps) - _MOST_GAPS} more."] if len(gaps) > _MOST_GAPS else []
        yield command("notice", "\n".join(lines), title=f"preflux: not checked ({len(gaps)})")


def command(level: str, message: str, **properties: str | int) -> str:
    listed = ",".join(f"{name}={visible(str(value)).translate(_IN_PROPERTIES)}" for name, value in properties.items())
    return f"::{level} {listed}::{message.translate(_IN_MESSAGES)}"


def _annotation(finding: Diagnostic) -> str:
    title = f"preflux: {finding.rule}"
    if is_external(finding.path):
        return command(finding.severity, f"{visible(finding.path)}:{finding.line}: {plain(finding)}", title=title)
    if finding.is_beside_its_cause:
        return command(finding.severity, plain(finding), title=title)
    place = {"line": finding.line, "endLine": finding.end_line}
    if finding.line == finding.end_line:  # GitHub takes no columns across lines
        place |= {"col": finding.column, "endColumn": max(finding.column, finding.end_column - 1)}
    return command(finding.severity, plain(finding), file=finding.path, **place, title=title)


def _blindness(report: Report) -> str | None:
    """Where the App's check ends neutral, a step can only pass."""
    if report.errors:
        return None
    if report.is_empty or report.is_base_unseen:
        return f"{shortfall(report)}."
    if report.coverage and report.is_unexamined:
        return f"{checked_objects(report)}."
    return None
