"""The types that Go's YAML libraries give to unquoted text."""

from __future__ import annotations

import math
import re
from enum import Enum, auto

Plain = str | int | float | bool | None


class Dialect(Enum):
    MANIFEST = auto()
    """go-yaml v3, with which kustomize reads manifests: `yes` is a string."""
    YAML_1_1 = auto()
    """go-yaml v2, which reads kustomization files, JSON patches and substituted text: `yes` is true."""


def _spellings(value: bool | None, *words: str) -> dict[str, bool | None]:
    return {spelling: value for word in words for spelling in (word, word.capitalize(), word.upper())}


_WORDS = _spellings(None, "", "~", "null") | _spellings(True, "true") | _spellings(False, "false")
_WORDS_1_1 = _WORDS | _spellings(True, "y", "yes", "on") | _spellings(False, "n", "no", "off")
_INTEGER = re.compile(r"[-+]?(0[xX][0-9a-fA-F]+|0[oO][0-7]+|0[bB][01]+|(?P<octal>0[0-7]*)|[1-9][0-9]{0,19})")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_DATE = re.compile(r"\d{4}-\d\d?-\d\d?([Tt ]\d\d?:\d\d?:\d\d?(\.\d+)?(Z|[-+]\d\d:\d\d)?)?", re.ASCII)


def resolve(text: str, dialect: Dialect) -> Plain:
    """The value of an unquoted scalar, after the trip through JSON that every value makes."""
    if text in _WORDS_1_1:
        return (_WORDS if dialect is Dialect.MANIFEST else _WORDS_1_1).get(text, text)
    if text[0] not in "+-.0123456789":
        return text
    digits = text.replace("_", "")
    if integer := _INTEGER.fullmatch(digits):
        return int(digits, 8 if integer["octal"] else 0)
    if _FLOAT.fullmatch(digits) and math.isfinite(number := float(digits)):
        return int(number) if number.is_integer() and abs(number) < 2**63 else number
    return text


def is_date(text: str) -> bool:
    return _DATE.fullmatch(text) is not None


def as_text(value: Plain) -> str:
    """A scalar as JSON writes it, without quotes."""
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value]
    return str(value)
