"""Results kept on disk between runs. It is only a cache: what is damaged or cannot be written is made again."""

from __future__ import annotations

import hashlib
import os
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import platformdirs

MOST_BYTES = 2 << 30
_SEAL_BYTES = 32


class Store:
    """Bytes by key. With no directory it keeps nothing. Any number of processes may share one."""

    def __init__(self, directory: Path | None = None) -> None:
        self._directory = directory

    def get(self, key: str) -> bytes | None:
        if path := self._path(key):
            with suppress(OSError):
                sealed = path.read_bytes()
                if sealed[:_SEAL_BYTES] == _seal(key, data := sealed[_SEAL_BYTES:]):
                    os.utime(path)
                    return data
        return None

    def put(self, key: str, data: bytes) -> None:
        if path := self._path(key):
            with suppress(OSError):
                path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
                    file.write(_seal(key, data) + data)
                Path(file.name).replace(path)

    def _path(self, key: str) -> Path | None:
        return self._directory and self._directory / f"{hashlib.sha256(ascii(key).encode()).hexdigest()}.entry"


def cache_directory(environment: Mapping[str, str]) -> Path:
    return Path(environment.get("PREFLUX_CACHE_DIR", "").strip() or platformdirs.user_cache_path("preflux")).absolute()


def trim(directory: Path, most_bytes: int = MOST_BYTES) -> None:
    """Remove the entries that were used longest ago, from all stores below `directory`."""
    entries = []
    for path in directory.rglob("*.entry"):
        with suppress(OSError):
            status = path.stat()
            entries.append((status.st_mtime, status.st_size, path))
    for _, size, path in sorted(entries, reverse=True):
        most_bytes -= size
        if most_bytes < 0:
            with suppress(OSError):
                path.unlink()


def _seal(key: str, data: bytes) -> bytes:
    return hashlib.sha256(ascii(key).encode() + data).digest()
