"""Finds a key whose line was lost, so that its children stand without it, whether the document still parses or not.

To move those children would give other data, so it tries a line above each run near the fault. The key is one that the
change deleted there, or one that the schema declares for such children. Where two fit alike, as `limits` and `requests`
do, the finding names both and has no fix. A key that is put back is never a safe fix.

Where no schema lists the keys, as in a release's `values`, only an earlier version of the file can name one. A lost key
goes unnoticed if its children fit where they land, or become more text of the value above.
"""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import cache, partial
from itertools import islice
from typing import Any, NamedTuple

from msgspec import Struct

from bot.core.fixes.indentation.faults import Faults
from bot.core.fixes.indentation.outline import Branch, Row, Value
from bot.core.fixes.indentation.scene import Scene
from bot.core.kube.schemas.constraints import is_base64
from bot.core.source.alignment import line_diff
from bot.core.source.edits import Edit
from bot.core.source.tree import File
from bot.core.source.values import Field

MAX_PLACES = 60
MAX_TRIALS = 60
MAX_TRIAL_LINES = 20_000

_UNNAMED = "any key"
_KEY_ALONE = re.compile(r"( *)([\w./-]+):\s*(#.*)?\s*")
# Of keys that take the same children, these are the usual one and the rare ones.
_USUAL = {"containers", "data", "resources"}
_RARE = {"binaryData", "ephemeralContainers", "overhead", "startupProbe"}
_LABEL = re.compile(r"app$|(app|pod-security)\.kubernetes\.io/")


class Score(NamedTuple):
    """How well a document fits. The less, the better."""

    faults: int
    undeclared: int
    """Keys that the schema merely allows, such as labels, or does not know."""


class LostParent(Struct, frozen=True):
    name: str
    line: int
    """Of its first child."""
    edit: Edit
    score: Score
    takes_any_key: bool
    is_known: bool
    """The file had this very line before the change."""
    rank: tuple[int, ...]
    """Chooses between those with the same score. The least is the likeliest."""

    @property
    def is_named(self) -> bool:
        """Where no schema lists the keys, all that can be told is that there may have been one."""
        return self.name != _UNNAMED

    def beats(self, moved: Score) -> bool:
        """Where moving the children fits as well, they stay only if no schema says where they belong."""
        return self.score < moved or (self.score == moved and (self.is_known or self.takes_any_key))


class _Place(Struct, frozen=True):
    """Where a key could have stood: above `rows`, at `column`."""

    rows: Sequence[Row]
    column: int
    parent: Branch

    @property
    def keys(self) -> list[str]:
        """Of the children; in a list, of its first item."""
        first = self.rows[0]
        found = []
        for row in self.rows:
            if row is not first and row.dashes and row.column == first.column and first.dashes:
                break
            if row.key and row.column + row.lead == first.column + first.lead:
                found.append(row.key)
        return found


class ParentSearch:
    def __init__(self, scene: Scene) -> None:
        self._scene, self._rows, self._outline = scene, scene.entries, scene.outline
        heading = {key: each.row.value.strip("\"'") for key, each in scene.outline.root.named.items() if each.row}
        self._names = cache(partial(scene.schema.names, heading))
        self._branches = {branch.row: branch for branch in scene.outline.branches}
        self._outermost = {branch.row: branch for branch in reversed(scene.outline.branches)}
        # The children of a lost first key stand two steps in, and a short document may show no other step.
        parents = (each for each in scene.outline.branches if each.key and each.holds is Value.NONE and each.children)
        shown = (child.column - each.column for each in parents if not (child := each.children[0]).is_item)
        steps = {2, scene.habits.step.usual, min(shown, default=4)}
        self._steps = {False: steps, True: {0, *steps, *scene.habits.list_offset.likely}}

    def best(self, earlier: File | None) -> list[LostParent]:
        """Those with the best score, the likeliest first. `earlier` is the file before the change, if it is known."""
        budget = min(MAX_TRIALS, max(2, MAX_TRIAL_LINES // max(1, len(self._rows))))
        guesses = ((place, name) for place in islice(self._places(), MAX_PLACES) for name in self._candidates(place))
        known = self._deleted_keys(earlier) if earlier else ()
        attempts = [self._attempt(*each, is_known=True) for each in islice(known, budget)]
        attempts += [self._attempt(*each, is_known=False) for each in islice(guesses, budget)]
        found = sorted(filter(None, attempts), key=lambda each: (each.score, each.rank, each.edit))
        distinct = {each.edit: each for each in reversed(found) if each.score == found[0].score}
        return [each for each in found if distinct.get(each.edit) is each]

    def score(self, faults: Faults) -> Score:
        return Score(faults.count, self._undeclared(faults.data, ()))

    def _places(self) -> Iterator[_Place]:
        """Above each run of rows that holds a symptom, or ends or starts right beside one."""
        rows, seen, faulty = self._rows, set[int](), self._scene.symptoms | self._outline.suspects
        for symptom in (at for at, row in enumerate(rows) if row in faulty):
            for start in (symptom, symptom - 1, symptom + 1):
                least = rows[start].column if 0 < start < len(rows) else -1
                for at in range(start, max(0, start - MAX_PLACES * 10), -1) if least >= 0 else ():
                    if rows[at].column <= least and rows[at].is_entry:
                        least = rows[at].column
                        if at not in seen:
                            seen.add(at)
                            steps = self._steps[bool(rows[at].dashes)]
                            yield from self._places_above(at, {least - step for step in steps})

    def _places_above(self, at: int, columns: set[int]) -> Iterator[_Place]:
        first, above = self._rows[at], self._branches.get(self._rows[at - 1])
        if above is None:
            return
        # It was the first key below its parent, or else the next after one of those that are still open.
        is_parent = above.key is not None and above.holds is Value.NONE
        parents = {column: above for column in columns if is_parent and column > above.column}
        while above.parent:
            if above.key is not None and above.column in columns:
                parents[above.column] = above.parent
            above = above.parent
        for column, parent in parents.items():
            end = at + 1
            while end < len(self._rows) and _is_inside(self._rows[end], column, first):
                end += 1
            yield _Place(self._rows[at:end], column, parent)

    def _deleted_keys(self, earlier: File) -> Iterator[tuple[_Place, str]]:
        """The keys with children that the change took out."""
        lines = [row.line for row in self._rows]
        for block in line_diff(earlier, self._scene.file).edits:
            at = bisect_right(lines, block.new.start)
            if not block.new and 0 < at < len(lines):
                deleted = earlier.text.lines[block.old.start : block.old.stop]
                for found in filter(None, map(_KEY_ALONE.fullmatch, deleted)):
                    if _is_inside(self._rows[at], column := len(found[1]), self._rows[at]):
                        yield from ((place, found[2]) for place in self._places_above(at, {column}))

    def _candidates(self, place: _Place) -> Iterator[str]:
        field, is_list = _field_of(place.parent), bool(place.rows[0].dashes)
        if not (declared := self._names(field)):
            yield from [_UNNAMED] if self._is_out_of_line(place) else []
            return
        written = {each.key for each in place.parent.children if each.column == place.column}
        for name in (name for name in declared if name not in written and (field or name != "status")):
            inner = self._names((*field, name, 0) if is_list else (*field, name))
            # One child may have a mistake of its own.
            is_mostly_known = 2 * len(set(place.keys).difference(inner)) < len(place.keys)
            if is_mostly_known if inner else not self._scene.probe.refuses_collection((*field, name), is_list):
                yield name

    def _attempt(self, place: _Place, name: str, *, is_known: bool) -> LostParent | None:
        text, field, first = self._scene.file.text, (*_field_of(place.parent), name), place.rows[0]
        line = self._top_of(place)
        start = text.start_of(line)
        edit = Edit(self._scene.file.path, start, start, f"{' ' * place.column}{name}:{text.ending_near(line)}")
        before, after = self._scene.faults, self._scene.faults_after([edit])
        if after is None or line in after.lines:
            return None
        inside = range(line, place.rows[-1].line + 2)
        declares = bool(self._names((*field, 0) if first.dashes else field))
        if 2 * len(after.lines.intersection(inside)) >= max(1, len(place.keys)) or after.repeated.intersection(inside):
            return None
        if before and after.count >= before.count:
            return None
        if before and not is_known and not self._is_called_for(place, before, after, declares=declares):
            return None
        undeclared = self._undeclared(after.data, ()) - (name not in self._names(field[:-1]))
        is_odd = place.parent.key is not None and place.column - place.parent.column not in self._steps[False]
        rank = (not is_known, name == _UNNAMED, _rarity(name, place), not self._starts_a_group(place), is_odd)
        score, takes_any_key = Score(after.count, undeclared), bool(place.keys) and not declares
        return LostParent(name, first.line, edit, score, takes_any_key, is_known, rank)

    def _is_called_for(self, place: _Place, before: Faults, after: Faults, *, declares: bool) -> bool:
        """In a document that parses, one unknown key has likelier causes than a parent that would take anything."""
        if self._is_out_of_line(place):
            return True
        repeats = (len(before.repeated) - len(after.repeated)) // 2
        if repeats:
            is_copy = sum(row.content == place.rows[0].content for row in self._outline.repeated) > 1
            return repeats > 1 or (not is_copy and (declares or _field_of(place.parent)[-1:] == ("resources",)))
        # The last key of a list's item more likely belongs within that item than after the list.
        holder = self._outermost[place.rows[0]].parent
        is_likely = declares and not (holder and holder.is_item)
        return is_likely or before.count - after.count > 1 or place.parent is self._outline.root

    def _is_out_of_line(self, place: _Place) -> bool:
        """Whether its rows stand where no child of the line above would."""
        first = self._outermost[place.rows[0]]
        if first.row in self._outline.suspects or first.row in self._outline.text_owners or first.parent is None:
            return True
        is_first = first.parent is place.parent and first.parent.children[0] is first
        return is_first and place.column > place.parent.column

    def _starts_a_group(self, place: _Place) -> bool:
        """After a blank line, or where keys that were in alphabetical order start again."""
        first = self._outermost[place.rows[0]]
        siblings = first.parent.children if first.parent else [first]
        before = siblings[max(0, siblings.index(first) - 1)]
        return place.rows[0].after_blank or (before.key or "") > (first.key or "")

    def _top_of(self, place: _Place) -> int:
        """The first line of its rows, with the comments that are indented like them."""
        line, text = place.rows[0].line, self._scene.file.text
        while line > 1 and re.match(rf" {{{place.column + 1},}}#", text.content_of(line - 1)):
            line -= 1
        return line

    def _undeclared(self, data: Any, field: Field) -> int:
        if isinstance(data, list):
            return sum(self._undeclared(item, (*field, 0)) for item in data)
        if not isinstance(data, dict):
            return 0
        declared = self._names(field)
        return sum((key not in declared) + self._undeclared(value, (*field, key)) for key, value in data.items())


def _is_inside(row: Row, column: int, first: Row) -> bool:
    return row.column > column or (row.column == column == first.column and bool(row.dashes))


def _field_of(branch: Branch) -> Field:
    return (*_field_of(branch.parent), 0 if branch.is_item else branch.key or "") if branch.parent else ()


def _rarity(name: str, place: _Place) -> int:
    if name == "stringData":
        return -2 * any(row.kind is not Value.PLAIN or not is_base64(row.value) for row in place.rows)
    are_labels = any(map(_LABEL.match, place.keys)) or not any("/" in key for key in place.keys)
    is_usual = name in _USUAL or name == ("labels" if are_labels else "annotations")
    return (name in _RARE) - is_usual
