"""Picks the rows worth searching, so that the work follows the number of faults and not the document's length."""

from __future__ import annotations

from collections.abc import Collection

from bot.core.rules.indentation.outline import Branch, Outline
from bot.core.rules.indentation.rows import Row

ROWS_BEFORE = 10
ROWS_AFTER = 8
SIBLINGS = 8


def rows_in_play(outline: Outline, symptoms: Collection[Row]) -> list[Row]:
    """The rows around each symptom, their ancestors, and the nearest siblings of all those.

    Any other row moves with the row in play above it.
    """
    chosen: set[Row | None] = set()
    for at, row in enumerate(outline.rows):
        if row in symptoms:
            chosen.update(outline.rows[max(0, at - ROWS_BEFORE) : at + ROWS_AFTER + 1])
    lineage: set[Branch] = set()
    for branch in outline.branches:
        ancestor: Branch | None = branch if branch.row in chosen else None
        while ancestor and ancestor not in lineage:
            lineage.add(ancestor)
            ancestor = ancestor.parent
    for parent in {branch.parent for branch in lineage if branch.parent}:
        chosen.add(parent.children[0].row)
        for at, child in enumerate(parent.children):
            if child in lineage:
                chosen.update(sibling.row for sibling in parent.children[max(0, at - SIBLINGS) : at + SIBLINGS + 1])
    return [row for row in outline.rows if row in chosen]
