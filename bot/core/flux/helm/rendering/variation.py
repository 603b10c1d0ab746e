"""Tells what differs between two renders of the same inputs, so that base and head still compare equal."""

from __future__ import annotations

import re
from itertools import takewhile
from typing import Any

from bot.core.source.values import Unknown

_VARIES = "different in every render"
_GENERATED = "(generated)"
_WORD = re.compile(r"[^-_ :=]*[-_ :=]")


def steady(one: Any, other: Any) -> Any:
    if one == other:
        return one
    if isinstance(one, dict) and isinstance(other, dict):
        return {key: steady(value, other[key]) for key, value in one.items() if key in other}
    if isinstance(one, list) and isinstance(other, list) and len(one) == len(other):
        return list(map(steady, one, other))
    is_text = isinstance(one, str) and isinstance(other, str)
    # The lines of a key or a certificate agree only by chance.
    if not is_text or one.count("\n") != other.count("\n") or "-----BEGIN" in one:
        return Unknown(_VARIES, _GENERATED)
    return Unknown(_VARIES, "\n".join(map(_steady_line, one.split("\n"), other.split("\n"))))


def _steady_line(one: str, other: str) -> str:
    if one == other:
        return one
    words = zip(_WORD.findall(one), _WORD.findall(other), strict=False)
    return "".join(word for word, _ in takewhile(lambda pair: pair[0] == pair[1], words)) + _GENERATED
