"""The hidden first line by which the App knows what it has posted. It is a stored format: pull requests keep it."""

from __future__ import annotations

import re
from collections.abc import Iterable

_MARKER = re.compile(r"<!-- preflux:v1((?: [0-9a-f]+)*) -->")


def marked(fingerprints: Iterable[str], text: str) -> str:
    return " ".join(["<!-- preflux:v1", *fingerprints, "-->"]) + f"\n{text}"


def fingerprints_in(body: str) -> tuple[str, ...]:
    """Only the first line counts: further down, a marker could be an author's text in a code block."""
    marker = _MARKER.match(body)
    return tuple(marker[1].split()) if marker else ()


def unmarked(body: str) -> str:
    return _MARKER.sub("", body, count=1).lstrip()
