"""Tells when the spec of a Flux Kustomization or a source is not the one that its author meant."""

from __future__ import annotations

from bot.core.flux.objects import Object
from bot.core.kube.schemas.catalog import Catalog
from bot.core.kube.schemas.shape import Shape
from bot.core.kube.schemas.structure import structural_violations
from bot.core.kube.schemas.traverse import fields_of
from bot.core.kube.violation import ErrorType, Violation
from bot.core.memo import once_for_each
from bot.core.source.values import dotted
from bot.core.suggest import closest

_SHAPES_THE_BUILD = (
    *("targetNamespace", "namePrefix", "nameSuffix", "patches", "components", "images"),
    *("path", "sourceRef", "postBuild", "substitute", "substituteFrom", "decryption"),
)


def misspelt_field(child: Object) -> str | None:
    """A misspelt or misplaced field that decides the build. Built without it, the child would show false faults."""
    schema = Catalog.stock().schema(child.api_version, child.kind)
    if not (schema and _has_unknown_key(schema.shape, child.data, is_top=True)):  # far quicker than validation
        return None
    names = [str(each.field[-1]) for each in _violations(child, ErrorType.UNKNOWN_FIELD)]
    return next((name for name in names if closest(name, _SHAPES_THE_BUILD)), None)


@once_for_each
def misread_field(source: Object) -> str | None:
    """One that is misspelt, misplaced or of the wrong type. Fetched without it, the source may hold other files."""
    found = _violations(source, ErrorType.UNKNOWN_FIELD, ErrorType.WRONG_TYPE)
    return next((dotted(each.field) for each in found if each.field[:1] != ("metadata",)), None)


def _has_unknown_key(shape: Shape, value: object, *, is_top: bool = False) -> bool:
    if isinstance(value, list):
        return any(_has_unknown_key(shape.items, item) for item in value) if shape.items else False
    if not isinstance(value, dict) or not (shape.fields or shape.other_fields):
        return False
    fields = fields_of(shape, is_top)
    children = ((fields.get(key) or shape.other_fields, part) for key, part in value.items())
    return any(not child or _has_unknown_key(child, part) for child, part in children)


def _violations(rendered: Object, *types: ErrorType) -> list[Violation]:
    schema = Catalog.stock().schema(rendered.api_version, rendered.kind)
    return (
        [each for each in structural_violations(schema, rendered.data) if each.type in types and not each.doubt]
        if schema
        else []
    )
