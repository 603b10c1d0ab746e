"""Carries unknown values through helm and kustomize: in as short words, and out again as `Unknown`."""

from __future__ import annotations

import hashlib
import re
from typing import Any

from bot.core.source.values import Unknown, map_scalars

# Short, since charts cut names and labels to 63 characters. Some change the letter case.
_WORD = re.compile(r"zq[0-9a-f]{8}z", re.IGNORECASE)
_VARIABLE = re.compile(r"\$\{[^}]*\}")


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
