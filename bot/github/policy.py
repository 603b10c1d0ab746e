"""What the server's operator decides about reviews."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from bot.core.remote.access import Access, read_access
from bot.core.store import cache_directory


@dataclass(frozen=True)
class Policy:
    cache: Path | None = None
    access: Access = field(default_factory=Access)


def read_policy(environment: Mapping[str, str]) -> Policy:
    return Policy(cache_directory(environment), read_access(environment))
