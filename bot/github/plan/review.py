"""Plans the conversation: one review for what is new, and upkeep of what was said before."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from difflib import SequenceMatcher

from msgspec import Struct

from bot.core.analysis.report import Diagnostic, Hunk, ProvedFix, Report
from bot.core.memo import grouped
from bot.github.state.conversation import Conversation, ReviewComment, marked, unmarked
from bot.github.state.diff import Diff, Lines
from bot.github.state.pulls import EMERGENCY_LABEL
from bot.report.markdown.basis import MOVE_HEADING, BaseMove, blame
from bot.report.markdown.finding import in_full, later_part, listed, tally
from bot.report.markdown.quoting import paragraphs, span, suggestion
from bot.report.wording import count

MOST_COMMENTS = 30
MOST_FINDINGS_IN_A_REVIEW = 300
# With the marker of a full review, this stays under GitHub's 65,536.
_BODY_BYTES = 38_000


class NewComment(Struct, frozen=True):
    lines: Lines
    body: str


class PostReview(Struct, frozen=True):
    commit: str
    body: str
    comments: tuple[NewComment, ...]


class EditReview(Struct, frozen=True):
    id: int
    body: str


class EditComment(Struct, frozen=True):
    id: int
    body: str


class DeleteComment(Struct, frozen=True):
    id: int


Write = PostReview | EditReview | EditComment | DeleteComment
"""To a pull request's conversation."""


def plan_review(
    report: Report,
    head: str,
    diff: Diff,
    shown: Conversation,
    most_comments: int = MOST_COMMENTS,
    broken_by: BaseMove | None = None,
) -> list[Write]:
    """Once its writes are made, planning again gives none."""
    current = {finding.fingerprint: finding for finding in report.findings}
    posted = shown.fingerprints
    unposted = [finding for finding in report.findings if finding.fingerprint not in posted]
    commenter = Commenter(diff)
    upkeep: list[Write] = []
    for fingerprint, comments in grouped(shown.comments, lambda comment: comment.fingerprint).items():
        if fingerprint in current:
            upkeep += commenter.upkeep(current[fingerprint], comments)
        else:
            upkeep += (_withdrawal(comment, report, head) for comment in comments)
    inline = Counter(comment.fingerprint for comment in shown.comments if comment.fingerprint in current)
    for review in shown.reviews:
        findings = [current[fingerprint] for fingerprint in review.fingerprints if fingerprint in current]
        overflow = 0
        if review.commit == head and len(findings) == MOST_FINDINGS_IN_A_REVIEW:
            overflow, unposted = len(unposted), []  # this push has had its review
        if findings:
            opening = unmarked(review.body).partition("\n")[0]
            body = _review_body(findings, inline, overflow, opening if opening.startswith(MOVE_HEADING) else None)
        else:
            body = _withdrawn_review(review.fingerprints, report)
        if body != review.body:
            upkeep.append(EditReview(review.id, body))
    if not unposted:
        return upkeep
    cause = blame(broken_by) if broken_by else None
    return [_new_review(unposted, head, commenter, most_comments - inline.total(), cause), *upkeep]


def _new_review(
    unposted: Sequence[Diagnostic], head: str, commenter: Commenter, room: int, cause: str | None
) -> PostReview:
    findings = unposted[:MOST_FINDINGS_IN_A_REVIEW]
    comments: list[NewComment] = []
    inline = set()
    for finding in findings:
        if new := commenter.new_comments(finding, room - len(comments)):
            comments += new
            inline.add(finding.fingerprint)
    return PostReview(head, _review_body(findings, inline, len(unposted) - len(findings), cause), tuple(comments))


def _review_body(findings: Sequence[Diagnostic], inline: Collection[str], overflow: int, cause: str | None) -> str:
    """It is rewritten from the findings that remain, so it never shows one that was repaired."""
    here = [finding for finding in findings if finding.fingerprint not in inline]
    opening = [f"preflux found {tally(findings)}."]
    if here and len(here) < len(findings):
        opening.append(f"Besides {len(findings) - len(here)} shown inline:")
    closing = f"The `preflux` check has {count(overflow, 'more finding')}." if overflow else None
    text = paragraphs(cause, " ".join(opening), listed(here, _BODY_BYTES, EMERGENCY_LABEL), closing)
    return marked((finding.fingerprint for finding in findings), text)


def _withdrawal(comment: ReviewComment, report: Report, head: str) -> EditComment | DeleteComment:
    """For a comment whose finding is gone. One with replies stays, and says what became of the finding."""
    if not comment.has_replies:
        return DeleteComment(comment.id)
    reasons = {each.finding.fingerprint: each.reason for each in report.ignored}
    if comment.fingerprint in reasons:
        outcome = f"**Ignored by comment** at {head}: {span(reasons[comment.fingerprint])}"
    elif any(old.fingerprint == comment.fingerprint for old in report.existing):
        outcome = f"**No longer blamed on this change:** at {head}, the base branch has this fault too."
    else:
        outcome = f"**{_heading(report)}:** preflux no longer finds this at {head}."
    headline = unmarked(comment.body).splitlines()[:1]
    return EditComment(comment.id, marked([], paragraphs(outcome, *(f"> {line}" for line in headline))))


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


class Suggestion(Struct, frozen=True):
    lines: Lines
    block: str


class Commenter:
    """Writes the comments of one pull request. GitHub commits one suggestion per line, so only the first gets one."""

    def __init__(self, diff: Diff) -> None:
        self._diff = diff
        self._suggested: list[Lines] = []

    def new_comments(self, finding: Diagnostic, room: int) -> list[NewComment]:
        """Empty for a finding that the diff has no place for."""
        if room < 1:
            return []
        offer = self._offer(finding)
        if 0 < len(offer) <= room and all(self._diff.part_of(part.lines) == part.lines for part in offer):
            return self._suggest(finding, offer)
        lines = None if finding.is_beside_its_cause else self._diff.part_of(_lines_of(finding))
        return [NewComment(lines, _plain(finding, lines))] if lines else []

    def upkeep(self, finding: Diagnostic, comments: Sequence[ReviewComment]) -> Iterator[EditComment | DeleteComment]:
        """For a finding that remains. A comment cannot be moved, so it suggests only while it is on the fix's lines."""
        places, offer = [comment.lines for comment in comments], self._offer(finding)
        bodies: dict[Lines | None, str]
        if offer and all(part.lines in places for part in offer):
            bodies = {new.lines: new.body for new in self._suggest(finding, offer)}
        else:
            lines = next(filter(None, places), None)
            bodies = {lines: _plain(finding, lines)}
        for comment in comments:
            if comment.lines not in bodies and not comment.has_replies:
                yield DeleteComment(comment.id)
            elif (body := bodies.pop(comment.lines, None) or _plain(finding, comment.lines)) != comment.body:
                yield EditComment(comment.id, body)

    def _offer(self, finding: Diagnostic) -> list[Suggestion]:
        offer = suggestions_for(finding.fix, self._diff)
        return [] if any(part.lines.shared_with(taken) for part in offer for taken in self._suggested) else offer

    def _suggest(self, finding: Diagnostic, offer: Sequence[Suggestion]) -> list[NewComment]:
        first, *rest = offer
        self._suggested += (part.lines for part in offer)
        placed = _is_at(finding, [part.lines for part in offer])
        texts = [in_full(finding, suggestion=first.block, parts=len(offer), placed=placed, label=EMERGENCY_LABEL)]
        texts += (later_part(finding, part.block, number, len(offer)) for number, part in enumerate(rest, 2))
        bodies = (marked([finding.fingerprint], text) for text in texts)
        return [NewComment(part.lines, body) for part, body in zip(offer, bodies, strict=True)]


def _plain(finding: Diagnostic, lines: Lines | None) -> str:
    placed = _is_at(finding, [lines] if lines else [])
    return marked([finding.fingerprint], in_full(finding, placed=placed, label=EMERGENCY_LABEL))


def _is_at(finding: Diagnostic, places: Collection[Lines]) -> bool:
    return any(map(_lines_of(finding).shared_with, places))


def _lines_of(finding: Diagnostic) -> Lines:
    return Lines(finding.path, finding.line, finding.end_line)


def suggestions_for(fix: ProvedFix | None, diff: Diff) -> list[Suggestion]:
    """All of the fix or nothing. It takes several where deleted lines lie within it: no suggestion may span those."""
    # A fix was proved whole, and of suggestions far from each other a reader could miss one.
    if not fix or fix.masked or len(fix.hunks) != 1:
        return []
    [hunk] = fix.hunks
    if not hunk.old or not suggestion(hunk.new):
        return []
    replacements = dict(enumerate(_replacements(hunk), hunk.line))
    runs: list[Lines] = []
    for line, old in enumerate(hunk.old, hunk.line):
        if replacements[line] == [old]:
            continue
        if runs and not diff.deletes_within(joined := Lines(hunk.path, runs[-1].first, line)):
            runs[-1] = joined
        else:
            runs.append(Lines(hunk.path, line, line))
    return [
        Suggestion(run, block)
        for run in runs
        if (block := suggestion([new for line in range(run.first, run.last + 1) for new in replacements[line]]))
    ]


def _replacements(hunk: Hunk) -> list[list[str]]:
    """What each old line becomes. Together they are the new lines."""
    if len(hunk.old) == len(hunk.new):
        return [[line] for line in hunk.new]
    becomes: list[list[str]] = [[] for _ in hunk.old]
    for _, start, end, new_start, new_end in SequenceMatcher(None, hunk.old, hunk.new).get_opcodes():
        for at, line in enumerate(hunk.new[new_start:new_end], start):
            becomes[max(min(at, end - 1), 0)].append(line)
    return becomes
