"""Server-side apply merges some lists by a key, and refuses two items with the same one."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from bot.core.kube.schemas.shape import ITEM_KEYS, LIST_TYPE, Shape
from bot.core.kube.violation import ErrorType, Violation
from bot.core.message import listing, msg
from bot.core.source.values import Field, dotted


def repeated_items(shape: Shape, items: list[Any], field: Field) -> Iterator[Violation]:
    keys = shape.keywords.get(ITEM_KEYS)
    if shape.keywords.get(LIST_TYPE) == "set":
        identities = [(item,) for item in items]
        expected, named = msg("unique in the list"), ""
    elif shape.keywords.get(LIST_TYPE) == "map" and keys and shape.items:
        identities = [tuple(_key_value(shape.items, item, key) for key in keys) for item in items]
        expected, named = msg("the only item with its {}", listing(keys)), f" [{','.join(keys)}]"
    else:
        return
    seen = set()
    for position, identity in enumerate(identities):
        if all(isinstance(part, str | int | float) for part in identity):  # so neither Unknown nor missing
            if identity in seen:
                says = f".{dotted(field)}: duplicate entries for key{named}"
                yield Violation((*field, position), ErrorType.DUPLICATE, expected, says)
            seen.add(identity)


def _key_value(shape: Shape, item: Any, key: str) -> Any:
    if not isinstance(item, dict):
        return None
    if item.get(key) is None and key in shape.fields:
        return shape.fields[key].keywords.get("default")
    return item.get(key)
