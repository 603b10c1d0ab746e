"""Groups advice by rule, so that it does not bury a likely breakage."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from bot.core.analysis.report import Diagnostic, Report
from bot.core.memo import grouped
from bot.core.message import msg


class Grouped(NamedTuple):
    single: Sequence[Diagnostic]
    advice: Sequence[Sequence[Diagnostic]] = ()
    """For each rule that gives advice in several places."""


def group_advice(findings: Sequence[Diagnostic]) -> Grouped:
    by_rule = grouped((each for each in findings if each.is_advice), lambda each: each.rule)
    groups = {rule: group for rule, group in sorted(by_rule.items()) if len(group) > 1}
    return Grouped([each for each in findings if not (each.is_advice and each.rule in groups)], list(groups.values()))


def advice_apart(report: Report) -> Grouped:
    """What a change brings is never grouped: its author can still choose otherwise.

    A chart's own explanation comes first, since it often explains the other findings too.
    """
    findings = sorted(report.findings, key=lambda each: (each.severity != "error", not each.chart_says))
    return Grouped(findings) if report.coverage else group_advice(findings)


def to_annotate(report: Report) -> list[Diagnostic]:
    """The first of each group stands for the rest, after all other findings."""
    single, advice = advice_apart(report)
    return [*single, *map(_for_all, advice)]


def _for_all(group: Sequence[Diagnostic]) -> Diagnostic:
    note = msg("this rule gives advice in {} places", len(group))
    return replace(group[0], notes=(*group[0].notes, note))
