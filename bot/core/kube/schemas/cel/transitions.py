"""Runs the rules that compare an object with its earlier self. As for other rules, only a plain `false` counts."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from bot.core.kube.schemas.cel import evaluate
from bot.core.kube.schemas.cel.cost import LONGEST_RULE, MOST_WORK, WORK_TO_START, code_of
from bot.core.kube.schemas.shape import ITEM_KEYS, LIST_TYPE, RULES, Shape
from bot.core.kube.schemas.traverse import TooManyDefaultsError, defaulted
from bot.core.source.values import Data, Field, text_at, value_at


class BrokenTransition(Struct, frozen=True):
    field: Field
    old: Any
    new: Any
    message: str
    reads: tuple[str, ...]
    """The fields below it that the rule names."""


def broken_rules(top: Shape, old: Data, new: Data) -> Iterator[BrokenTransition]:
    try:
        was, now = defaulted(top, old), defaulted(top, new)
    except TooManyDefaultsError:
        return
    budget = MOST_WORK
    for shape, earlier, later, field in _changed(top, was, now, ()):
        for entry in shape.keywords.get(RULES, ()):
            rule = text_at(entry, "rule")
            if "oldSelf" not in rule or len(rule) > LONGEST_RULE or (budget := budget - WORK_TO_START) < 0:
                continue
            code = code_of(rule)
            about_self = re.sub(r"\boldSelf\b(\.value\(\))?", "self", code.bare)
            named = evaluate.fields_named(about_self)
            # Only the cluster knows an object's status and the rest of its metadata.
            if not code.is_bounded or (not field and {"status", "metadata"}.intersection(named)):
                continue
            try:
                seen = [evaluate.subject(shape, _unordered(shape, each), about_self) for each in (earlier, later)]
            except evaluate.HiddenError:
                continue
            if (budget := budget - 2 * code.work(seen)) < 0:
                return
            if _is_broken(rule, entry.get("optionalOldSelf") is True, *seen):
                reads = tuple(name for name in shape.fields if set(evaluate.spellings(name)).intersection(named))
                yield BrokenTransition(field, earlier, later, evaluate.message_of(entry), reads)


def _changed(shape: Shape | None, old: Any, new: Any, field: Field) -> Iterator[tuple[Shape, Any, Any, Field]]:
    """The API server pairs the values of a mapping, and the items of a list that has keys."""
    if shape is None or old is None or new is None or old == new or field == ("status",):
        return
    yield shape, old, new, field
    if isinstance(old, dict) and isinstance(new, dict):
        for name, value in new.items():
            yield from _changed(shape.child(name), old.get(name), value, (*field, name))
    elif isinstance(old, list) and isinstance(new, list) and shape.keywords.get(ITEM_KEYS):
        earlier = {_key(shape, item): item for item in old}
        for position, item in enumerate(new):
            yield from _changed(shape.items, earlier.get(_key(shape, item)), item, (*field, position))


def _key(shape: Shape, item: Any) -> str:
    names = shape.keywords.get(ITEM_KEYS)
    return repr([value_at(item, name) for name in names] if names else item)


def _unordered(shape: Shape | None, value: Any) -> Any:
    """To the API server's CEL, order is no part of a set or of a list with keys."""
    if shape and isinstance(value, dict):
        return {name: _unordered(shape.child(name), part) for name, part in value.items()}
    if shape and isinstance(value, list):
        items = [_unordered(shape.items, item) for item in value]
        is_unordered = shape.keywords.get(LIST_TYPE) in ("set", "map")
        return sorted(items, key=lambda item: _key(shape, item)) if is_unordered else items
    return value


def _is_broken(rule: str, is_optional: bool, old: Any, new: Any) -> bool:
    """A rule that an unchanged object would break too says nothing of the change."""
    code = f"[optional.of(oldSelf)].all(oldSelf, {rule}\n)" if is_optional else rule
    if (program := evaluate.compiled(code, "self", "oldSelf")) is None:
        return False
    kept, changed = (evaluate.result_of(program, self=each, oldSelf=old) for each in (old, new))
    return kept is True and changed is False
