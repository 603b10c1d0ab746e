"""Mapping keys that YAML allows and JSON does not."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec import Struct

from bot.core.source.nodes import Mapping, Node, Scalar, Sequence, unalias
from bot.core.source.scalars import is_date
from bot.core.source.values import Field


class Pair(Struct, frozen=True):
    field: Field
    """Of the mapping."""
    mapping: Mapping
    key: Node
    value: Node

    @property
    def name(self) -> str | None:
        key = unalias(self.key)
        return key.text if isinstance(key, Scalar) else None


def pairs(node: Node | None, field: Field = ()) -> Iterator[Pair]:
    """Every key and value that is written in `node`, in order."""
    if isinstance(node, Mapping):
        for key, value in node.pairs:
            pair = Pair(field, node, key, value)
            yield pair
            yield from pairs(value, (*field, pair.name or ""))
    elif isinstance(node, Sequence):
        for position, item in enumerate(node.items):
            yield from pairs(item, (*field, position))


def repeated_keys(root: Node | None) -> list[tuple[Pair, Pair]]:
    """Each repeat, after the pair that it repeats."""
    first: dict[tuple[Mapping, str | None], Pair] = {}
    return [
        (earlier, pair)
        for pair in pairs(root)
        if pair.name is not None and (earlier := first.setdefault((pair.mapping, pair.name), pair)) is not pair
    ]


def non_string_keys(root: Node | None) -> list[Pair]:
    def is_string(key: Node) -> bool:
        return type(key) is Scalar and type(key.value()) is str and bool(key.style or key.tag or not is_date(key.text))

    return [pair for pair in pairs(root) if not is_string(unalias(pair.key))]
