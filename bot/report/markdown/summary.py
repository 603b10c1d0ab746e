"""A whole report: its title, and a summary that fits a check run."""

from __future__ import annotations

from collections.abc import Sequence

from bot.core.analysis.report import Ignored, Report
from bot.report.markdown.finding import bullets, in_brief, listed, sentence_case, tally
from bot.report.markdown.quoting import counted, paragraphs, prose, span

# Together these stay under GitHub's 65,535 bytes, and a long section cannot crowd out another.
_FINDINGS_BYTES = 38_000
_SECTION_BYTES = 5_000


def title(report: Report) -> str:
    """Plain text, with none of an author's."""
    coverage = report.coverage
    parts = [tally(report.findings) or ("No new faults" if coverage else "No faults")]
    if ignored := sum(each.is_new for each in report.ignored):
        parts.append(f"{ignored} ignored by comment")
    if coverage and coverage.changed:
        parts.append(f"{coverage.checked} of {counted(coverage.changed, 'changed object')} checked")
    elif coverage and not report.errors:  # the objects of a file that does not parse cannot be counted
        parts.append("no object changed")
    return " · ".join(parts)


def summary(report: Report) -> str:
    stats = report.stats
    unchecked = [f"- {span(gap.path)}: {prose(gap.reason)}" for gap in report.unchecked]
    return paragraphs(
        [
            f"preflux built {counted(stats.objects, 'object')} from {counted(stats.kustomizations, 'Kustomization')}"
            f" on {counted(stats.clusters, 'cluster')}.",
            listed(report.findings, _FINDINGS_BYTES),
            _section("Already on the base branch, so not blocking", [in_brief(old) for old in report.existing]),
            _section("Ignored by comment", [_ignored(each) for each in report.ignored if each.is_new]),
            _section("Already ignored on the base branch", [_ignored(old) for old in report.ignored if not old.is_new]),
            _section("Not checked", unchecked),
            _section("Assumed", [f"- {sentence_case(prose(assumption))}" for assumption in report.assumptions]),
        ]
    )


def _ignored(ignored: Ignored) -> str:
    return f"{in_brief(ignored.finding)}. Reason: {span(ignored.reason)}"


def _section(heading: str, lines: Sequence[str]) -> str | None:
    return f"### {heading} ({len(lines)})\n\n{bullets(lines, _SECTION_BYTES)}" if lines else None
