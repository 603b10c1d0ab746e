"""All that is known about a document before any line is moved."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

from bot.core.fixes.indentation.focus import Focus
from bot.core.fixes.indentation.habits import Habits
from bot.core.fixes.indentation.outline import Outline
from bot.core.fixes.indentation.probe import Misfits, Probe
from bot.core.fixes.indentation.rows import Row, Value, read_rows
from bot.core.source.document import Document
from bot.core.source.text import Text

_NEIGHBOURING_LINES = 500
_LOOKAHEAD = 3


class Scene:
    def __init__(self, text: Text, document: Document, near: Sequence[int], misfits: Misfits) -> None:
        self.text, self.document, self.misfits = text, document, misfits
        first, last = text.line_of(document.start), text.line_of(document.end - 1)
        self.outline = outline = Outline(text, read_rows(text, range(first, last + 1)))
        self.probe = Probe(outline, misfits)
        is_region = first > 1 and not text.content_of(first - 1).startswith("---")
        entries = [row for row in outline.rows if row.kind is not Value.COMMENT]
        self.outermost = min((row.column for row in entries), default=0)
        self.margin = self.outermost if is_region else 0
        """No line may move left of this column."""

        around = (
            range(max(1, first - _NEIGHBOURING_LINES), first),
            range(last + 1, min(len(text.lines), last + _NEIGHBOURING_LINES) + 1),
        )
        self.habits = Habits([outline, *(Outline(text, read_rows(text, lines)) for lines in around)])

        lines = {text.line_of(offset) for offset in near}
        self.symptoms = {row for row in outline.rows if row.line in lines}
        self.bereft = outline.bereft(outline.repeated | (set() if document.problem else self.symptoms))
        last_rows = outline.rows[-1:] if lines and max(lines) >= last else []
        faulty = self.symptoms | outline.suspects | outline.repeated
        focus = Focus(outline, {*faulty, *last_rows})
        parents = {branch.parent.row for branch in outline.branches if branch.row in outline.suspects and branch.parent}
        above = {row for row, below in pairwise(entries) if below in outline.suspects}
        self.troubled = {*faulty, *self.bereft, *parents, *above}
        """The rows that do not look right where they are."""
        self.rows, self.starts = focus.rows, focus.starts

        in_play = set(self.rows)
        self.hidden_children = {
            branch.row: first_child
            for branch in outline.branches
            if branch.row in in_play and branch.children and (first_child := branch.children[0]).row not in in_play
        }
        """The first child of each row whose children are not in play."""
        places = [at for at, row in enumerate(outline.rows) if row in in_play]
        self.weights = {outline.rows[at]: end - at for at, end in pairwise([*places, len(outline.rows)])}
        """How many rows move when a row in play does."""
        self._next = dict(pairwise(entries))

    def is_asked_about(self, row: Row) -> bool:
        """Whether the row is itself at fault. A syntax error's offsets tell only where the parser gave up."""
        return row in self.symptoms and not self.document.problem

    def rows_after(self, row: Row) -> list[Row]:
        """The next few rows, whose columns hint at where this one belongs."""
        found: list[Row] = []
        while len(found) < _LOOKAHEAD and row in self._next:
            found.append(row := self._next[row])
        return found
