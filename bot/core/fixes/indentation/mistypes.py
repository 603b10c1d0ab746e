"""The rival of every repair: the row stands where it should, but lacks a colon or a quote, or is not YAML."""

from __future__ import annotations

import re

from bot.core.fixes.indentation import costs
from bot.core.fixes.indentation.entries import enter
from bot.core.fixes.indentation.nesting import Level, Nesting
from bot.core.fixes.indentation.rows import Row, Value
from bot.core.fixes.indentation.scene import Scene

_FIRST_WORD = re.compile(r"[\w./-]*")
_KEY_AND_VALUE = re.compile(r"\w+[ :]\S+$")
_ACTION = re.compile(r"\{\{.*\}\}\s*")


def read_mistyped(scene: Scene, nesting: Nesting, row: Row) -> tuple[Nesting, float] | None:
    """None if nothing about the row suggests it."""
    if not scene.document.problem or row.kind is Value.COMMENT or row.tabbed or row in scene.outline.text_owners:
        return None
    if _ACTION.fullmatch(row.content) and not (nesting.last_text and "{{" in nesting.last_text[0].content):
        return Nesting(nesting.level, None, Value.NONE), costs.MISTYPED_KEY
    is_garbled = row.kind is Value.INVALID or (row.kind is Value.ENCLOSED and not scene.outline.closing_line(row))
    if not is_garbled and (row.key is not None or row.kind is not Value.PLAIN):
        return None
    entered = enter(scene, nesting, row.column, bool(row.dashes))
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
