"""Finds where a value of a HelmRelease is written: inline, or in a ConfigMap or Secret of `valuesFrom`."""

from __future__ import annotations

from bot.core.flux.fleet import Locator
from bot.core.flux.helm.release import VALUES
from bot.core.flux.helm.values import Values
from bot.core.source.location import EMBEDDED, Location
from bot.core.source.values import Field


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
