"""Tells when the spec of a Flux Kustomization or a source is not the one that its author meant."""

from __future__ import annotations

from difflib import get_close_matches

from bot.core.flux.objects import Object
from bot.core.kube.schemas.catalog import Catalog
from bot.core.kube.schemas.fit import misfits
from bot.core.kube.schemas.misfit import Fault, Misfit
from bot.core.source.values import dotted

_SHAPES_THE_BUILD = [
    "path",
    "sourceRef",
    "targetNamespace",
    "namePrefix",
    "nameSuffix",
    "patches",
    "components",
    "images",
    "postBuild",
    "substitute",
    "substituteFrom",
    "decryption",
]


def stray_field(child: Object) -> str | None:
    """A misspelt or misplaced field that decides the build. Built without it, the child would show false faults."""
    names = [str(each.field[-1]) for each in _misfits(child, Fault.UNKNOWN_FIELD)]
    return next((name for name in names if get_close_matches(name, _SHAPES_THE_BUILD, 1, 0.75)), None)


def misread_field(source: Object) -> str | None:
    """One that is misspelt, misplaced or of the wrong type. Fetched without it, the source may hold other files."""
    found = _misfits(source, Fault.UNKNOWN_FIELD, Fault.WRONG_TYPE)
    return next((dotted(each.field) for each in found if each.field[:1] != ("metadata",)), None)


def _misfits(rendered: Object, *faults: Fault) -> list[Misfit]:
    schema = Catalog.stock().schema(rendered.api_version, rendered.kind)
    return [each for each in misfits(schema, rendered.data) if each.fault in faults and each.certain] if schema else []
