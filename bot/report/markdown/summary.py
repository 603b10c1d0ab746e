"""A whole report: its title, and a summary that fits a check run."""

from __future__ import annotations

from collections.abc import Sequence

from bot.core.analysis.report import Coverage, Report
from bot.report.markdown.finding import bullets, in_brief, listed, sentence_case, tally
from bot.report.markdown.quoting import counted, paragraphs, prose, span

# Together these stay under GitHub's 65,535 bytes, and a long section cannot crowd out another.
_FINDINGS_BYTES = 38_000
_SECTION_BYTES = 8_000


def title(report: Report) -> str:
    """Plain text, with none of an author's."""
    found = tally(report.findings) or "No new faults"
    if ignored := sum(each.is_new for each in report.ignored):
        found += f" · {ignored} ignored by comment"
    match report.coverage:
        case None:
            return tally(report.findings) or "No faults"
        case Coverage(changed=0):
            return f"{found} · no object changed"
        case Coverage(changed, checked):
            return f"{found} · {checked} of {counted(changed, 'changed object')} checked"


def summary(report: Report) -> str:
    stats = report.stats
    unchecked = [f"- {span(gap.path)}: {prose(gap.reason)}" for gap in report.unchecked]
    return paragraphs(
        [
            f"preflux built {counted(stats.objects, 'object')} from {counted(stats.kustomizations, 'Kustomization')}"
            f" on {counted(stats.clusters, 'cluster')}.",
            listed(report.findings, _FINDINGS_BYTES),
            _section("Already on the base branch, so not blocking", [in_brief(old) for old in report.existing]),
            _section(
                "Ignored by comment", [f"{in_brief(each.finding)}: {span(each.reason)}" for each in report.ignored]
            ),
            _section("Not checked", unchecked),
            _section("Assumed", [f"- {sentence_case(prose(assumption))}" for assumption in report.assumptions]),
        ]
    )


def _section(heading: str, lines: Sequence[str]) -> str | None:
    return f"### {heading} ({len(lines)})\n\n{bullets(lines, _SECTION_BYTES)}" if lines else None
