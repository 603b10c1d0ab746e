"""The text of a review, or of a comment with replies, whose findings are gone but which cannot be deleted."""

from __future__ import annotations

from bot.core.analysis.report import Report
from bot.github.state.conversation import Comment
from bot.github.state.markers import marked, unmarked
from bot.report.markdown.quoting import paragraphs, span


def withdrawn_comment(comment: Comment, report: Report, head: str) -> str:
    reasons = {each.finding.fingerprint: each.reason for each in report.ignored}
    if comment.fingerprint in reasons:
        outcome = f"**Ignored by comment** at {head}: {span(reasons[comment.fingerprint])}"
    elif any(old.fingerprint == comment.fingerprint for old in report.existing):
        outcome = f"**No longer blamed on this change:** at {head}, the base branch has this fault too."
    else:
        outcome = f"**{_heading(report)}:** preflux no longer finds this at {head}."
    headline = unmarked(comment.body).splitlines()[:1]
    return marked([], paragraphs([outcome, *(f"> {line}" for line in headline)]))


def withdrawn_review(fingerprints: tuple[str, ...], report: Report) -> str:
    # The marker has shed each finding as it went, so any new ignore comment may be for one of this review's.
    if any(each.is_new for each in report.ignored):
        return marked([], "**No longer reported:** see the `preflux` check for what a comment now ignores.")
    if any(old.fingerprint in fingerprints for old in report.existing):
        return marked([], "**No longer reported:** see the `preflux` check for what the base branch has too.")
    return marked([], f"**{_heading(report)}:** preflux no longer finds what this review reported.")


def _heading(report: Report) -> str:
    """A finding also goes when another error hides it, or when its object is renamed and it is found anew."""
    return "No longer reported" if report.findings else "Looks repaired"
