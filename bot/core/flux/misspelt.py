"""Tells when a Flux Kustomization's spec is not the one that its author meant."""

from __future__ import annotations

from difflib import get_close_matches

from bot.core.flux.objects import Object
from bot.core.schemas.catalog import Catalog
from bot.core.schemas.fit import Fault, misfits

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
    schema = Catalog.stock().schema(child.api_version, child.kind)
    strays = [each for each in misfits(schema, child.data) if each.fault is Fault.UNKNOWN_FIELD] if schema else []
    names = [str(each.field[-1]) for each in strays if each.certain]
    return next((name for name in names if get_close_matches(name, _SHAPES_THE_BUILD, 1, 0.75)), None)
