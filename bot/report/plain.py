"""A finding as plain lines, for a reader who already sees its place."""

from __future__ import annotations

from bot.core.analysis.report import Diagnostic
from bot.report.visible import visible


def plain(finding: Diagnostic) -> str:
    fix = finding.fix
    advice = f"{fix.title} (`preflux fix{'' if fix.safe else ' --unsafe'}`)" if fix else finding.help
    lines = [
        str(finding.message),
        finding.impact and f"note: {finding.impact}",
        finding.flux_says and f"note: Flux would report: {finding.flux_says}",
        *(f"note: {each}" for each in finding.notes),
        advice and f"help: {advice}",
    ]
    return "\n".join(visible(line) for line in lines if line)
