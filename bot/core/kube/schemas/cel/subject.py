"""The value that a rule sees as `self`."""

from __future__ import annotations

import re
from typing import Any

from bot.core.kube.schemas.shape import Shape, is_known_key
from bot.core.source.values import Unknown

_ESCAPES = {"__": "__underscores__", ".": "__dot__", "-": "__dash__", "/": "__slash__"}
_RESERVED = {
    *("true", "false", "null", "in", "as", "break", "const", "continue", "else", "for", "function", "if", "import"),
    *("let", "loop", "package", "namespace", "return", "var", "void", "while"),
}
# The API server gives a rule these as timestamps, durations and bytes.
_DECODED_FORMATS = ("date", "date-time", "duration", "byte")


class HiddenError(Exception):
    """The rule may read something that preflux cannot see as the API server would."""


def subject(shape: Shape, value: Any, code: str) -> Any:
    """Only what the rule with this `code` can reach, so that an Unknown elsewhere does not stop it."""
    if not (shape.fields and isinstance(value, dict)) or re.search(r"\bself\b(?!\.\??\w+\b(?!\())", code):
        return _typed(shape, value)
    if not all(map(is_known_key, value)):
        raise HiddenError
    read = set(fields_named(re.sub(r"\bhas\(self\.\w+\)", "", code)))
    named = set(fields_named(code))
    seen = {}
    for name, part in value.items():
        for spelling in named.intersection(spellings(name)) if part is not None else ():
            seen[spelling] = _typed(shape.child(name), part) if spelling in read or isinstance(part, Unknown) else True
    return seen


def fields_named(code: str) -> list[str]:
    return re.findall(r"\bself\.\??(\w+)", code)


def spellings(name: str) -> tuple[str, ...]:
    """How a rule may write a field's name."""
    if name in _RESERVED:
        return name, f"__{name}__"
    return (re.sub(r"__|[./-]", lambda found: _ESCAPES[found[0]], name),)


def _typed(shape: Shape | None, value: Any) -> Any:
    if isinstance(value, Unknown) or (shape and not shape.is_readable):
        raise HiddenError
    if isinstance(value, list):
        return [_typed(shape and shape.items, item) for item in value]
    if isinstance(value, dict):
        if not all(map(is_known_key, value)):
            raise HiddenError
        if shape is None or not shape.fields:
            return {key: _typed(shape and shape.other_fields, part) for key, part in value.items()}
        present = {name: _typed(shape.child(name), part) for name, part in value.items() if part is not None}
        return {spelling: part for name, part in present.items() for spelling in spellings(name)}
    # The evaluator cuts a string short at a NUL.
    if isinstance(value, str) and ("\0" in value or (shape and shape.keywords.get("format") in _DECODED_FORMATS)):
        raise HiddenError
    return float(value) if shape and shape.types == ("number",) and isinstance(value, int) else value
