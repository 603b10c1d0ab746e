"""How much of a change was examined, in the words that all formats share."""

from __future__ import annotations

from bot.core.analysis.report import Coverage, Report
from bot.report.counting import count


def checked_share(coverage: Coverage) -> str:
    return f"{coverage.checked} of {count(coverage.changed, 'changed object')} checked"


def shortfall(report: Report) -> str | None:
    """It takes the place of "No errors" where those words would claim that preflux had looked."""
    if report.is_empty:
        return "Nothing was checked"
    if report.is_base_unseen:
        return "Not compared with the base"
    if report.coverage and not report.coverage.is_whole:
        return "Partly checked" if report.coverage.checked else "Not checked"
    return None
