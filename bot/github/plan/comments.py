"""Where a finding's inline comment stands, and whether it carries a suggestion."""

from __future__ import annotations

from bot.core.analysis.report import Diagnostic
from bot.github.conversation import Comment
from bot.github.diff import Diff, Lines
from bot.github.markers import marked, unmarked
from bot.github.writes import NewComment
from bot.report.markdown.finding import in_full
from bot.report.markdown.quoting import paragraphs, suggestion


class Commenter:
    """Words the comments of one pull request. GitHub commits one suggestion for a line, so the first has it."""

    def __init__(self, diff: Diff) -> None:
        self._diff = diff
        self._suggested: list[Lines] = []

    def new_comment(self, finding: Diagnostic) -> NewComment | None:
        """None for a finding that the diff has no place for."""
        replaced, _ = self._offer(finding)
        fix_is_in_diff = replaced and self._diff.part_of(replaced) == replaced
        lines = replaced if fix_is_in_diff else self._diff.part_of(_lines_of(finding))
        return NewComment(lines, self.body(finding, lines)) if lines else None

    def body(self, finding: Diagnostic, lines: Lines | None) -> str:
        """For a comment that stands on `lines`. A suggestion replaces exactly those."""
        replaced, block = self._offer(finding)
        if replaced and replaced == lines:
            self._suggested.append(replaced)
        else:
            block = None
        placed = bool(lines and lines.shared_with(_lines_of(finding)))
        return marked([finding.fingerprint], in_full(finding, suggestion=block, placed=placed))

    def _offer(self, finding: Diagnostic) -> tuple[Lines, str] | tuple[None, None]:
        # A fix was proved whole, and a reader can commit one suggestion without another.
        if not finding.fix or finding.fix.masked or len(finding.fix.hunks) != 1:
            return None, None
        hunk = finding.fix.hunks[0]
        lines, block = Lines(hunk.path, hunk.line, hunk.end_line), suggestion(hunk.new)
        if not block or not hunk.old or hunk.old == hunk.new or any(map(lines.shared_with, self._suggested)):
            return None, None
        return lines, block


def withdrawn(comment: Comment, head: str) -> str:
    """The text of a comment whose finding is gone, but which must stay for the sake of its replies."""
    headline = unmarked(comment.body).splitlines()[:1]
    return marked(
        [], paragraphs([f"**Looks repaired:** preflux no longer finds this at {head}.", *(f"> {h}" for h in headline)])
    )


def _lines_of(finding: Diagnostic) -> Lines:
    return Lines(finding.path, finding.line, finding.end_line)
