"""Reads large YAML that a program wrote, quickly: no positions, and every scalar stays text."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import yaml

_DEEPEST = 100


def read_plain(data: bytes) -> Any:
    """The first document, or None if it cannot be read. An alias is the very object that it names."""
    try:
        return _compose(yaml.CBaseLoader(data).get_event)
    except (yaml.YAMLError, ValueError, KeyError, TypeError):
        return None


def _compose(next_event: Callable[[], Any]) -> Any:
    anchors: dict[str | None, Any] = {}
    opened: list[tuple[list[Any], str | None]] = []
    items: list[Any] = []
    while len(opened) < _DEEPEST and (event := next_event()):
        kind = type(event)
        if kind is yaml.ScalarEvent:
            items.append(event.value)
            anchors[event.anchor] = event.value
        elif kind is yaml.MappingStartEvent or kind is yaml.SequenceStartEvent:
            opened.append((items, event.anchor))
            items = []
        elif kind is yaml.MappingEndEvent or kind is yaml.SequenceEndEvent:
            value = items if kind is yaml.SequenceEndEvent else dict(zip(items[::2], items[1::2], strict=True))
            if kind is yaml.MappingEndEvent and "<<" in value:
                return None  # merges would have to be bounded, and no program writes them
            items, anchor = opened.pop()
            items.append(value)
            anchors[anchor] = value
        elif kind is yaml.AliasEvent:
            items.append(anchors[event.anchor])
        elif kind is yaml.DocumentEndEvent:
            return items[0]
    return None
