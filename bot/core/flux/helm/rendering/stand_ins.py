"""Carries unknown values through helm and kustomize: in as short words, and out again as `Unknown`.

What a chart makes at random, or from the time, is unknown too.
"""

from __future__ import annotations

import hashlib
import re
from itertools import takewhile
from typing import Any

from bot.core.source.values import Unknown, map_scalars

# Short, since charts cut names and labels to 63 characters. Some change the letter case.
_WORD = re.compile(r"zq[0-9a-f]{8}z", re.IGNORECASE)
_VARIABLE = re.compile(r"\$\{[^}]*\}")
_VARIES = "different in every render"
_GENERATED = "(generated)"
_WORD_AND_GAP = re.compile(r"[^-_ :=]*[-_ :=]")


class StandIns:
    def __init__(self) -> None:
        self._unknowns: dict[str, Unknown] = {}

    def put_in(self, data: Any) -> Any:
        return map_scalars(data, self._text_for)

    def take_out(self, data: Any) -> Any:
        match data:
            case dict():
                return {self.as_written(key): self.take_out(value) for key, value in data.items()}
            case list():
                return [self.take_out(item) for item in data]
            case str() if (found := _WORD.search(data)) and (unknown := self._unknowns.get(found[0].lower())):
                return Unknown(unknown.reason, self.as_written(data))
        return data

    def as_written(self, text: str) -> str:
        return _WORD.sub(lambda found: self._unknowns.get(found[0].lower(), Unknown("", found[0])).written, text)

    def _text_for(self, value: Any) -> Any:
        if not isinstance(value, Unknown):
            return value
        text, count = _VARIABLE.subn(lambda found: self._word_for(Unknown(value.reason, found[0])), value.written)
        return text if count else self._word_for(value)

    def _word_for(self, unknown: Unknown) -> str:
        word = f"zq{hashlib.sha256(ascii(unknown).encode()).hexdigest()[:8]}z"
        self._unknowns[word] = unknown
        return word


def steady(one: Any, other: Any) -> Any:
    """Two renders of the same inputs, with all that differs as unknown, so that base and head still compare equal."""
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
    words = zip(_WORD_AND_GAP.findall(one), _WORD_AND_GAP.findall(other), strict=False)
    return "".join(word for word, _ in takewhile(lambda pair: pair[0] == pair[1], words)) + _GENERATED
