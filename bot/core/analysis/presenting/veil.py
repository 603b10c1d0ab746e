"""Keeps the values of Secrets out of rendered objects, wherever a substitution or a chart has copied them."""

from __future__ import annotations

import base64
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

from msgspec import Struct

from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.helm.release import ChartObject, Release
from bot.core.flux.objects import MadeObject, Object, Reference
from bot.core.source.document import read_document
from bot.core.source.nodes import to_data
from bot.core.source.scalars import as_text
from bot.core.source.values import Data, Field, Unknown, leaves, list_at, mapping_at, text_at

MASK = "***"
_SHORTEST_SOUGHT = 4

_OPEN_FIELDS = ("apiVersion", "kind", "metadata", "type", "immutable")
_LAST_APPLIED = ("metadata", "annotations", "kubectl.kubernetes.io/last-applied-configuration")
_SHAPING = ("patches", "images", "commonMetadata", "targetNamespace", "namePrefix", "nameSuffix")
_BASE64 = re.compile(r"[A-Za-z0-9+/]{8,}={0,2}")
_NOT_IN_KEYS = re.compile(r"[^\w.${}-]")
_PASSWORD_IN_URL = re.compile(r"(://[^\s/:@]*:)(?!\$)[^\s/@]+(?=@)")
_LINE_OF_A_KEY = re.compile(r"^[A-Za-z0-9+/=]{20,}$", re.MULTILINE)


class Sought:
    """Values to mask in any text, in either letter case. A password in a URL is always masked."""

    def __init__(self, values: Iterable[str]) -> None:
        kept = {value.lower(): value for value in values if len(value) >= _SHORTEST_SOUGHT}
        self._values = sorted(kept.items(), key=lambda each: (-len(each[0]), each))

    def masked(self, text: str) -> str:
        """It keeps its number of lines."""
        text = without_password(text)
        if not self._values:
            return text
        # A value that was encoded along with other text has no base64 of its own to look for.
        text = _BASE64.sub(lambda run: MASK if self._found_in(decoded(run[0])) else run[0], text)
        for value in self._found_in(text):
            text = re.sub(re.escape(value), MASK + f"\n{MASK}" * value.count("\n"), text, flags=re.IGNORECASE)
        return text

    def _found_in(self, text: str) -> list[str]:
        lowered = text.lower()
        return [value for low, value in self._values if low in lowered] if len(text) >= _SHORTEST_SOUGHT else []


class Veil(Struct, frozen=True):
    """How one object may be shown."""

    is_secret: bool
    anywhere: Sought
    in_values: Sought
    """In the part of it that a chart reads."""

    def covers(self, field: Field) -> bool:
        """Whether nothing of the value may show."""
        is_closed = bool(field) and (field[0] not in _OPEN_FIELDS or field == _LAST_APPLIED)
        has_slipped = "stringData" in field or "data" in field
        return (self.is_secret and (is_closed or has_slipped)) or field[:1] == ("stringData",)

    def over(self, value: Any, field: Field = ()) -> Any:
        if isinstance(value, dict):
            return {self.text(key): self.over(child, (*field, key)) for key, child in value.items()}
        if isinstance(value, list):
            return [self.over(item, (*field, at)) for at, item in enumerate(value)]
        if self.covers(field):
            return MASK
        if value is None or isinstance(value, bool):
            return value
        text = value.written if isinstance(value, Unknown) else as_text(value)
        is_read = field[:2] == ("spec", "values") or field[:1] == ("data",)
        masked = (self.in_values if is_read else self.anywhere).masked(text)
        return value if masked == text else masked

    def text(self, text: str) -> str:
        return self.anywhere.masked(text)


class Veils:
    """Knows the Secrets of all these fleets, so that a value of the base stays hidden in the head, and the reverse."""

    def __init__(self, fleets: Sequence[Fleet]) -> None:
        self._clusters = [cluster for fleet in fleets for cluster in fleet.clusters]
        self._releases = [release for cluster in self._clusters for release in cluster.releases]
        self._veils: dict[tuple[bool, bool, bool, Reference | None], Veil] = {}

    def of(self, *versions: Object) -> Veil:
        """One veil for the versions of an object."""
        subject = versions[-1]
        from_chart = any(isinstance(each, ChartObject) for each in versions)
        is_filled = any(map(_may_be_filled, versions))
        release = next((each.maker.reference for each in versions if isinstance(each, ChartObject)), subject.reference)
        key = is_secret(subject), is_filled, from_chart, release if release in self._given else None
        if key not in self._veils:
            given = self._given.get(release, set())
            values = self._distinctive | (self.injected if is_filled else set())
            values |= set(filter(_is_distinctive, given)) if from_chart else set()
            anywhere = Sought(values)
            in_values = Sought(values | given) if given and not from_chart else anywhere
            self._veils[key] = Veil(is_secret(subject), anywhere, in_values)
        return self._veils[key]

    def data(self, rendered: Object) -> Data:
        return dict(self.of(rendered).over(rendered.data))

    @cached_property
    def injected(self) -> set[str]:
        """What Flux takes from Secrets to substitute, or to hand to helm."""
        values = {
            variable.value
            for cluster in self._clusters
            for owner in cluster.kustomizations
            for variable in owner.variables.values()
            if variable.holder and variable.holder.kind == "Secret" and isinstance(variable.value, str)
        }
        values.update(*(_texts([*release.values.secrets]) for release in self._releases))
        return _with_base64(values)

    @cached_property
    def _distinctive(self) -> set[str]:
        """The values of all Secrets, but for short words, and for one such as `postgres` that objects are named by."""
        objects = [each for cluster in self._clusters for each in with_charts(cluster)]
        names = "\n".join({f"{each.namespace}\n{each.name}" for each in objects})
        values = {value for each in objects if is_secret(each) for value in _texts(contents(each))}
        # A key that no Secret may have is most likely a value, after a lost space or `=`.
        values.update(key for each in objects if is_secret(each) for key in contents(each) if _NOT_IN_KEYS.search(key))
        values.update(*map(_patched_into_secrets, objects))
        values.update(*map(_LINE_OF_A_KEY.findall, values))
        return _with_base64({value for value in values if _is_distinctive(value) and not _is_name(value, names)})

    @cached_property
    def _given(self) -> dict[Reference, set[str]]:
        """For a HelmRelease and the ConfigMaps with its values, those of the values that its chart puts in Secrets."""
        given: dict[Reference, set[str]] = defaultdict(set)
        for release in self._releases:
            layers = release.values.layers
            if secret := _put_in_secrets(release, _texts([each.data for each in layers])):
                for holder in (release.declaration, *(each.holder for each in layers)):
                    given[holder.reference] |= secret
        return dict(given)


def without_password(text: str) -> str:
    return _PASSWORD_IN_URL.sub(rf"\1{MASK}", text)


def is_secret(rendered: Object) -> bool:
    return (rendered.api_version, rendered.kind) == ("v1", "Secret")


def with_charts(cluster: Cluster) -> Iterator[Object]:
    yield from cluster.objects
    for release in cluster.releases:
        yield from release.objects or ()


def contents(holder: Object) -> Data:
    """What a Secret or a ConfigMap holds under each key, as a pod would read it."""
    data = mapping_at(holder.data, "data")
    if not is_secret(holder):
        return data
    plain = {key: decoded(value) or value if isinstance(value, str) else value for key, value in data.items()}
    return plain | mapping_at(holder.data, "stringData")


def decoded(text: str) -> str:
    """Empty if it is not text in base64."""
    try:
        return base64.b64decode("".join(text.split()), validate=True).decode()
    except ValueError:
        return ""


def _patched_into_secrets(rendered: Object) -> set[str]:
    """A Flux Kustomization's patch that fails leaves its values in no Secret."""
    values: set[str] = set()
    for entry in list_at(rendered.data, "spec", "patches"):
        if "Secret" in text_at(entry, "target", "kind") + text_at(entry, "patch"):
            patch = to_data(read_document(text_at(entry, "patch")).root)
            if "Secret" in (text_at(entry, "target", "kind"), text_at(patch, "kind")):
                values |= _texts(
                    [value for field, value in leaves(patch) if {"value", "data", "stringData"} & {*field}]
                )
    return values


def _may_be_filled(rendered: Object) -> bool:
    """Whether Flux can have put a value into it, itself or through the Kustomization that shapes it."""
    parent = rendered.owner.declaration
    is_shaped = any(map(rendered.owner.spec.get, _SHAPING)) and (
        not isinstance(parent, Object) or _may_be_filled(parent)
    )
    return isinstance(rendered, MadeObject) or "${" in rendered.printed.text or is_shaped


def _put_in_secrets(release: Release, values: set[str]) -> set[str]:
    objects = release.objects or ()
    entries = (value for each in objects if is_secret(each) for value in contents(each).values())
    held = "\n".join(value.written if isinstance(value, Unknown) else str(value) for value in entries)
    held += "\n".join(map(decoded, _BASE64.findall(held)))
    names = "\n".join({f"{each.namespace}\n{each.name}" for each in objects})
    found = {value for value in values if value in held or (decoded(value).strip() or "\0") in held}
    return {value for value in found if not _is_name(value, names)}


def _texts(data: Any) -> set[str]:
    scalars = (value for _, value in leaves(data) if type(value) in (str, int, float))
    return {text for text in (as_text(value).strip() for value in scalars) if len(text) >= _SHORTEST_SOUGHT}


def _is_distinctive(value: str) -> bool:
    return len(value) >= 8 or (len(value) >= 6 and not value.isalpha() and not value.isdecimal())


def _is_name(value: str, names: str) -> bool:
    return value.replace("-", "").isalpha() and value in names


def _with_base64(values: set[str]) -> set[str]:
    return values | {base64.b64encode(value.encode(errors="replace")).decode() for value in values}
