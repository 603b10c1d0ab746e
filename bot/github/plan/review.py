"""Plans the conversation: one review for what is new, and upkeep of what was said before."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from bot.core.analysis.report import Diagnostic, Report
from bot.core.memo import grouped
from bot.github.plan.comments import Commenter
from bot.github.plan.writes import DeleteComment, EditComment, EditReview, NewComment, PostReview, Write
from bot.github.state.conversation import Conversation, ReviewComment, marked, unmarked
from bot.github.state.diff import Diff
from bot.report.markdown.finding import listed, tally
from bot.report.markdown.quoting import paragraphs, span
from bot.report.wording import count

MOST_COMMENTS = 30
MOST_FINDINGS_IN_A_REVIEW = 300
# With the marker of a full review, this stays under GitHub's 65,536.
_BODY_BYTES = 38_000


def plan_review(
    report: Report, head: str, diff: Diff, shown: Conversation, most_comments: int = MOST_COMMENTS
) -> list[Write]:
    """Once its writes are made, planning again gives none."""
    current = {finding.fingerprint: finding for finding in report.findings}
    posted = shown.fingerprints
    unposted = [finding for finding in report.findings if finding.fingerprint not in posted]
    commenter = Commenter(diff)
    upkeep = [*_comment_upkeep(shown, report, head, commenter)]
    inline = Counter(comment.fingerprint for comment in shown.comments if comment.fingerprint in current)
    for review in shown.reviews:
        findings = [current[fingerprint] for fingerprint in review.fingerprints if fingerprint in current]
        overflow = 0
        if review.commit == head and len(findings) == MOST_FINDINGS_IN_A_REVIEW:
            overflow, unposted = len(unposted), []  # this push has had its review
        body = _review_body(findings, inline, overflow) if findings else _withdrawn_review(review.fingerprints, report)
        if body != review.body:
            upkeep.append(EditReview(review.id, body))
    if not unposted:
        return upkeep
    return [_new_review(unposted, head, commenter, room=most_comments - inline.total()), *upkeep]


def _comment_upkeep(shown: Conversation, report: Report, head: str, commenter: Commenter) -> Iterator[Write]:
    current = {finding.fingerprint: finding for finding in report.findings}
    for fingerprint, comments in grouped(shown.comments, lambda comment: comment.fingerprint).items():
        if fingerprint in current:
            yield from commenter.upkeep(current[fingerprint], comments)
            continue
        for comment in comments:
            if comment.has_replies:
                yield EditComment(comment.id, _withdrawn_comment(comment, report, head))
            else:
                yield DeleteComment(comment.id)


def _new_review(unposted: Sequence[Diagnostic], head: str, commenter: Commenter, room: int) -> PostReview:
    findings = unposted[:MOST_FINDINGS_IN_A_REVIEW]
    comments: list[NewComment] = []
    inline = set()
    for finding in findings:
        if new := commenter.new_comments(finding, room - len(comments)):
            comments += new
            inline.add(finding.fingerprint)
    return PostReview(head, _review_body(findings, inline, len(unposted) - len(findings)), tuple(comments))


def _review_body(findings: Sequence[Diagnostic], inline: Collection[str], overflow: int) -> str:
    """It is rewritten from the findings that remain, so it never shows one that was repaired."""
    here = [finding for finding in findings if finding.fingerprint not in inline]
    opening = [f"preflux found {tally(findings)}."]
    if here and len(here) < len(findings):
        opening.append(f"Besides {len(findings) - len(here)} shown inline:")
    closing = f"The `preflux` check has {count(overflow, 'more finding')}." if overflow else None
    text = paragraphs([" ".join(opening), listed(here, _BODY_BYTES), closing])
    return marked((finding.fingerprint for finding in findings), text)


def _withdrawn_comment(comment: ReviewComment, report: Report, head: str) -> str:
    """The new text of a comment whose finding is gone. It has replies, so it is not deleted."""
    reasons = {each.finding.fingerprint: each.reason for each in report.ignored}
    if comment.fingerprint in reasons:
        outcome = f"**Ignored by comment** at {head}: {span(reasons[comment.fingerprint])}"
    elif any(old.fingerprint == comment.fingerprint for old in report.existing):
        outcome = f"**No longer blamed on this change:** at {head}, the base branch has this fault too."
    else:
        outcome = f"**{_heading(report)}:** preflux no longer finds this at {head}."
    headline = unmarked(comment.body).splitlines()[:1]
    return marked([], paragraphs([outcome, *(f"> {line}" for line in headline)]))


def _withdrawn_review(fingerprints: tuple[str, ...], report: Report) -> str:
    """The new text of a review whose findings are all gone. GitHub cannot delete a review."""
    # Earlier edits dropped findings from its marker, so any new ignore comment may be for one that it had.
    if any(each.is_new for each in report.ignored):
        return marked([], "**No longer reported:** see the `preflux` check for what a comment now ignores.")
    if any(old.fingerprint in fingerprints for old in report.existing):
        return marked([], "**No longer reported:** see the `preflux` check for what the base branch has too.")
    return marked([], f"**{_heading(report)}:** preflux no longer finds what this review reported.")


def _heading(report: Report) -> str:
    """A finding also goes when another error hides it, or when its object is renamed and it gets a new fingerprint."""
    return "No longer reported" if report.findings else "Looks repaired"
