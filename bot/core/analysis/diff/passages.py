"""Writes differences as the lines of a diff, each passage under the place in the object where it stands."""

from __future__ import annotations

import json
import re
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

from bot.core.analysis.diff.changes import Passage
from bot.core.analysis.diff.differences import ABSENT, Difference, is_encrypted, name_of
from bot.core.analysis.redaction.masks import MASK
from bot.core.analysis.redaction.object_redactor import ObjectRedactor
from bot.core.memo import grouped
from bot.core.source.alignment import aligned, common_start
from bot.core.source.scalars import Dialect, resolve
from bot.core.source.values import Data, Field, Unknown, map_scalars, value_at

_CONTEXT = 2
_LONGEST_CONTEXT = 100
_CUT = 40
_NEEDS_QUOTES = re.compile(r"""^$|^[\s!&*?|>'"%@`#,\[\]{}]|^-( |$)|: | #|[\s:]$""")
_HIDDEN_CHANGE = "  # changed"


class Writer:
    """For one object. `data` is its newest version."""

    def __init__(self, data: Data, redactor: ObjectRedactor) -> None:
        self._data, self._redactor = data, redactor

    def whole(self) -> Passage:
        return Passage("", tuple(f"+{line}" for line in _block(self._shown(self._data, ()))))

    def passages(self, found: Sequence[Difference]) -> Iterator[Passage]:
        groups = grouped(found, lambda each: (True, each.field) if self._is_text(each) else (False, each.field[:-1]))
        changed = {each.field[:depth] for each in found for depth in range(len(each.field) + 1)}
        for (is_text, place), group in groups.items():
            if is_text:
                yield from (passage for each in group for passage in self._by_line(each))
            else:
                lines = [line for each in group for line in self._lines(each)]
                yield Passage(self._where(place), (*self._context(place, changed), *lines))

    def _is_text(self, difference: Difference) -> bool:
        texts = [_text(difference.old), _text(difference.new)]
        return all(texts) and any("\n" in text for text in texts) and not self._redactor.covers(difference.field)

    def _by_line(self, difference: Difference) -> Iterator[Passage]:
        """It compares the unmasked lines, so that a changed secret is noticed, and shows the masked ones."""
        texts = _text(difference.old), _text(difference.new)
        true: list[list[Hashable]] = [list(text.split("\n")) for text in texts]
        old, new = (self._redactor.over(text, difference.field).split("\n") for text in texts)
        where, lines = self._where(difference.field), list[str]()
        edits = [(before, after) for before, after, is_equal in aligned(*true) if not is_equal]
        end = len(new) - (new[-1] == "")
        for number, (before, after) in enumerate(edits):
            lines = lines or [f" {line}" for line in new[max(0, after.start - _CONTEXT) : after.start]]
            lines += _exchange(old[before.start : before.stop], new[after.start : after.stop])
            following = edits[number + 1][1].start if number + 1 < len(edits) else None
            if following is not None and following - after.stop <= 2 * _CONTEXT:
                lines += [f" {line}" for line in new[after.stop : following]]
            else:
                lines += [f" {line}" for line in new[after.stop : min(end, after.stop + _CONTEXT)]]
                yield Passage(where, tuple(lines))
                lines = []

    def _lines(self, difference: Difference) -> list[str]:
        old, new = (self._entry(difference.field, value) for value in (difference.old, difference.new))
        return _exchange(old, new)

    def _entry(self, field: Field, value: Any) -> list[str]:
        if value is ABSENT:
            return []
        shown = self._shown(value, field)
        return list(_block([shown] if isinstance(field[-1], int) else {self._redactor.key(field): shown}))

    def _context(self, parent: Field, changed: set[Field]) -> list[str]:
        """A position alone does not say which item of a list is meant, so a few of its unchanged fields are shown."""
        depth = max((at for at, step in enumerate(parent, 1) if isinstance(step, int)), default=0)
        item = value_at(self._data, *parent[:depth])
        if not depth or depth < len(parent) - 1 or not isinstance(item, dict) or name_of(item):
            return []
        place = parent[:depth]
        kept = self._shown({key: value for key, value in item.items() if (*place, key) not in changed}, place)
        entries = [f"{_scalar(key)}: {_flow(value)}" for key, value in kept.items()]
        short = [entry for entry in entries if len(entry) <= _LONGEST_CONTEXT][:_CONTEXT]
        if depth == len(parent):
            return [f" {entry}" for entry in short]
        return [f" # beside {short[0]}"] if short else []

    def _where(self, field: Field) -> str:
        steps = []
        for depth, step in enumerate(field, 1):
            if isinstance(step, str):
                steps.append(f".{self._redactor.key(field[:depth])}")
            else:
                item = value_at(self._data, *field[:depth])
                key = next((key for key in item if item[key] is name), "") if (name := name_of(item)) else ""
                steps.append(f"[{self._redactor.over(name, (*field[:depth], key)) if name else step}]")
        return "".join(steps).removeprefix(".")

    def _shown(self, value: Any, field: Field) -> Any:
        return self._redactor.over(map_scalars(value, lambda each: MASK if is_encrypted(each) else each), field)


def _exchange(old: list[str], new: list[str]) -> list[str]:
    remark = _HIDDEN_CHANGE if old == new else ""
    if len(old) == len(new) == 1 and (same := common_start(old[0], new[0])) > _LONGEST_CONTEXT * 2:
        # Such as a dashboard on one line, whose change would lie beyond what a summary shows.
        old, new = ([f"{line[:_CUT]} … {line[same - _CUT :]}"] for line in (*old, *new))
    return [*(f"-{line}" for line in old), *(f"+{line}{remark if MASK in line else ''}" for line in new)]


def _text(value: Any) -> str:
    if isinstance(value, Unknown):
        return "" if is_encrypted(value) else value.written
    return value if isinstance(value, str) else ""


def _block(data: Any) -> Iterator[str]:
    """YAML for people, which nothing parses. A library's emitter takes seconds over what a large chart renders."""
    if not (data and isinstance(data, dict | list)):
        text = _text(data)
        yield from ["|", *text.removesuffix("\n").split("\n")] if "\n" in text else [_scalar(data)]
        return
    for key, value in data.items() if isinstance(data, dict) else ((None, item) for item in data):
        first, *rest = _block(value)
        if key is not None and value and isinstance(value, dict | list):
            yield f"{_scalar(key)}:"
            yield f"  {first}"
        else:
            yield f"- {first}" if key is None else f"{_scalar(key)}: {first}"
        yield from (f"  {line}" for line in rest)


def _flow(data: Any) -> str:
    if isinstance(data, dict):
        return "{" + ", ".join(f"{_scalar(key)}: {_flow(value)}" for key, value in data.items()) + "}"
    return "[" + ", ".join(map(_flow, data)) + "]" if isinstance(data, list) else _scalar(data)


def _scalar(value: Any) -> str:
    if isinstance(value, Unknown):
        return value.written
    is_plain = isinstance(value, str) and value.isprintable() and not _NEEDS_QUOTES.search(value.replace(MASK, "x"))
    if is_plain and isinstance(resolve(value, Dialect.YAML_1_1), str):
        return str(value)
    return json.dumps(value, ensure_ascii=False)
