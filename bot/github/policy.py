"""What the server's operator decides about reviews."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from bot.core.disk_cache import cache_directory
from bot.core.errors import PrefluxError
from bot.core.remote.access import Access, read_access


@dataclass(frozen=True)
class Policy:
    cache: Path | None = None
    access: Access = field(default_factory=Access)
    reads_siblings: bool = False
    """The analysis of a private repository may read the other repositories of its installation."""


def read_policy(environment: Mapping[str, str]) -> Policy:
    """Raises PrefluxError for a bad setting."""
    siblings = environment.get("PREFLUX_READ_SIBLINGS", "").strip().lower()
    if siblings not in ("", "0", "false", "1", "true"):
        raise PrefluxError("PREFLUX_READ_SIBLINGS must be 1 or 0")
    return Policy(cache_directory(environment), read_access(environment), siblings in ("1", "true"))
