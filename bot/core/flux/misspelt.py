"""Tells when the spec of a Flux Kustomization or a source is not the one that its author meant."""

from __future__ import annotations

from bot.core.flux.objects import Object
from bot.core.kube.schemas.catalog import Catalog
from bot.core.kube.schemas.fit import misfits
from bot.core.kube.schemas.spelling import closest
from bot.core.kube.violation import ErrorType, Violation
from bot.core.source.values import dotted

_SHAPES_THE_BUILD = (
    *("targetNamespace", "namePrefix", "nameSuffix", "patches", "components", "images"),
    *("path", "sourceRef", "postBuild", "substitute", "substituteFrom", "decryption"),
)


def misspelt_field(child: Object) -> str | None:
    """A misspelt or misplaced field that decides the build. Built without it, the child would show false faults."""
    names = [str(each.field[-1]) for each in _violations(child, ErrorType.UNKNOWN_FIELD)]
    return next((name for name in names if closest(name, _SHAPES_THE_BUILD)), None)


def misread_field(source: Object) -> str | None:
    """One that is misspelt, misplaced or of the wrong type. Fetched without it, the source may hold other files."""
    found = _violations(source, ErrorType.UNKNOWN_FIELD, ErrorType.WRONG_TYPE)
    return next((dotted(each.field) for each in found if each.field[:1] != ("metadata",)), None)


def _violations(rendered: Object, *types: ErrorType) -> list[Violation]:
    schema = Catalog.stock().schema(rendered.api_version, rendered.kind)
    return [each for each in misfits(schema, rendered.data) if each.type in types and not each.doubt] if schema else []
