"""The words that all formats share."""

from __future__ import annotations

from bot.core.analysis.report import Coverage, Diagnostic, Report, Stats
from bot.report.visible import visible


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number} {noun if number == 1 else plural or noun + 's'}"


def entry_points(stats: Stats) -> str:
    clusters, directories = count(stats.clusters, "cluster"), count(stats.directories, "directory", "directories")
    if not stats.directories:
        return clusters
    return f"{clusters} and {directories}" if stats.clusters else directories


def checked_share(coverage: Coverage) -> str:
    return f"{coverage.checked} of {count(coverage.changed, 'changed object')} checked"


def shortfall(report: Report) -> str | None:
    """What to say in place of "No errors" when preflux could not check everything. None if it could."""
    if report.is_empty:
        return "Nothing was checked"
    if report.is_base_unseen:
        return "Not compared with the base"
    if report.coverage and not report.coverage.is_whole:
        return "Partly checked" if report.coverage.checked else "Not checked"
    return None


def fix_command(*, safe: bool) -> str:
    return "`preflux fix`" if safe else "`preflux fix --unsafe`"


def plain(finding: Diagnostic) -> str:
    """As plain lines, for a reader who already sees its place."""
    fix = finding.fix
    advice = f"{fix.title} ({fix_command(safe=fix.safe)})" if fix else finding.help
    lines = [
        str(finding.message),
        finding.impact and f"note: {finding.impact}",
        finding.flux_says and f"note: Flux would report: {finding.flux_says}",
        *(f"note: {each}" for each in finding.notes),
        advice and f"help: {advice}",
    ]
    return "\n".join(visible(line) for line in lines if line)


def headline(doc: str) -> str:
    """The first paragraph of a rule's docs."""
    return " ".join(doc.partition("\n\n")[0].split())
