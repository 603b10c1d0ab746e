"""Plans the conversation: one review for what is new, and upkeep of what was said before."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence

from bot.core.analysis.report import Diagnostic, Report
from bot.github.plan.comments import Commenter
from bot.github.plan.withdrawal import withdrawn_comment, withdrawn_review
from bot.github.plan.writes import DeleteComment, EditComment, EditReview, NewComment, PostReview, Write
from bot.github.state.conversation import Conversation
from bot.github.state.diff import Diff
from bot.github.state.markers import marked
from bot.report.counting import count
from bot.report.markdown.finding import listed, tally
from bot.report.markdown.quoting import paragraphs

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
    inline = [comment.fingerprint for comment in shown.comments if comment.fingerprint in current]
    for review in shown.reviews:
        findings = [current[fingerprint] for fingerprint in review.fingerprints if fingerprint in current]
        overflow = 0
        if review.commit == head and len(findings) == MOST_FINDINGS_IN_A_REVIEW:
            overflow, unposted = len(unposted), []  # this push has had its review
        body = _review_body(findings, inline, overflow) if findings else withdrawn_review(review.fingerprints, report)
        if body != review.body:
            upkeep.append(EditReview(review.id, body))
    if not unposted:
        return upkeep
    return [_new_review(unposted, head, commenter, room=most_comments - len(inline)), *upkeep]


def _comment_upkeep(shown: Conversation, report: Report, head: str, commenter: Commenter) -> Iterator[Write]:
    current = {finding.fingerprint: finding for finding in report.findings}
    for fingerprint in dict.fromkeys(comment.fingerprint for comment in shown.comments):
        comments = [comment for comment in shown.comments if comment.fingerprint == fingerprint]
        if fingerprint in current:
            yield from commenter.upkeep(current[fingerprint], comments)
            continue
        for comment in comments:
            if comment.has_replies:
                yield EditComment(comment.id, withdrawn_comment(comment, report, head))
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
    """It is made anew from the findings that remain, so it never shows one that was repaired."""
    here = [finding for finding in findings if finding.fingerprint not in inline]
    opening = [f"preflux found {tally(findings)}."]
    if here and len(here) < len(findings):
        opening.append(f"Besides {len(findings) - len(here)} shown inline:")
    closing = f"The `preflux` check has {count(overflow, 'more finding')}." if overflow else None
    text = paragraphs([" ".join(opening), listed(here, _BODY_BYTES), closing])
    return marked((finding.fingerprint for finding in findings), text)
