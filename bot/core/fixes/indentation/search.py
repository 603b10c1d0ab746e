"""The indentation repair: a search proposes cheap readings, and the real parser and schema check their edits."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Sequence
from itertools import groupby

from msgspec import Struct

from bot.core.fixes.indentation import costs
from bot.core.fixes.indentation.faults import Faults, SchemaCheck
from bot.core.fixes.indentation.outline import Row, Value
from bot.core.fixes.indentation.readings import Move, Reading, Role, readings
from bot.core.fixes.indentation.scene import Scene
from bot.core.source.document import Document
from bot.core.source.edits import Edit
from bot.core.source.tree import File

MAX_REPAIRS = 3
MAX_TRIALS = 40
SPARE_TRIALS = 2
MAX_TRIAL_LINES = 10_000

_CONFLICT_MARKER = re.compile(r"^(<{7}|>{7})( |\r?$)", re.MULTILINE)


class Repair(Struct, frozen=True):
    edits: tuple[Edit, ...]
    """They change only the white space at the start of a line, or after a list's dash."""
    lines: tuple[int, ...]
    """The lines changed, from 1, ascending."""
    only_reading: bool
    """Nothing else could have been meant, so the fix is safe."""


def repairs(file: File, document: Document, near: Sequence[int], refused: SchemaCheck) -> list[Repair]:
    """The likeliest repairs, best first, each giving other data. Empty when indentation is not the cause.

    `document` is one of the file's, or an indented region of it. `near` are the offsets of the symptoms, and
    `refused` gives the fields of some data that its schema refuses. It is also asked about fragments.
    """
    if not may_be_misindented(file, document):
        return []
    scene = Scene(file.text, document, near, refused)
    before = Faults.of(document.root, file.text, refused) if document.root else None
    found = readings(scene)
    # A repair has to beat the explanations that blame something other than indentation.
    rival = min((reading.cost for reading in found if not reading.is_repair), default=math.inf)
    rival += _unseen_cost(scene, before) if before else 0
    candidates = [reading for reading in found if reading.is_repair]
    trials, untried = _try_cheapest(scene, file.path, candidates, before)
    distinct: list[_Trial] = []
    for trial in trials:
        if trial.cost < rival and all(trial.faults.data != better.faults.data for better in distinct):
            distinct.append(trial)
    # If it parses, a repeated key may as well be a leftover, and an unknown field misspelt or too new.
    is_certain = not before and len(distinct) == 1 and _is_only_reading(distinct[0], trials, min(rival, untried))
    return [Repair(trial.edits, tuple(sorted(trial.lines)), is_certain) for trial in distinct[:MAX_REPAIRS]]


def may_be_misindented(file: File, document: Document) -> bool:
    if document.root is None and (document.problem is None or document.problem.past_limit):
        return False
    return not _CONFLICT_MARKER.search(file.text.chars, document.start, document.end)


def _try_cheapest(
    scene: Scene, path: str, candidates: list[Reading], before: Faults | None
) -> tuple[list[_Trial], float]:
    """The trials that survive and come near the best, cheapest first, and the cost of the first candidate left out."""
    budget = min(MAX_TRIALS, MAX_TRIAL_LINES // max(1, len(scene.outline.rows)))
    trials: list[_Trial] = []
    best = untried = math.inf
    for tried, reading in enumerate(candidates):
        if tried >= (budget if trials else budget + SPARE_TRIALS) or reading.cost > best + costs.CLEAR_LEAD:
            untried = reading.cost
            break
        if trial := _attempt(scene, path, reading, before):
            trials.append(trial)
            best = min(best, trial.cost)
    close = [trial for trial in trials if trial.cost <= best + costs.CLEAR_LEAD]
    return sorted(close, key=lambda trial: trial.cost), untried


def _is_only_reading(best: _Trial, trials: list[_Trial], runner_up: float) -> bool:
    if any(move.role is Role.TEXT for move in best.reading.moves):  # Text may stand at any depth.
        return False
    return runner_up > best.cost + costs.CLEAR_LEAD and all(trial.faults.data == best.faults.data for trial in trials)


class _Trial(Struct, frozen=True):
    reading: Reading
    cost: float
    edits: tuple[Edit, ...]
    lines: frozenset[int]
    faults: Faults


def _attempt(scene: Scene, path: str, reading: Reading, before: Faults | None) -> _Trial | None:
    """None unless the result parses, has no fault on a line that moved, and is better than `before`."""
    edits = _edits_for(scene, path, reading.moves)
    lines = frozenset(scene.text.line_of(edit.start) for edit in edits)
    after = Faults.after(edits, scene.text, scene.document, scene.refused)
    if after is None or lines & after.lines or (before and not _improves(scene, before, after, lines)):
        return None
    return _Trial(reading, reading.cost + _unseen_cost(scene, after), edits, lines, after)


def _unseen_cost(scene: Scene, faults: Faults) -> float:
    """The cost of the faults that the search could not see line by line."""
    out_of_play = faults.lines - {row.line for row in scene.rows}
    # A key that is written nowhere is not missing because of the indentation. The document may be a patch.
    written = {row.key for row in scene.rows}
    return costs.VIOLATION * len(out_of_play) + costs.MISSING * sum(key in written for _, key in faults.missing)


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


def _edits_for(scene: Scene, path: str, moves: Iterable[Move]) -> tuple[Edit, ...]:
    """Also for the comments, and for the rows outside the search, which move with the row above them."""
    edits = []
    by_row = {move.row: move for move in moves if move.role is not Role.COMMENT}
    columns = _columns(scene, by_row)
    for row in scene.outline.rows:
        if row not in columns:
            continue
        start, move = scene.text.start_of(row.line), by_row.get(row)
        if row.indent != (indent := " " * columns[row]):
            edits.append(Edit(path, start, start + len(row.indent), indent))
        if move and row.gap and move.role is Role.ENTRY and row.gap != (gap := " " * (move.lead - row.dashes[-1] - 1)):
            end = start + len(row.indent) + row.lead
            edits.append(Edit(path, end - len(row.gap), end, gap))
    return tuple(edits)


def _columns(scene: Scene, moves: dict[Row, Move]) -> dict[Row, int]:
    """The new column of each row that moves."""

    def is_comment(row: Row) -> bool:
        return row.kind is Value.COMMENT and row not in moves and row not in scene.outline.text_owners

    in_play, shift = set(scene.rows), 0
    columns: dict[Row, int] = {}
    comments: list[Row] = []
    above: Row | None = None
    for are_comments, rows in groupby(scene.outline.rows, is_comment):
        if are_comments:
            comments = list(rows)
            continue
        for row in rows:
            if row in moves:
                columns[row] = moves[row].column
                shift = columns[row] - row.column
            elif row in in_play:
                shift = 0
            elif shift:
                columns[row] = max(scene.margin, row.column + shift)
            if comments:
                columns |= _comment_columns(scene, comments, above, row, columns)
            above, comments = row, []
    return columns | _comment_columns(scene, comments, above, None, columns)


def _comment_columns(
    scene: Scene, comments: list[Row], above: Row | None, below: Row | None, columns: dict[Row, int]
) -> dict[Row, int]:
    """A comment moves if it was shifted with the next row, or lies inside a run and out of line with the result."""
    before, after = (columns.get(row, row.column) - row.column if row else 0 for row in (above, below))
    target = columns.get(below, below.column) if below else scene.margin
    found = {}
    for comment in comments:
        if comment.tabbed and scene.document.problem:
            found[comment] = target if comment.content else 0
        elif below and after and comment.indent == below.indent:
            found[comment] = target
        elif after and before == after and comment.column not in (scene.margin, target):
            found[comment] = max(scene.margin, comment.column + after)
    return found
