"""The rows nested as they are written, with the places where that nesting makes no sense."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from msgspec import Struct, field

from bot.core.fixes.indentation.rows import Row, Value, closing_line
from bot.core.source.text import Text


class Place(NamedTuple):
    """A line's key, or its dash."""

    line: int
    is_item: bool


class Branch(Struct, eq=False):
    """A key, a list item or a line of text. The row `- name: a` is an item with a key inside."""

    row: Row | None
    column: int
    parent: Branch | None
    key: str | None = None
    is_item: bool = False
    holds: Value = Value.NONE
    children: list[Branch] = field(default_factory=list)
    named: dict[str, Branch] = field(default_factory=dict)

    @property
    def is_empty_parent(self) -> bool:
        return self.key is not None and self.holds is Value.NONE and not self.children


class Outline:
    def __init__(self, text: Text, rows: list[Row]) -> None:
        self.rows = rows
        self.root = Branch(None, -1, None)
        self.branches: list[Branch] = []
        self.text_owners: dict[Row, Branch] = {}
        """For a row that goes on with a value begun above, the branch that holds the value."""
        self.closing_lines: dict[Row, int | None] = {}
        self.parents: dict[Row, Place | None] = {}
        self.suspects: set[Row] = set()
        self.repeated: set[Row] = set()
        """Every copy of a repeated key."""
        self._text, self._last = text, self.root
        for row in rows:
            self._read(row)

    def closing_line(self, row: Row) -> int | None:
        if row not in self.closing_lines:
            self.closing_lines[row] = closing_line(self._text, row)
        return self.closing_lines[row]

    def emptied(self, symptoms: Iterable[Row]) -> set[Row]:
        """The empty parents that stand nearest above a symptom, at its level: they lost their children."""
        wanted, found = set(symptoms), set()
        for parent in {branch.parent for branch in self.branches if branch.row in wanted and branch.parent}:
            empty = None
            for child in parent.children:
                if child.is_empty_parent:
                    empty = child.row
                # An empty key that is written twice is not a sign of lost children.
                if empty and child.row in wanted and not (child.is_empty_parent and child.row in self.repeated):
                    found.add(empty)
        return found

    def _read(self, row: Row) -> None:
        if self._goes_on(row):
            self._add_text(row)
        elif row.kind is not Value.COMMENT:
            self._add_entry(row)
        elif row.tabbed:
            self.suspects.add(row)

    def _goes_on(self, row: Row) -> bool:
        last = self._last
        if last.holds is Value.ENCLOSED and last.row:
            return row.line <= (self.closing_line(last.row) or 0)
        if last.holds is Value.PLAIN and row.key is None and row.kind is not Value.COMMENT:
            return row.column > last.column
        return last.holds is Value.BLOCK and row.column > last.column

    def _add_text(self, row: Row) -> None:
        owner = self._last
        if owner.holds is Value.BLOCK and owner.children:
            if row.column < owner.children[0].column:
                self.suspects.add(row)
        elif owner.holds is Value.PLAIN and row.dashes and owner.is_item:
            self.suspects.add(row)
        self.text_owners[row] = owner
        self.branches.append(branch := Branch(row, row.column, owner))
        owner.children.append(branch)

    def _add_entry(self, row: Row) -> None:
        column, parent = len(row.indent.expandtabs(2)), self._last
        while parent.parent and parent.column >= column:
            if parent.column == column and row.dashes and parent.key is not None and parent.holds is Value.NONE:
                break
            parent = parent.parent
        self.parents[row] = Place(parent.row.line, parent.is_item) if parent.row else None
        for dash in row.dashes:
            parent = self._attach(row, Branch(row, column + dash, parent, is_item=True))
        if row.key is not None:
            parent = self._attach(row, Branch(row, column + row.lead, parent, row.key))
        elif not row.dashes:
            parent = self._attach(row, Branch(row, parent.column, parent))
        parent.holds = row.kind
        self._last = parent
        if row.tabbed or row.kind is Value.INVALID or "\t" in row.gap:
            self.suspects.add(row)

    def _attach(self, row: Row, branch: Branch) -> Branch:
        parent = branch.parent or self.root
        before = parent.children[-1] if parent.children else branch
        if parent.holds is not Value.NONE:
            self.suspects.update([row, parent.row or row])
        elif (before.column, before.is_item) != (branch.column, branch.is_item):
            self.suspects.add(row)
        elif before is not branch and not (row.is_entry and before.row and before.row.is_entry):
            self.suspects.add(row)  # A value on a line of its own has no siblings.
        if branch.key is not None and (first := parent.named.setdefault(branch.key, branch)) is not branch:
            self.repeated.update([row, first.row or row])
        parent.children.append(branch)
        self.branches.append(branch)
        return branch
