"""Reads helm's complaint that values do not fit a schema."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from bot.core.flux.helm.chart import Chart
from bot.core.flux.helm.release import Breach
from bot.core.flux.helm.values import Values, has
from bot.core.schemas.spelling import nearest
from bot.core.source.values import Field, Unknown, leaves, mapping_at, value_at

LEAD = "values don't meet the specifications of the schema(s)"

_ENTRY = re.compile(r"( *)- at '((?:[^'\\]|\\.)*)': (.*)")
_ALL_OF = re.compile(r"validation failed|'?allOf'? failed")
_KEYS = re.compile(r"(missing|additional) propert(?:y|ies) (.*?)(?: not allowed)?")
_ABOUT_ITSELF = re.compile(r"got \w+, want|missing propert|additional propert|m(in|ax)(Items|Properties)")


@dataclass
class _Entry:
    path: Field
    said: str
    causes: list[_Entry] = field(default_factory=list)

    def ends(self) -> list[_Entry]:
        return [end for cause in self.causes for end in cause.ends()] or [self]

    def likeliest(self) -> _Entry:
        """Of alternatives that all failed: one that a key such as `type` does not rule out, and that got furthest."""
        depth = len(self.path) + 1
        possible = [
            cause
            for cause in self.causes
            if not any(len(end.path) == depth and end.said.startswith("value must be") for end in cause.ends())
        ]
        ends = [cause.likeliest() for cause in possible or self.causes]
        return max(ends, key=lambda end: (len(end.path), not end.said.startswith("got ")), default=self)


def breaches(complaint: str, chart: Chart, values: Values) -> list[Breach]:
    """Those that hold whatever the unknown values are."""
    found: dict[Field, Breach] = {}
    for entry in _independent(_entries(complaint, chart, values)):
        if not any(_turns_on_the_unknown(end, chart, values) for end in entry.ends()):
            end = entry.likeliest()
            is_type = all(each.path == end.path and each.said.startswith("got ") for each in entry.ends())
            if is_type:
                wanted = dict.fromkeys(each.said.partition(" want ")[2] for each in entry.ends())
                end = _Entry(end.path, f"{end.said.partition(' want ')[0]} want {' or '.join(wanted)}")
            found |= {each.path: each for each in _for_each_key(end, chart, values)}
    # A misspelt key is also missing.
    meant = {(*each.path[:-1], each.meant) for each in found.values() if each.meant}
    return [each for each in found.values() if each.path not in meant]


def _entries(complaint: str, chart: Chart, values: Values) -> list[_Entry]:
    top = _Entry((), "")
    above: list[_Entry] = [top]
    prefix: Field = ()
    for line in complaint.split("\n")[1:]:
        if found := _ENTRY.fullmatch(line):
            del above[len(found[1]) // 2 + 1 :]
            above[-1].causes.append(entry := _Entry(_path(found[2], prefix, values.data), found[3]))
            above.append(entry)
        elif parts := [part for part in chart.parts if f"{part.name}:" == line]:
            prefix = max(parts, key=lambda part: not part.prefix or has(values.data, part.prefix)).prefix
    return top.causes


def _path(pointer: str, prefix: Field, data: Any) -> Field:
    steps = [re.sub(r"\\(.)", r"\1", step).replace("~1", "/").replace("~0", "~") for step in pointer.split("/")[1:]]
    path = () if steps[:1] == ["global"] and not has(data, (*prefix, *steps[:2])) else prefix
    for step in steps:
        path = (*path, int(step) if step.isdecimal() and isinstance(value_at(data, *path), list) else step)
    return path


def _independent(entries: list[_Entry]) -> Iterator[_Entry]:
    for entry in entries:
        yield from _independent(entry.causes) if entry.causes and _ALL_OF.match(entry.said) else [entry]


def _turns_on_the_unknown(end: _Entry, chart: Chart, values: Values) -> bool:
    value = value_at(values.data, *end.path)
    if isinstance(value, Unknown) or "${" in end.said or "${" in str(end.path):
        return True
    if not _ABOUT_ITSELF.match(end.said) and any(isinstance(leaf, Unknown) for _, leaf in leaves(value)):
        return True
    beside = [*mapping_at(value).values(), *mapping_at(values.data, *end.path[:-1]).values()]
    return any(isinstance(each, Unknown) for each in beside) and '"if"' in chart.schemas


def _for_each_key(end: _Entry, chart: Chart, values: Values) -> Iterator[Breach]:
    if not (found := _KEYS.fullmatch(end.said)):
        # What is said of a mapping or a list may change with unseen values that merge into it.
        is_whole = not isinstance(value_at(values.data, *end.path), dict) or end.said.startswith("got ")
        if values.open_because is None or (is_whole and values.is_settled(end.path)):
            yield Breach(end.path, end.said)
        return
    for key in re.findall(r"'((?:[^'\\]|\\.)*)'", found[2]):
        path = (*end.path, key)
        if found[1] == "additional" and values.is_settled(path):
            known = [*mapping_at(chart.defaults, *end.path), *re.findall(r'"([\w-]+)": \{', chart.schemas)]
            unset = [each for each in dict.fromkeys(known) if not has(values.data, (*end.path, each))]
            yield Breach(path, f"additional property '{key}' not allowed", meant=next(iter(nearest(key, unset)), ""))
        elif found[1] == "missing" and values.open_because is None:
            yield Breach(path, f"missing property '{key}'")
