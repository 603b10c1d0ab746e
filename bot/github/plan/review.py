"""Plans the conversation: one review for what is new, and upkeep of what was said before."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence

from bot.core.analysis.report import Diagnostic, Report
from bot.github.conversation import Conversation
from bot.github.diff import Diff
from bot.github.markers import marked
from bot.github.plan.comments import Commenter, withdrawn
from bot.github.writes import DeleteComment, EditComment, EditReview, NewComment, PostReview, Write
from bot.report.markdown.finding import listed, tally
from bot.report.markdown.quoting import counted, paragraphs

MOST_COMMENTS = 30
MOST_FINDINGS_IN_A_REVIEW = 300
# With the marker of a full review, this stays under GitHub's 65,536.
_BODY_BYTES = 38_000


def plan_review(report: Report, head: str, diff: Diff, shown: Conversation) -> list[Write]:
    """Once its writes are made, planning again gives none."""
    current = {finding.fingerprint: finding for finding in report.findings}
    posted = shown.fingerprints
    unposted = [finding for finding in report.findings if finding.fingerprint not in posted]
    commenter = Commenter(diff)
    upkeep = [*_comment_upkeep(shown, current, head, commenter)]
    inline = {comment.fingerprint for comment in shown.comments} & current.keys()
    for review in shown.reviews:
        findings = [current[fingerprint] for fingerprint in review.fingerprints if fingerprint in current]
        overflow = 0
        if review.commit == head and len(findings) == MOST_FINDINGS_IN_A_REVIEW:
            overflow, unposted = len(unposted), []  # this push has had its review
        if (body := _review_body(findings, inline, overflow)) != review.body:
            upkeep.append(EditReview(review.id, body))
    if not unposted:
        return upkeep
    return [_new_review(unposted, head, commenter, room=MOST_COMMENTS - len(inline)), *upkeep]


def _comment_upkeep(
    shown: Conversation, current: Mapping[str, Diagnostic], head: str, commenter: Commenter
) -> Iterator[Write]:
    for comment in shown.comments:
        if finding := current.get(comment.fingerprint):
            if (body := commenter.body(finding, comment.lines)) != comment.body:
                yield EditComment(comment.id, body)
        elif comment.has_replies:
            yield EditComment(comment.id, withdrawn(comment, head))
        else:
            yield DeleteComment(comment.id)


def _new_review(unposted: Sequence[Diagnostic], head: str, commenter: Commenter, room: int) -> PostReview:
    findings = unposted[:MOST_FINDINGS_IN_A_REVIEW]
    comments: dict[str, NewComment] = {}
    for finding in findings:
        if len(comments) < room and (comment := commenter.new_comment(finding)):
            comments[finding.fingerprint] = comment
    return PostReview(head, _review_body(findings, comments, len(unposted) - len(findings)), tuple(comments.values()))


def _review_body(findings: Sequence[Diagnostic], inline: Collection[str], overflow: int) -> str:
    """It is made anew from the findings that remain, so it never shows one that was repaired."""
    if not findings:
        return marked([], "**Looks repaired:** preflux no longer finds what this review reported.")
    here = [finding for finding in findings if finding.fingerprint not in inline]
    opening = [f"preflux found {tally(findings)}."]
    if here and len(here) < len(findings):
        opening.append(f"Besides {counted(len(findings) - len(here), 'inline comment')}:")
    closing = f"The `preflux` check has {counted(overflow, 'more finding')}." if overflow else None
    text = paragraphs([" ".join(opening), listed(here, _BODY_BYTES), closing])
    return marked((finding.fingerprint for finding in findings), text)
