"""All that is known about a document before any line is moved."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from itertools import pairwise

from bot.core.fixes.indentation.faults import Probe, SchemaCheck
from bot.core.fixes.indentation.habits import Habits
from bot.core.fixes.indentation.outline import Branch, Outline
from bot.core.fixes.indentation.rows import Row, Value, read_rows
from bot.core.source.document import Document
from bot.core.source.text import Text

_NEIGHBOURING_LINES = 500
_LOOKAHEAD = 3
ROWS_BEFORE = 10
ROWS_AFTER = 8
SIBLINGS = 8
SIBLINGS_THAT_START = 2


class Scene:
    def __init__(self, text: Text, document: Document, near: Sequence[int], refused: SchemaCheck) -> None:
        self.text, self.document, self.refused = text, document, refused
        first, last = text.line_of(document.start), text.line_of(document.end - 1)
        self.outline = outline = Outline(text, read_rows(text, range(first, last + 1)))
        self.probe = Probe(outline, refused)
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
        self.emptied = outline.emptied(outline.repeated | (set() if document.problem else self.symptoms))
        last_rows = outline.rows[-1:] if lines and max(lines) >= last else []
        faulty = self.symptoms | outline.suspects | outline.repeated
        focus = _Focus(outline, {*faulty, *last_rows})
        parents = {branch.parent.row for branch in outline.branches if branch.row in outline.suspects and branch.parent}
        above = {row for row, below in pairwise(entries) if below in outline.suspects}
        self.troubled = {*faulty, *self.emptied, *parents, *above}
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


class _Focus:
    """The rows worth searching, so that the work follows the number of faults and not the document's length.

    They are the rows around each symptom, their ancestors, and the nearest siblings of all those.
    """

    def __init__(self, outline: Outline, symptoms: Collection[Row]) -> None:
        near: set[Row | None] = set()
        for at, row in enumerate(outline.rows):
            if row in symptoms:
                near.update(outline.rows[max(0, at - ROWS_BEFORE) : at + ROWS_AFTER + 1])
        lineage = _with_ancestors(branch for branch in outline.branches if branch.row in near)
        # An ancestor may belong inside any collection that is open just above it.
        above = _with_ancestors(one for one, following in pairwise(outline.branches) if following in lineage)
        in_play = near | _with_siblings(lineage, SIBLINGS) | _with_siblings(above, 1)
        self.rows = [row for row in outline.rows if row in in_play]
        """Any other row moves with the one of these above it."""
        self.starts = near | _with_siblings(lineage, SIBLINGS_THAT_START)
        """The rows at which a run may start."""


def _with_ancestors(branches: Iterable[Branch]) -> set[Branch]:
    found = set()
    for branch in branches:
        ancestor: Branch | None = branch
        while ancestor and ancestor not in found:
            found.add(ancestor)
            ancestor = ancestor.parent
    return found


def _with_siblings(lineage: set[Branch], reach: int) -> set[Row | None]:
    """The first sibling is always among them, as it sets the column."""
    rows = set()
    for parent in {branch.parent for branch in lineage if branch.parent}:
        rows.add(parent.children[0].row)
        for at, child in enumerate(parent.children):
            if child in lineage:
                rows.update(sibling.row for sibling in parent.children[max(0, at - reach) : at + reach + 1])
    return rows
