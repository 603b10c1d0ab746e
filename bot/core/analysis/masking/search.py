"""Masks known values wherever a text holds them."""

from __future__ import annotations

import base64
import re
from collections.abc import Iterable

MASK = "***"
SHORTEST_SOUGHT = 4
BASE64 = re.compile(r"[A-Za-z0-9+/]{8,}={0,2}")

_PASSWORD_IN_URL = re.compile(r"(://[^\s/:@]*:)(?!\$)[^\s/@]+(?=@)")


class Sought:
    """Values to mask in any text, in either letter case. A password in a URL is always masked."""

    def __init__(self, values: Iterable[str]) -> None:
        kept = {value.lower(): value for value in values if len(value) >= SHORTEST_SOUGHT}
        self._values = sorted(kept.items(), key=lambda each: (-len(each[0]), each))

    def masked(self, text: str) -> str:
        """It keeps its number of lines."""
        text = without_password(text)
        if not self._values:
            return text
        # A value that was encoded along with other text has no base64 of its own to look for.
        text = BASE64.sub(lambda run: MASK if self._found_in(decoded(run[0])) else run[0], text)
        for value in self._found_in(text):
            text = re.sub(re.escape(value), MASK + f"\n{MASK}" * value.count("\n"), text, flags=re.IGNORECASE)
        return text

    def _found_in(self, text: str) -> list[str]:
        lowered = text.lower()
        return [value for low, value in self._values if low in lowered] if len(text) >= SHORTEST_SOUGHT else []


def without_password(text: str) -> str:
    return _PASSWORD_IN_URL.sub(rf"\1{MASK}", text)


def decoded(text: str) -> str:
    """Empty if it is not text in base64."""
    try:
        return base64.b64decode("".join(text.split()), validate=True).decode()
    except ValueError:
        return ""
