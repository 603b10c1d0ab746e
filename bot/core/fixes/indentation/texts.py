"""Reads a row as more of a value that began above it."""

from __future__ import annotations

import re

from bot.core.fixes.indentation import costs
from bot.core.fixes.indentation.nesting import Nesting
from bot.core.fixes.indentation.rows import Row, Value
from bot.core.fixes.indentation.scene import Scene

_OPENS = re.compile(r"([:{\[(|\\]|\b(then|do|else))\s*$")
_CLOSES = re.compile(r"[}\])]|(fi|done|else|elif|esac)\b")


def is_text(nesting: Nesting, row: Row, column: int) -> bool:
    """Whether YAML would take the row, at this column, for part of the value above."""
    if nesting.expects is Value.ENCLOSED:
        return True
    if nesting.expects is Value.BLOCK:
        return column > nesting.column if nesting.text_column is None else column >= nesting.text_column
    if row.kind is Value.COMMENT or column <= nesting.column:
        return False
    return nesting.expects is Value.PLAIN or (nesting.expects is Value.NONE and not row.is_entry)


def text_columns(scene: Scene, nesting: Nesting, row: Row) -> list[int]:
    if nesting.expects in (None, Value.ENCLOSED) or (nesting.expects is not Value.BLOCK and row.key is not None):
        return []
    step, later = scene.habits.step.usual, scene.rows_after(row)
    start = nesting.text_column or nesting.column + step
    columns = [start, *(other.column for other in later[:1])]
    if nesting.last_text:
        columns += [nesting.last_text[1], nesting.last_text[1] + step]
    # The row may head a run in which a later line is the outermost.
    columns += [start + row.column - other.column for other in later if other.column < row.column]
    return [column for column in columns if is_text(nesting, row, column)]


def read_text(scene: Scene, nesting: Nesting, row: Row, column: int) -> tuple[Nesting, float] | None:
    owner = nesting.owner
    if owner is None or nesting.level is None:
        return None
    if nesting.expects is Value.NONE:
        return _read_lone_value(scene, nesting, row, column)
    owner_shift = nesting.column - owner.column - (owner.lead if owner.key is not None else sum(owner.dashes[-1:]))
    cost = _unevenness(scene, nesting, row, column, owner_shift)
    written_owner = scene.outline.text_owners.get(row)
    was_text = written_owner is not None and written_owner.row is owner
    if nesting.expects is Value.ENCLOSED:
        if row.line >= (scene.outline.closing_line(owner) or 0):
            return Nesting(nesting.level, None, None), cost
    elif nesting.expects is Value.PLAIN:
        if row.key is not None or row.content.rstrip().endswith(":"):
            return None
        if nesting.text_column is None and not owner.is_wrapped_prose:
            if not was_text:
                return None
            cost += costs.SWALLOWED * bool(row.dashes)
    elif column != row.column + owner_shift or (owner_shift and not was_text) or scene.is_asked_about(row):
        cost += _swallowing_cost(scene, nesting, row)
    elif owner_shift and row.key and _stands_at_a_level(nesting, row) and not _is_among_entries(nesting):
        cost += costs.SWALLOWED_BY_YAML  # The block seems to have taken it in only as its key is misindented.
    return Nesting(nesting.level, owner, nesting.expects, nesting.text_column or column, (row, column)), cost


def _read_lone_value(scene: Scene, nesting: Nesting, row: Row, column: int) -> tuple[Nesting, float] | None:
    closes = scene.outline.closing_line(row) if row.kind is Value.ENCLOSED else 0
    if row.kind is Value.INVALID or closes is None:
        return None
    cost = costs.LONE_VALUE + scene.habits.step.cost(column - nesting.column)
    if closes == row.line or row in scene.hidden_children:
        return Nesting(nesting.level, None, None), cost
    return Nesting(nesting.level, row, row.kind), cost


def _unevenness(scene: Scene, nesting: Nesting, row: Row, column: int, owner_shift: int) -> float:
    """Text that keeps its place under its key has no cost, so that its own layout is never a reason to move it."""
    if nesting.last_text is None or nesting.text_column is None:
        return scene.habits.step.cost(column - nesting.column)
    previous, start = nesting.last_text
    if column - row.column == start - previous.column == owner_shift:
        return 0
    step = scene.habits.step.usual
    if _OPENS.search(previous.content):
        expected = [start + previous.lead + step, *[start + previous.lead] * bool(row.dashes)]
    elif _CLOSES.match(row.content):
        expected = [start - step]
    elif row.dashes and previous.key and not previous.dashes:
        expected = [start - row.lead]
    else:
        expected = [start + (previous.lead if previous.key and not row.dashes else 0)]
    if column in expected:
        return 0
    is_outdent = column < start and (column - nesting.text_column) % step == 0
    return costs.UNEVEN_TEXT * (0.5 if is_outdent else 2)


def _swallowing_cost(scene: Scene, nesting: Nesting, row: Row) -> float:
    """The cost of taking into a block scalar a row that was written as a key or an item."""
    if " " in (row.key or "") or not (row.key or (row.dashes and _stands_at_a_level(nesting, row))):
        return 0
    level = nesting.level_at(row.column)
    later = scene.rows_after(row)
    if row.kind is not Value.NONE and later and later[0].column >= (nesting.text_column or nesting.column + 1):
        return 0  # The text goes on below it.
    if level and row.key and row.key not in level.keys and scene.probe.lists_key(level.field, row.key):
        return costs.SWALLOWED
    return costs.SWALLOWED_BY_YAML if _is_among_entries(nesting) else costs.SWALLOWED


def _stands_at_a_level(nesting: Nesting, row: Row) -> bool:
    return any((level.column, level.is_list) == (row.column, bool(row.dashes)) for level in nesting.levels())


def _is_among_entries(nesting: Nesting) -> bool:
    return nesting.last_text is None or nesting.last_text[0].is_entry
