"""What an analysis needs besides its trees."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec import Struct, field
from msgspec.structs import replace

from bot.core.remote.access import Access
from bot.core.settings.model import Organisation
from bot.core.source.tree import Tree


class Context(Struct, frozen=True):
    entries: Sequence[str] = ()
    """They take the place of the entry points that preflux would find."""
    repository_urls: Sequence[str] = ()
    cache: Path | None = None
    """A directory for results that outlive the run. All who share it may see each other's."""
    access: Access = field(default_factory=Access)
    on_build: Callable[[str, int, int], object] | None = None
    """Called after each build with the cluster, its Flux Kustomizations that are done, and those known so far."""
    on_outage: Callable[[str], object] | None = None
    """Called with a host that gave no answer, a server error, or a request to slow down."""
    trusted: Tree = field(default_factory=Tree)
    """By default the hosts that its sources name are allowed too."""
    history: Callable[[str], Tree | None] | None = None
    """Gives the newest commit that had a path. Where there is no base, it shows what became of a missing file."""
    checkout: Path | None = None
    """The work tree that the head was read from. What a build misses may lie there, outside Git."""
    is_strict: bool = False
    """As if the settings said `strict: true`."""
    is_public: bool = False
    """Anyone can read the report, so the fleet is fetched as a stranger would, whatever `access` allows."""
    organisation: Organisation | None = None

    def trusting(self, tree: Tree) -> Context:
        """`tree` is the base branch, or the tree that is checked if there is no base. Never a change under review."""
        return replace(self, trusted=tree)


OFFLINE = Context()
"""No host is contacted, and nothing is kept."""
