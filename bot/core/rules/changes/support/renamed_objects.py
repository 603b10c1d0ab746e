"""Whether an object that a holder loses is among those that it gains, under the same name or under a new one."""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Hashable, Sequence
from difflib import SequenceMatcher
from functools import cached_property

from bot.core.flux.gaps import source_file_of
from bot.core.flux.objects import Object
from bot.core.memo import grouped
from bot.core.model.side import Side
from bot.core.model.violations import validator_of

_NEIGHBOURS = 10
"""Of many objects that are renamed alike, only so many are compared, on each side of the old one's position."""


class Newcomers:
    """The objects that one holder gains."""

    def __init__(self, objects: Sequence[Object] = ()) -> None:
        self._objects = objects
        self._by_name = grouped(objects, lambda each: "" if each.in_doubt or "${" in each.name else each.name)

    def may_include(self, gone: Object, head: Side) -> bool:
        """Whether one may be the same object: in another API group, with a mistyped kind, or with an unknown name."""
        groups = [self._objects] if "${" in gone.name else [self._by_name.get(name, ()) for name in (gone.name, "")]
        return any(_may_be(gone, each, head) for group in groups for each in group)

    def renamed_from(self, gone: Object) -> Object | None:
        """The one that `gone` most likely became, by a new name or a new namespace."""
        candidates = []
        for alike in (self._by_trait[trait] for trait in _traits(gone)):
            middle = bisect_left(alike, gone.position, key=lambda each: each.position)
            candidates += alike[max(0, middle - _NEIGHBOURS) : middle + _NEIGHBOURS]

        def likeness(each: Object) -> tuple[float, ...]:
            has_same_spec = "spec" in gone.data and each.data.get("spec") == gone.data["spec"]
            spelling = SequenceMatcher(None, each.name, gone.name).ratio()
            return (
                each.name == gone.name,
                source_file_of(each) == source_file_of(gone),
                has_same_spec,
                spelling,
                -each.position,
            )

        return max(candidates, key=likeness, default=None)

    @cached_property
    def _by_trait(self) -> dict[Hashable, list[Object]]:
        found = defaultdict(list)
        for each in self._objects:
            for trait in _traits(each):
                found[trait].append(each)
        return found


def _traits(rendered: Object) -> list[Hashable]:
    """A renamed object keeps one of these: its name, or else its namespace with its file or its spec."""
    kept = [("name", rendered.name), ("file", rendered.namespace, source_file_of(rendered))]
    kept += [("spec", rendered.namespace, repr(rendered.data["spec"]))] if "spec" in rendered.data else []
    return [(rendered.group, rendered.kind, *each) for each in kept]


def _may_be(gone: Object, newcomer: Object, head: Side) -> bool:
    names, namespaces = {gone.name, newcomer.name}, {gone.namespace, newcomer.namespace}
    is_named_so = len(names) == 1 or any("${" in name for name in names)
    is_placed_so = len(namespaces) == 1 or any("${" in name or not name for name in namespaces)
    if gone.kind == newcomer.kind:
        return newcomer.in_doubt or (is_named_so and is_placed_so)
    if not (is_named_so and is_placed_so):
        return False
    return bool(validator_of(head.cluster).apis(newcomer).unserved(newcomer.api_version, newcomer.kind))
