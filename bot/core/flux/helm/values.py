"""A release's values, merged as helm-controller merges them, and where each was written."""

from __future__ import annotations

import base64
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any, NamedTuple

from msgspec import Struct

from bot.core.flux.helm.masking import masked
from bot.core.flux.helm.set_notation import steps_of, typed, with_target
from bot.core.flux.objects import Object, Reference, shown
from bot.core.flux.variables.unknown import ENCRYPTED, OUTSIDE_GIT, from_markers, unknown_if_variable
from bot.core.prose import Prose, say
from bot.core.source.document import Document, read_documents
from bot.core.source.nodes import to_data
from bot.core.source.scalars import Dialect, as_text
from bot.core.source.values import (
    Data,
    Field,
    Unknown,
    has,
    leaves,
    list_at,
    map_scalars,
    mapping_at,
    merged,
    text_at,
    value_at,
)


class Malformed(NamedTuple):
    """The key of a ConfigMap or Secret that should hold a values file."""

    holder: Object
    field: Field
    text: str


class Layer(Struct, frozen=True, eq=False):
    """Values from one place."""

    data: Data
    holder: Object
    field: Field
    """In the holder: `spec.values`, or the key of a ConfigMap or Secret."""
    target: Field | None = None
    """For a `targetPath`, the one value that it sets."""

    @property
    def is_secret(self) -> bool:
        return self.holder.kind == "Secret"


class Values(Struct, frozen=True, eq=False, dict=True):
    data: Data
    layers: tuple[Layer, ...] = ()
    """The strongest last."""
    open_because: Prose | None = None
    """Set if there may be more values than these."""
    settled: int = 0
    """The layers from this one on outrank all that was not seen."""
    unread: tuple[str | Unknown | None, ...] = ()
    """What stands in Git in place of those that were not seen, such as ciphertext."""
    malformed: tuple[Malformed, ...] = ()

    def layer_of(self, path: Field) -> Layer | None:
        return next((layer for layer in reversed(self.layers) if has(layer.data, path)), None)

    def is_settled(self, path: Field) -> bool:
        """Whether nothing unseen can take the value's place."""
        return self.open_because is None or self.layer_of(path) in self.layers[self.settled :]

    def written_part(self, path: Field) -> Field:
        while path and not has(self.data, path):
            path = path[:-1]
        return path

    @cached_property
    def unknowns(self) -> tuple[Field, ...]:
        return tuple(path for path, value in leaves(self.data) if isinstance(value, Unknown))

    @cached_property
    def secrets(self) -> frozenset[str]:
        """The values that come from Secrets, as text."""
        found = (value for layer in self.layers if layer.is_secret for _, value in leaves(layer.data))
        return frozenset(
            as_text(each) for each in found if isinstance(each, str | int | float) and not isinstance(each, bool)
        ) - {""}

    def masked(self, said: str) -> str:
        return masked(said, self.secrets)


def values_of(release: Object, holders: Mapping[Reference, Object]) -> Values:
    own = value_at(release.data, "spec", "values")
    inline = Layer(own if isinstance(own, dict) else {}, release, ("spec", "values"))
    data: Data = {}
    layers: list[Layer] = []
    unread, malformed = [], []
    unseen, settled = None, 0
    if value_at(release.data, "spec", "upgrade", "preserveValues") not in (None, False):
        unseen = say("it keeps the values of earlier releases")
    for entry in list_at(release.data, "spec", "valuesFrom"):
        reference = Reference.read(entry, release.namespace)._replace(namespace=release.namespace)
        holder, key = holders.get(reference), shown(entry, "valuesKey") or "values.yaml"
        field, content = _content(holder, key)
        if content is None and value_at(entry, "optional") is True:
            continue
        if target := steps_of(text_at(entry, "targetPath")):
            value = typed(content, is_literal=entry.get("literal") is True)
            # The controller merges the inline values in first, so a target may be an item of one of their lists.
            data = with_target(merged(data, inline.data), target, value)
            layers.append(Layer(with_target({}, target, value), holder or release, field, target))
        elif holder and not shown(entry, "targetPath") and (more := _parsed(content)) is not None:
            data = merged(data, more)
            layers.append(Layer(more, holder, field))
        else:
            unseen, settled = say("some of its values are encrypted or made outside Git"), len(layers)
            unread.append(content)
            if holder and not shown(entry, "targetPath") and isinstance(content, str) and "ENC[" not in content:
                unseen = say("the values in {} cannot be read", holder.title)
                malformed.append(Malformed(holder, field, content))
    if isinstance(own, Unknown):
        unseen, settled = say("its values are {}", Prose((own.reason,))), len(layers) + 1
    return Values(merged(data, inline.data), (*layers, inline), unseen, settled, tuple(unread), tuple(malformed))


def read_values(text: str, *, whole: bool = False) -> Data | None:
    """None if it is no mapping. Flux reads a file's first document, and helm the whole of a chart's own."""
    data: Data = {}
    for document in written(read_documents(text))[: None if whole else 1]:
        part = to_data(document.root, Dialect.YAML_1_1)
        if document.problem or not isinstance(part, dict | None):
            return None
        data = merged(data, part or {})
    return data


def written(documents: Iterable[Document]) -> list[Document]:
    return [each for each in documents if each.root is not None or each.problem]


def last_key(path: Field) -> str:
    return next((step for step in reversed(path) if isinstance(step, str)), "")


def without(data: Any, path: Field) -> Any:
    copy = data.copy()
    if len(path) > 1:
        copy[path[0]] = without(data[path[0]], path[1:])
    else:
        del copy[path[0]]
    return copy


def nodes(data: Any, path: Field = ()) -> Iterator[tuple[Field, Any]]:
    """Every value below the top, each before those inside it."""
    for step, child in data.items() if isinstance(data, dict) else enumerate(data) if isinstance(data, list) else ():
        yield (*path, step), child
        yield from nodes(child, (*path, step))


def _content(holder: Object | None, key: str) -> tuple[Field, str | Unknown | None]:
    """None if the holder is known to lack the key."""
    unseen = ("spec", "valuesFrom"), Unknown(OUTSIDE_GIT, f"${{{key}}}")
    if holder is None or holder.in_doubt or not holder.is_applied or holder.switch("ssa") & {"merge", "ifnotpresent"}:
        return unseen
    sections = [name for name in ("stringData", "data") if key in mapping_at(holder.data, name)]
    if not sections:
        is_placeholder = not (mapping_at(holder.data, "data") or mapping_at(holder.data, "stringData"))
        return unseen if is_placeholder else ((), None)
    field = sections[0], key
    value = value_at(holder.data, *field)
    if holder.kind == "Secret" and field[0] == "data":
        try:
            value = base64.b64decode(value).decode()
        except (TypeError, ValueError):
            return field, Unknown(ENCRYPTED, f"${{{key}}}")
    return field, value if isinstance(value, str | Unknown) else unseen[1]


def _parsed(content: str | Unknown | None) -> Data | None:
    if isinstance(content, Unknown):
        data = read_values(content.written)
        return data and map_scalars(data, unknown_if_variable)
    data = None if content is None else read_values(content)
    if data and text_at(data, "sops", "mac"):
        # SOPS leaves the keys of a YAML file readable, and puts any other file whole under `data`.
        data = without(data, ("sops",))
        return None if list(data) == ["data"] else from_markers(data)
    return data
