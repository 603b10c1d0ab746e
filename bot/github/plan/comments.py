"""Where a finding's inline comments stand, and whether they carry suggestions."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence

from bot.core.analysis.report import Diagnostic
from bot.github.plan.suggestions import Suggestion, suggestions_for
from bot.github.plan.writes import DeleteComment, EditComment, NewComment
from bot.github.state.conversation import ReviewComment, marked
from bot.github.state.diff import Diff, Lines
from bot.report.markdown.finding import in_full, later_part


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
        lines = self._diff.part_of(_lines_of(finding))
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
        texts = [in_full(finding, suggestion=first.block, parts=len(offer), placed=placed)]
        texts += (later_part(finding, part.block, number, len(offer)) for number, part in enumerate(rest, 2))
        return [
            NewComment(part.lines, marked([finding.fingerprint], text)) for part, text in zip(offer, texts, strict=True)
        ]


def _plain(finding: Diagnostic, lines: Lines | None) -> str:
    return marked([finding.fingerprint], in_full(finding, placed=_is_at(finding, [lines] if lines else [])))


def _is_at(finding: Diagnostic, places: Collection[Lines]) -> bool:
    return any(map(_lines_of(finding).shared_with, places))


def _lines_of(finding: Diagnostic) -> Lines:
    return Lines(finding.path, finding.line, finding.end_line)
