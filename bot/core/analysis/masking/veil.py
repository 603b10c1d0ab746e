"""Keeps the values of Secrets out of rendered objects, wherever a substitution or a chart has copied them."""

from __future__ import annotations

from typing import Any

from msgspec import Struct

from bot.core.analysis.masking.search import MASK, Sought
from bot.core.analysis.masking.values import SecretValues, is_distinctive, is_secret
from bot.core.flux.helm.release import ChartObject
from bot.core.flux.objects import MadeObject, Object, Reference
from bot.core.source.scalars import as_text
from bot.core.source.values import Field, Unknown

_OPEN_FIELDS = ("apiVersion", "kind", "metadata", "type", "immutable")
_LAST_APPLIED = ("metadata", "annotations", "kubectl.kubernetes.io/last-applied-configuration")
_SHAPING = ("patches", "images", "commonMetadata", "targetNamespace", "namePrefix", "nameSuffix")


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
    """Objects that may hold the same values share a veil."""

    def __init__(self, values: SecretValues) -> None:
        self._values = values
        self._veils: dict[tuple[bool, bool, bool, Reference | None], Veil] = {}

    def of(self, *versions: Object) -> Veil:
        """One veil for the versions of an object."""
        subject = versions[-1]
        from_chart = any(isinstance(each, ChartObject) for each in versions)
        is_filled = any(map(_may_be_filled, versions))
        release = next((each.maker.reference for each in versions if isinstance(each, ChartObject)), subject.reference)
        key = is_secret(subject), is_filled, from_chart, release if release in self._values.given else None
        if key not in self._veils:
            given = self._values.given.get(release, set())
            values = self._values.distinctive | (self._values.injected if is_filled else set())
            values |= set(filter(is_distinctive, given)) if from_chart else set()
            anywhere = Sought(values)
            in_values = Sought(values | given) if given and not from_chart else anywhere
            self._veils[key] = Veil(is_secret(subject), anywhere, in_values)
        return self._veils[key]


def _may_be_filled(rendered: Object) -> bool:
    """Whether Flux can have put a value into it, itself or through the Kustomization that shapes it."""
    parent = rendered.owner.declaration
    is_shaped = any(map(rendered.owner.spec.get, _SHAPING)) and (
        not isinstance(parent, Object) or _may_be_filled(parent)
    )
    return isinstance(rendered, MadeObject) or "${" in rendered.printed.text or is_shaped
