"""Tells which parts of an object change when it is rendered with other values."""

from __future__ import annotations

import re
import string
from collections.abc import Iterable, Iterator, Set
from itertools import takewhile
from operator import eq
from typing import Any

from bot.core.analysis.redaction.fields import Hidden, text_of
from bot.core.analysis.redaction.masks import BASE64, MASK, decoded, encoded
from bot.core.source.values import Field, Unknown

_WORD = re.compile(r"[^\W_]+")
_TOKEN = re.compile(r"[^\W_]+|.", re.DOTALL)
_NEXT_LETTERS = string.ascii_lowercase[1:] + "a"
_NEXT = str.maketrans(string.ascii_letters + string.digits, _NEXT_LETTERS + _NEXT_LETTERS.upper() + "1234567891")
_BLANK = "${}"
"""What stands in place of a variable with no name."""


def altered(value: str | float) -> str | float:
    """Of the same type and shape, so that a template takes it as well, but with no letter or digit in common."""
    if not isinstance(value, str):
        return type(value)(str(value).translate(_NEXT))
    if BASE64.fullmatch(value) and (plain := decoded(value)) and plain.strip().isprintable():
        return encoded(str(altered(plain)))
    return re.sub(r"[^\0-\x7f]|\A[^\w\s]|[^\w\s]\Z", "x", value.translate(_NEXT))


def differing(data: Any, other: Any, field: Field = ()) -> Iterator[Hidden]:
    """The parts of `data` that `other` does not have."""
    if data == other or (field in (("apiVersion",), ("kind",)) and other is None):
        return
    if isinstance(data, dict):
        theirs = other if isinstance(other, dict) else {}
        renamed = iter([key for key in theirs if key not in data])
        for key, value in data.items():
            twin = key if key in theirs else next(renamed, None)
            # A variable may hold a whole mapping, whose keys are then a part of its value.
            is_part_of_value = isinstance(other, Unknown)
            if is_part_of_value or twin not in (key, None):
                yield Hidden((*field, key), key, _masked(key, twin or ""), is_key=True)
            yield from differing(value, other if is_part_of_value else theirs.get(twin), (*field, key))
    elif isinstance(data, list):
        items = other if isinstance(other, list) else []
        for at, item in enumerate(data):
            twin = items[at] if at < len(items) else other if isinstance(other, Unknown) else None
            yield from differing(item, twin, (*field, at))
    elif (text := text_of(data)) != text_of(other) and text and data is not None:
        yield Hidden(field, text, _masked(text, "" if other is None else text_of(other)))


def pieces_of(found: Iterable[Hidden]) -> set[str]:
    """What their masks cover."""
    pieces = set()
    for each in found:
        for line, shown in each.lines():
            if MASK in shown and line != shown:
                pieces.add(line[shown.index(MASK) : len(line) - len(shown.rpartition(MASK)[2])].strip())
    return pieces - {""}


def words_of(text: str) -> list[str]:
    return _WORD.findall(text.lower())


def unlike_words(text: str, known: Set[str]) -> str:
    """Each line masked from its first word that is not known to its last."""
    lines = []
    for line in text.split("\n"):
        unknown = [word for word in _WORD.finditer(line) if word[0].lower() not in known]
        lines.append(line[: unknown[0].start()] + MASK + line[unknown[-1].end() :] if unknown else line)
    return "\n".join(lines)


def _masked(text: str, other: str) -> str:
    lines, others = text.split("\n"), other.replace(_BLANK, "\0").split("\n")
    if len(lines) != len(others):
        kept = set(others)
        return "\n".join(line if line in kept or not line.strip() else MASK for line in lines)
    return "\n".join(map(_masked_line, lines, others))


def _masked_line(line: str, other: str) -> str:
    if line == other:
        return line
    own, theirs = _TOKEN.findall(line), _TOKEN.findall(other)
    start = _common(own, theirs)
    end = _common(own[start:][::-1], theirs[start:][::-1])
    return "".join([*own[:start], MASK, *own[len(own) - end :]])


def _common(one: list[str], other: list[str]) -> int:
    return sum(takewhile(bool, map(eq, one, other)))
