"""A HelmRelease, and what its chart renders."""

from __future__ import annotations

from dataclasses import dataclass

from bot.core.flux.objects import MadeObject, Object
from bot.core.prose import Prose


@dataclass(frozen=True, eq=False, kw_only=True)
class ChartObject(MadeObject):
    """Its maker is the HelmRelease. A value that differs from one render to the next is `Unknown`."""

    template: str
    """Its file in the chart."""
    is_hook: bool = False


@dataclass(frozen=True, eq=False)
class Release:
    declaration: Object
    chart: str
    version: str
    """As resolved; or as written, if the chart was not fetched."""
    objects: tuple[ChartObject, ...] | None
    """None if it was not rendered, which says nothing about what it holds."""
    unseen_because: Prose | None = None
