"""Finds the document that an object, or a value of a HelmRelease, started in, and follows a field into it."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import chain
from typing import Any, Generic, TypeVar

from bot.core.flux.build.layout import GENERATOR_FIELDS, RESOURCE_FIELDS, Step
from bot.core.flux.build.result import Built, Printed
from bot.core.flux.fleet import Locator
from bot.core.flux.helm.merged_values import Values
from bot.core.flux.helm.release import VALUES
from bot.core.source.location import EMBEDDED, Location, roots_of
from bot.core.source.nodes import Mapping, Scalar, Sequence, to_data, unalias
from bot.core.source.scalars import as_text
from bot.core.source.values import Field, leaves, text_at, value_at

T = TypeVar("T")
_LIST_KEYS = ("name", "mountPath", "containerPort", "port", "devicePath", "ip", "topologyKey", "type")


class ByName(Generic[T]):
    """Finds what was written for an object by its name, to which kustomize may have added prefixes and suffixes."""

    def __init__(self, named: dict[str, T]) -> None:
        self._items = named
        self._lengths = sorted(set(map(len, self._items)), reverse=True)

    def within(self, rendered: str) -> Iterator[list[T]]:
        """Those whose name is a part of `rendered`, as `web` is of `prod-web`: a list per length, longest first."""
        for length in self._lengths:
            parts = dict.fromkeys(rendered[start : start + length] for start in range(len(rendered) - length + 1))
            if found := [self._items[part] for part in parts if part in self._items]:
                yield found

    def longest(self) -> list[T]:
        return [item for name, item in self._items.items() if len(name) == self._lengths[0]]


class Origins:
    """The documents of one build. kustomize names an object's file, unless a patch wiped that, but not its document."""

    def __init__(self, built: Built) -> None:
        self._built = built
        self.of = cache(self._find)
        self._documents, self._index = cache(self._read), cache(self._indexed)

    def _find(self, position: int) -> Location | None:
        built, printed = self._built, self._built.printed[position]
        if printed.generated_in:
            steps = generators_of(built, printed)
            return next((step.location for step in steps if step.directory == printed.generated_in), None)
        file = printed.origin if printed.origin in built.layout.artifact.files else None
        kind, name = text_at(printed.data, "kind"), text_at(printed.data, "metadata", "name")
        index = self._index(file, kind)
        namespace = text_at(printed.data, "metadata", "namespace")
        # Namesakes differ in their namespaces, and comparing all of them with each object would be quadratic.
        groups = next(index.within(name), None) or index.longest()
        alike = [each for group in groups for each in group.get(namespace) or chain(*group.values())]
        if len(alike) > 1:
            alike.sort(key=lambda document: document.node.start)
            return max(alike, key=lambda document: _shared_values(to_data(document.node), printed.data))
        return alike[0] if alike else None

    def _read(self, file: str | None) -> list[Location]:
        """Of all resources, if the file is not known."""
        built = self._built
        names = [file] if file else [name for it in built.steps if it.field in RESOURCE_FIELDS for name in it.reads]
        roots = (root for name in names for root in roots_of(built.layout.artifact.files[name]))
        return [document for root in roots for document in _unlisted(root)]

    def _indexed(self, file: str | None, kind: str) -> ByName[dict[str, list[Location]]]:
        """By name and then by namespace. If none has that kind, a patch changed it, so any may be the one."""
        documents = self._documents(file)
        named: dict[str, dict[str, list[Location]]] = {}
        for each in [each for each in documents if written_text(each, "kind") == kind] or documents:
            namespaces = named.setdefault(written_text(each, "metadata", "name"), {})
            namespaces.setdefault(written_text(each, "metadata", "namespace"), []).append(each)
        return ByName(named)


def generators_of(built: Built, printed: Printed) -> list[Step]:
    """The entries that made the object or merged into it, the last first."""
    field = GENERATOR_FIELDS[printed.data.get("kind") == "Secret"]
    name = text_at(printed.data, "metadata", "name")
    steps = [step for step in built.steps if step.field == field and text_at(step.value, "name") in name]
    longest = max((len(text_at(step.value, "name")) for step in steps), default=0)
    return [step for step in reversed(steps) if len(text_at(step.value, "name")) == longest]


def follow(start: Location, rendered: Any, field: Field) -> tuple[Location, bool]:
    """As far into `start` as `field` leads, and whether that is all the way. Patches reorder lists, so keys count."""
    here = start
    for step in field:
        rendered = value_at(rendered, step)
        child = _item(here, rendered, step) if isinstance(step, int) else here.child(step)
        if child is None:
            return here, False
        here = child
    return here, True


def locate_value(locate: Locator, values: Values, path: Field, *, follows_variables: bool) -> Location | None:
    """Of the value, or of the nearest one above it that is set. None if no part of `path` is."""
    path = values.written_part(path)
    if (layer := values.layer_of(path)) is None:
        return None
    if layer.field == VALUES:
        return (locate.field if follows_variables else locate.written)(layer.holder, (*VALUES, *path))
    if layer.target:
        return locate.field(layer.holder, layer.field)
    text = locate.written(layer.holder, layer.field)
    return text and text.nearest((EMBEDDED, 0, *path))


def _item(sequence: Location, rendered: Any, position: int) -> Location | None:
    node = unalias(sequence.node)
    if not isinstance(node, Sequence):
        return None
    key = next((key for key in _LIST_KEYS if isinstance(value_at(rendered, key), str | int)), None)
    if key is None or not (positions := _positions(node, key)):
        return sequence.child(position)
    wanted, in_place = as_text(rendered[key]), sequence.child(position)
    if not (same := positions.get(wanted)):
        # kustomize adds prefixes and hashes to names that refer to other objects.
        return in_place if in_place and (written := written_text(in_place, key)) and written in wanted else None
    if len(same) == 1 or (in_place and to_data(in_place.node) == rendered):
        return sequence.child(same[0]) if len(same) == 1 else in_place
    return sequence.child(max(same, key=lambda at: (_shared_values(to_data(node.items[at]), rendered), at == position)))


@lru_cache(maxsize=64)
def _positions(sequence: Sequence, key: str) -> dict[str, list[int]]:
    """Of the items that have the key, by its value. One list may hold thousands of faults, each followed alone."""
    found: dict[str, list[int]] = {}
    for position, item in enumerate(map(unalias, sequence.items)):
        if isinstance(item, Mapping) and (entry := item.entries().get(key)):
            value = unalias(entry[1])
            found.setdefault(value.text if isinstance(value, Scalar) else "", []).append(position)
    return found


def _unlisted(root: Location) -> Iterator[Location]:
    items = root.child("items") if written_text(root, "kind").endswith("List") else None
    if items and isinstance(node := unalias(items.node), Sequence):
        for item in node.items:
            yield from _unlisted(Location(root.file, item, None, items))
    else:
        yield root


def _shared_values(written: Any, rendered: Any) -> int:
    return sum(1 if value_at(rendered, *field) == value else -1 for field, value in leaves(written))


def written_text(location: Location | None, *field: str) -> str:
    found = location and location.find(*field)
    return found.scalar.text if found and found.scalar else ""
