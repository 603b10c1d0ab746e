"""A report as JSON. Its keys are part of the stable interface: add to them, and never rename or remove one."""

from __future__ import annotations

import json
from typing import Any

from msgspec.structs import asdict

from bot.core.analysis.diff.changes import Bump, Risk
from bot.core.analysis.report import Diagnostic, Report


def as_json(report: Report) -> str:
    document = {
        "findings": [_finding(each) for each in report.findings],
        "existing": [_finding(each) for each in report.existing],
        "ignored": [_finding(each.finding) | {"reason": each.reason} for each in report.ignored],
        "unchecked": [{"path": each.path, "reason": str(each.reason)} for each in report.unchecked],
        "not_in_git": [{"path": each.path, "ignored": each.is_ignored} for each in report.not_in_git],
        "assumptions": [str(each) for each in report.assumptions],
        "stats": asdict(report.stats),
        "coverage": report.coverage and asdict(report.coverage),
        "distinct_coverage": report.distinct_coverage and asdict(report.distinct_coverage),
        "compared": report.coverage is not None and not report.is_base_unseen,
        "settings_changes": [str(each) for each in report.settings_changes],
        "risks": report.changes and [_risk(each) for each in report.changes.risks],
        "versions": report.changes and [_bump(each) for each in report.changes.bumps],
    }
    return json.dumps(document, indent=2)


def _risk(risk: Risk) -> dict[str, Any]:
    return {"kind": risk.kind, "message": str(risk.words), "clusters": risk.clusters}


def _bump(bump: Bump) -> dict[str, Any]:
    return asdict(bump) | {"elsewhere": list(map(asdict, bump.elsewhere))}


def _finding(finding: Diagnostic) -> dict[str, Any]:
    fix = finding.fix
    return {
        "rule": finding.rule,
        "severity": finding.severity,
        "advice": finding.is_advice,
        "path": finding.path,
        "line": finding.line,
        "end_line": finding.end_line,
        "message": str(finding.message),
        "clusters": finding.clusters,
        "flux_says": finding.flux_says or None,
        "chart_says": finding.chart_says or None,
        "notes": [str(each) for each in finding.notes],
        "help": finding.help and str(finding.help),
        "example": finding.example or None,
        "fix": fix and {"title": str(fix.title), "safe": fix.safe, "patch": fix.patch},
    }
