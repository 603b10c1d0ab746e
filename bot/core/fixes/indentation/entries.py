"""Reads a row as a key or list item at a given column, or as a mistyped one, and gives the cost of each reading."""

from __future__ import annotations

import re

from bot.core.fixes.indentation import costs
from bot.core.fixes.indentation.nesting import Level, Nesting
from bot.core.fixes.indentation.outline import Place
from bot.core.fixes.indentation.rows import Row, Value
from bot.core.fixes.indentation.scene import Scene

_FIRST_WORD = re.compile(r"[\w./-]*")
_KEY_AND_VALUE = re.compile(r"\w+[ :]\S+$")
_ACTION = re.compile(r"\{\{.*\}\}\s*")


def entry_columns(scene: Scene, nesting: Nesting, row: Row) -> list[int]:
    """Where the row could stand: beside an open level, or below a parent that waits for children."""
    columns = [level.column for level in nesting.levels() if level.is_list == bool(row.dashes)]
    if nesting.expects is Value.NONE:
        habit = scene.habits.list_offset if row.dashes else scene.habits.step
        columns += (
            [nesting.column + width for width in habit.likely] if nesting.level else [scene.margin, scene.outermost]
        )
        columns += [later.column for later in scene.rows_after(row) if later.column > nesting.column]
    return columns


def read_entry(
    scene: Scene, nesting: Nesting, row: Row, column: int, lead: int, moved: bool
) -> tuple[Nesting, float] | None:
    """None if YAML does not allow the row there, or if it was moved to where it does not fit."""
    entered = _enter(scene, nesting, column, bool(row.dashes))
    if entered is None:
        return None
    level, cost = entered
    misfit = False
    inner = [(dash, True) for dash in row.dashes[1:]] + [(lead, False)] * bool(row.dashes and row.key is not None)
    for offset, is_list in inner:
        misfit |= scene.probe.refuses_collection(level.entry_field, is_list)
        level = Level(column + offset, is_list, level.entry_field, level, Place(row.line, True))
    if row.gap:
        cost += scene.habits.dash_width.cost(lead - row.dashes[-1])
    if row.key is not None:
        if row.key in level.keys:
            if moved:
                return None
            cost += costs.REPEATED_KEY * (not level.has_repeat)
        cost += costs.UNFAMILIAR * scene.habits.is_unfamiliar(row, level.name, level.last_key)
        level = level.with_key(row.key, row.kind is not Value.NONE)
    if misfit or _refuses_value(scene, level, row):
        if moved:
            return None
        cost += _violation_cost(scene, row)
    if row.kind is Value.ENCLOSED and scene.outline.closing_line(row) is None:
        return None
    complete = row in scene.hidden_children or (
        row.kind is Value.ENCLOSED and scene.outline.closing_line(row) == row.line
    )
    return Nesting(level, None, None) if complete else Nesting(level, row, row.kind), cost


def boundary_cost(scene: Scene, nesting: Nesting, row: Row, column: int, moved: bool) -> float:
    """How unlikely a place this is for the first row of a run, or for the row after its last."""
    entered = _enter(scene, nesting, column, bool(row.dashes))
    if entered is None:
        return 0
    level, cost = entered[0], 0.0
    if moved:
        mapping = level.outer if level.is_list and level.outer else level
        cost += level.oddness / 2 + costs.UNCHECKED * (not scene.probe.names_keys(mapping.field))
        if row.kind is Value.NONE and any(child.key in level.last_child_keys for child in scene.rows_after(row)[:1]):
            cost += costs.PARALLEL
    is_first_child = nesting.expects is Value.NONE and level.outer is nesting.level
    if not is_first_child and row not in scene.troubled and level.parent != scene.outline.parents.get(row):
        cost += costs.REPARENTED
    return cost


def closing_cost(scene: Scene, nesting: Nesting) -> float:
    """What it costs to end the document here."""
    return _empty_cost(scene, nesting) + sum(map(_mirror_cost, nesting.levels()))


def _enter(scene: Scene, nesting: Nesting, column: int, is_list: bool) -> tuple[Level, float] | None:
    """The mapping or list that an entry at `column` opens or joins."""
    level = nesting.level
    if level is None:
        cost = 0 if column == scene.margin else costs.ODD_STEP if column == scene.outermost else costs.INDENTED_ROOT
        return Level(column, is_list, (), None, None, cost), cost
    if nesting.expects is Value.NONE and column + (is_list and not level.is_list) > level.column:
        habit = scene.habits.list_offset if is_list else scene.habits.step
        cost = oddness = habit.cost(column - level.column)
        if nesting.owner and scene.probe.refuses_collection(level.entry_field, is_list):
            cost += _violation_cost(scene, nesting.owner)
        parent = Place(nesting.owner.line, level.is_list) if nesting.owner else None
        return Level(column, is_list, level.entry_field, level, parent, oddness), cost
    cost = _empty_cost(scene, nesting)
    while level.outer and (level.column > column or (level.column == column and level.is_list and not is_list)):
        cost += _mirror_cost(level)
        level = level.outer.after_child(level)
    return (level, cost) if (level.column, level.is_list) == (column, is_list) else None


def _refuses_value(scene: Scene, level: Level, row: Row) -> bool:
    if row.kind is not Value.NONE:
        return scene.probe.refuses_value(level.entry_field, row)
    child = scene.hidden_children.get(row)
    return child is not None and scene.probe.refuses_collection(level.entry_field, child.is_item)


def _violation_cost(scene: Scene, row: Row) -> float:
    return costs.SYMPTOM if scene.is_asked_about(row) else costs.VIOLATION


def _empty_cost(scene: Scene, nesting: Nesting) -> float:
    if nesting.owner is None or nesting.text_column is not None or nesting.expects not in (Value.NONE, Value.BLOCK):
        return 0
    if nesting.owner in scene.outline.repeated and nesting.owner not in scene.emptied and not scene.document.problem:
        return 0  # The repeated key has a cost already, and both together must not justify a move.
    # A block scalar is hardly ever left empty on purpose.
    return (
        costs.EMPTIED_PARENT if nesting.owner in scene.emptied or nesting.expects is Value.BLOCK else costs.EMPTY_PARENT
    )


def _mirror_cost(level: Level) -> float:
    return costs.MIRROR if level.outer and len(level.keys) > 1 and level.keys == level.outer.last_child_keys else 0


def read_mistyped(scene: Scene, nesting: Nesting, row: Row) -> tuple[Nesting, float] | None:
    """The row may stand where it should, and lack a colon or a quote. None if nothing about it suggests that."""
    if not scene.document.problem or row.kind is Value.COMMENT or row.tabbed or row in scene.outline.text_owners:
        return None
    if _ACTION.fullmatch(row.content) and not (nesting.last_text and "{{" in nesting.last_text[0].content):
        return Nesting(nesting.level, None, Value.NONE), costs.MISTYPED_KEY
    is_garbled = row.kind is Value.INVALID or (row.kind is Value.ENCLOSED and not scene.outline.closing_line(row))
    if not is_garbled and (row.key is not None or row.kind is not Value.PLAIN):
        return None
    entered = _enter(scene, nesting, row.column, bool(row.dashes))
    if entered is None:
        return None
    level, cost = entered
    if row.dashes:
        level = Level(row.column + row.lead, False, level.entry_field, level)
    word = row.key or next(_FIRST_WORD.finditer(row.value))[0]
    if row.key is not None or _heads_a_mapping(scene, nesting, row) or _is_key(scene, nesting, level, row, word):
        cost += costs.MISTYPED_KEY
    else:
        cost += costs.MISTYPED
    level = level._replace(last_key=word)
    if is_garbled:
        return Nesting(level, None, Value.NONE), cost
    return Nesting(level, row, Value.NONE if word == row.value else Value.PLAIN), cost


def _heads_a_mapping(scene: Scene, nesting: Nesting, row: Row) -> bool:
    """Where a mapping may begin: `name web` with a key lined up below it, or `ports` with a key one step in."""
    below = next((later for later in scene.rows_after(row)[:1] if later.key), None)
    if below is None or not (row.dashes or nesting.expects is Value.NONE):
        return False
    step = below.column - row.column - row.lead
    return (
        bool(_KEY_AND_VALUE.match(row.value)) if step == 0 else step in scene.habits.step.likely and row.value.isalnum()
    )


def _is_key(scene: Scene, nesting: Nesting, level: Level, row: Row, word: str) -> bool:
    above = nesting.last_text[0] if nesting.last_text else nesting.owner
    in_mid_sentence = above and above.is_wrapped_prose and not above.content.rstrip().endswith(".")
    if in_mid_sentence and (row.value.count(" ") > 1 or row.value.endswith(".")):
        return False
    return word not in level.keys and (scene.habits.knows(word) or scene.probe.lists_key(level.field, word))
