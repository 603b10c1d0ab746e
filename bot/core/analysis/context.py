"""What an analysis needs besides its trees."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec import Struct, field

from bot.core.remote.access import Access


class Context(Struct, frozen=True):
    entries: Sequence[str] = ()
    """They take the place of the entry points that preflux would find."""
    repository_urls: Sequence[str] = ()
    cache: Path | None = None
    """A directory for results that outlive the run. All who share it may see each other's."""
    access: Access = field(default_factory=Access)
    on_build: Callable[[str, int, int], object] | None = None
    """Called after each build with the cluster, its Flux Kustomizations that are done, and those known so far."""


OFFLINE = Context()
"""No host is contacted, and nothing is kept."""
