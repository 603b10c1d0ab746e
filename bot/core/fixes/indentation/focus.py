"""Picks the rows worth searching, so that the work follows the number of faults and not the document's length."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from itertools import pairwise

from bot.core.fixes.indentation.outline import Branch, Outline
from bot.core.fixes.indentation.rows import Row

ROWS_BEFORE = 10
ROWS_AFTER = 8
SIBLINGS = 8
SIBLINGS_THAT_START = 2


class Focus:
    """The rows around each symptom, their ancestors, and the nearest siblings of all those."""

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
