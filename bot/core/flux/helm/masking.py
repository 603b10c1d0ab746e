"""Takes the values of Secrets out of what helm says."""

from __future__ import annotations

import base64
import re
from collections.abc import Collection

MASK = "***"
_COMMON = re.compile(r".{1,3}|[A-Z]?[a-z]+([-_./][a-z]+)*")
_PIECE = re.compile(r"(?![a-z]{1,7}(?![A-Za-z0-9]))(?<![A-Za-z0-9])[A-Za-z0-9]{4,}")
_GO_NUMBER = re.compile(r"(\d[\d.,]*\d)(?:e[-+]\d+|\s?\u00d7\s?10[^\s,]+)?")


def masked(said: str, secrets: Collection[str]) -> str:
    """Without any Secret's value: as it is, in base64, as Go writes it, or the pieces that a template left."""
    forms = {part.strip() for each in secrets for part in (each, *re.split(r"[\n\"'\\]", each))}
    forms |= {base64.b64encode(each.encode(errors="replace")).decode() for each in secrets}
    for form in sorted(forms - {""}, key=len, reverse=True):
        # A word counts only where it is quoted. Elsewhere it may be helm's own, and a mask would give it away.
        before, after = ("(?<=['\"`])", "(?=\\\\?['\"`])") if _COMMON.fullmatch(form) else ("", "")
        said = re.sub(before + re.escape(form) + after, MASK, said, flags=re.IGNORECASE)
    if pieces := {piece for each in secrets if not _COMMON.fullmatch(each) for piece in _PIECE.findall(each)}:
        said = re.sub(r"[^\s'\"`]+", lambda word: MASK if pieces & {*_PIECE.findall(word[0])} else word[0], said)
    numbers = set(map(_digits, secrets))
    return _GO_NUMBER.sub(lambda number: MASK if _digits(number[1]) in numbers else number[0], said)


def _digits(number: str) -> str:
    return re.sub(r"[.,]", "", number).strip("0")
