"""Where two versions of some data differ. Equal parts are passed over, so the work grows with the change."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from typing import Any

from msgspec import Struct

from bot.core.source.alignment import aligned
from bot.core.source.values import Field, is_same, value_at

ABSENT: Any = object()
_NAMING_KEYS = ("name", "alert", "record", "host", "mountPath", "secretKey", "key")


class Difference(Struct, frozen=True):
    field: Field
    """In the head. An item that left a list has the position of what follows it there."""
    old: Any
    new: Any


def differences(old: Any, new: Any, field: Field = ()) -> Iterator[Difference]:
    if is_same(old, new):
        return
    if isinstance(old, dict) and isinstance(new, dict):
        for key in sorted(old.keys() | new.keys()):
            yield from differences(old.get(key, ABSENT), new.get(key, ABSENT), (*field, key))
    elif isinstance(old, list) and isinstance(new, list):
        yield from _in_lists(old, new, field)
    else:
        yield Difference(field, old, new)


def name_of(item: Any) -> str:
    """What tells an item of a list from the others, if anything does."""
    return next((name for key in _NAMING_KEYS if isinstance(name := value_at(item, key), str)), "")


def _in_lists(old: list[Any], new: list[Any], field: Field) -> Iterator[Difference]:
    keys: list[list[Hashable]] = [[name_of(item) or _frozen(item) for item in items] for items in (old, new)]
    for before, after, is_equal in aligned(*keys):
        pairs = list(zip(before, after, strict=False))
        if not is_equal and not all(_is_same_item(old[was], new[now], len(before) == len(after)) for was, now in pairs):
            pairs = []
        for was, now in pairs:
            yield from differences(old[was], new[now], (*field, now))
        yield from (Difference((*field, after.start + len(pairs)), old[was], ABSENT) for was in before[len(pairs) :])
        yield from (Difference((*field, now), ABSENT, new[now]) for now in after[len(pairs) :])


def _is_same_item(old: Any, new: Any, is_one_for_one: bool) -> bool:
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return is_one_for_one
    shared = sum(key in new and new[key] == value for key, value in old.items())
    return shared > 0 if name_of(old) or not is_one_for_one else bool(old.keys() & new.keys())


def _frozen(data: Any) -> Hashable:
    if isinstance(data, dict):
        return frozenset((key, _frozen(value)) for key, value in data.items())
    return tuple(map(_frozen, data)) if isinstance(data, list) else (data,)
