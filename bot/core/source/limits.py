"""How large a repository may be. A file that is not YAML counts for nothing until a build reads it."""

from __future__ import annotations

from bot.core.errors import PrefluxError

MOST_FILES = 200_000
MOST_YAML_BYTES = 512 << 20


def check_size(files: int = 0, yaml_bytes: int = 0) -> None:
    if files > MOST_FILES:
        raise PrefluxError(f"the repository has more than the limit of {MOST_FILES:,} files")
    if yaml_bytes > MOST_YAML_BYTES:
        raise PrefluxError(f"the repository has more than the limit of {MOST_YAML_BYTES >> 20} MB of YAML")
