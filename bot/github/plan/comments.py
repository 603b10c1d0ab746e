"""Where a finding's inline comments stand, and whether they carry suggestions."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher

from bot.core.analysis.report import Diagnostic, Hunk, ProvedFix
from bot.github.plan.writes import DeleteComment, EditComment, NewComment
from bot.github.state.conversation import ReviewComment, marked
from bot.github.state.diff import Diff, Lines
from bot.report.markdown.finding import in_full, later_part
from bot.report.markdown.quoting import suggestion


@dataclass(frozen=True)
class Suggestion:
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
