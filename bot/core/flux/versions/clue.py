"""One piece of evidence for a cluster's version."""

from __future__ import annotations

from math import inf

from msgspec import Struct

from bot.core.kube.schemas.releases import Bound

CERTAIN = inf
LIKELY = 2.5
"""An object or two that contradict such a clue are mistakes. More show that the clue is out of date."""


class Clue(Struct, frozen=True):
    lower: Bound | None = None
    upper: Bound | None = None
    weight: float = CERTAIN
    """In objects. Of two clues that contradict each other, the heavier holds."""
    is_api: bool = False
    """It is the lifetime of an API version in use."""
