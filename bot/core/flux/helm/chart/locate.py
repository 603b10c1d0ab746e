"""Finds where a chart of this repository writes a field of an object that it renders."""

from __future__ import annotations

import re
from collections.abc import Sequence

from bot.core.source.document import read_documents
from bot.core.source.location import Location, roots_of
from bot.core.source.scalars import as_text
from bot.core.source.tree import File
from bot.core.source.values import Data, Field, value_at

_ACTION = re.compile(r"\{\{.*?(?:\}\}|\Z)", re.DOTALL)
_GIVES_NO_WORD = re.compile(r"\{\{-?\s*(?:/\*|(?:if|else|end|range|with|define)\b|\$\w+\s*:?=)|indent\b")
_VALUE = re.compile(r"\.Values((?:\.\w+)+)")


def place_in_chart(data: Data, field: Field, template: File, defaults: Sequence[File]) -> Location | None:
    """Where a chart of this repository writes a field of an object that it renders.

    That is in `defaults` (the strongest last) if the template only copies a value. None for other charts.
    """
    if template.derived or template.is_foreign:
        return None
    roots = list(roots_of(template, read_documents(_without_actions(template.text.chars))))
    identity = (("kind",), ("metadata", "name"), field)
    root = max(roots, key=lambda root: [_holds(root.find(*each), data, each) for each in identity], default=None)
    if root is None or not (place := root.find(*field)):
        return root and root.nearest(field)
    written = template.text.chars[place.node.start : place.node.end] if place.scalar else ""
    for path in (found[1:].split(".") for found in _VALUE.findall(written)):
        for file in (each for each in reversed(defaults) if not each.derived and not each.is_foreign):
            default = next((each.find(*path) for each in roots_of(file)), None)
            if default and _holds(default, data, field):
                return default
    return place


def _holds(place: Location | None, data: Data, field: Field) -> bool:
    scalar = place.scalar if place else None
    return scalar is not None and scalar.text == as_text(value_at(data, *field))


def _without_actions(text: str) -> str:
    """YAML with the same positions: `name: {{ .Release.Name }}` gets a word of that length, and `{{ end }}` blanks."""

    def filler(action: re.Match[str]) -> str:
        before = text[text.rfind("\n", 0, action.start()) + 1 : action.start()]
        is_word = before.strip() and "\n" not in action[0] and not _GIVES_NO_WORD.search(action[0])
        return re.sub(r"[^\r\n]", "_" if is_word else " ", action[0])

    return _ACTION.sub(filler, text)
