"""Makes a reading's edits, and lets the real parser and the whole schema judge the result."""

from __future__ import annotations

from msgspec import Struct

from bot.core.fixes.indentation import costs
from bot.core.fixes.indentation.faults import Faults
from bot.core.fixes.indentation.readings import Reading
from bot.core.fixes.indentation.rewrite import edits_for
from bot.core.fixes.indentation.scene import Scene
from bot.core.source.document import read_document
from bot.core.source.edits import Edit, apply_edits
from bot.core.source.text import Text


class Trial(Struct, frozen=True):
    reading: Reading
    cost: float
    edits: tuple[Edit, ...]
    lines: frozenset[int]
    faults: Faults


def attempt(scene: Scene, path: str, reading: Reading, before: Faults | None) -> Trial | None:
    """None unless the result parses, has no fault on a line that moved, and is better than `before`."""
    edits = edits_for(scene, path, reading.moves)
    lines = frozenset(scene.text.line_of(edit.start) for edit in edits)
    text, start = Text(apply_edits(scene.text.chars, edits)), scene.document.start
    end = scene.document.end + len(text.chars) - len(scene.text.chars)
    root = read_document(text.chars[start:end], start).root
    if root is None:
        return None
    after = Faults.of(root, text, scene.misfits)
    if lines & after.lines or (before and not _improves(scene, before, after, lines)):
        return None
    return Trial(reading, reading.cost + unseen_cost(scene, after), edits, lines, after)


def unseen_cost(scene: Scene, faults: Faults) -> float:
    """The cost of the faults that the search could not see line by line."""
    out_of_play = faults.lines - {row.line for row in scene.rows}
    # A key that is written nowhere is not missing because of a slip. The document may be a patch.
    written = {row.key for row in scene.rows}
    return costs.MISFIT * len(out_of_play) + costs.MISSING * sum(key in written for _, key in faults.missing)


def _improves(scene: Scene, before: Faults, after: Faults, moved: frozenset[int]) -> bool:
    """Whether it makes no new fault, and cures one of those asked about. To hide it inside another is no cure."""
    uncovered = {line for inside in before.misfit.values() for line in inside}
    if after.repeated - before.repeated or after.misfit.keys() - before.lines - uncovered:
        return False
    asked = before.lines & {row.line for row in scene.symptoms}
    if any(line in asked and not moved.isdisjoint(inside) for line, inside in after.misfit.items()):
        return False
    cured = (before.repeated - after.repeated) | (before.misfit.keys() - after.misfit.keys())
    return bool(asked & cured or before.missing - after.missing) if asked else after.data != before.data
