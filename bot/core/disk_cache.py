"""Results kept on disk between runs. It is only a cache: what is damaged or cannot be written is made again."""

from __future__ import annotations

import hashlib
import io
import json
import os
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

from bot.core.dirs import default_cache
from bot.core.memo import digest_of, digest_of_text

MOST_BYTES = 2 << 30
_SEAL_BYTES = 32
_SECONDS_BETWEEN_TRIMS = 3600


class DiskCache:
    """Bytes by key. With no directory it keeps nothing. Any number of processes may share one."""

    def __init__(self, directory: Path | None = None) -> None:
        self._directory = directory

    def get(self, key: str) -> bytes | None:
        if self._directory:
            with suppress(OSError), io.FileIO(path := self._path(key)) as file:  # pathlib would double the time
                sealed = file.readall()
                if sealed[:_SEAL_BYTES] == _seal(path, data := sealed[_SEAL_BYTES:]):
                    os.utime(file.fileno())
                    return data
        return None

    def put(self, key: str, data: bytes) -> None:
        if self._directory:
            with suppress(OSError):
                self._directory.mkdir(mode=0o700, parents=True, exist_ok=True)
                # With that suffix, a draft that a full disk or a crash leaves behind is trimmed too.
                descriptor, draft = tempfile.mkstemp(suffix=".entry", dir=self._directory)
                with os.fdopen(descriptor, "wb") as file:
                    file.write(_seal(path := self._path(key), data) + data)
                os.replace(draft, path)  # noqa: PTH105 (pathlib takes longer than the renaming)

    def get_or_compute(self, key: str, work: Callable[[], Any]) -> Any:
        """JSON data that preflux's own code makes, and that other code might make otherwise."""
        if kept := self.get(key := f"{code_fingerprint()}/{key}"):
            return from_json(kept)
        self.put(key, json.dumps(made := work()).encode())
        return made

    def _path(self, key: str) -> str:
        return f"{self._directory}/{digest_of_text(key)}.entry"


def from_json(text: bytes | str) -> Any:
    """What `json.dumps` wrote. msgspec reads it twice as fast, but refuses lone surrogates and NaN."""
    try:
        return msgspec.json.decode(text)
    except msgspec.DecodeError:
        return json.loads(text)


@cache
def code_fingerprint() -> str:
    """It differs after any upgrade or edit of the core."""
    return digest_of(__file__, sorted(_stamps_below(str(Path(__file__).parent))))


def _stamps_below(directory: str) -> Iterator[tuple[str, int, int]]:
    for each in os.scandir(directory):  # pathlib would triple the time
        if not each.is_dir():
            yield each.name, each.stat().st_size, each.stat().st_mtime_ns
        elif each.name != "__pycache__":
            yield from _stamps_below(each.path)


def cache_directory(environment: Mapping[str, str]) -> Path:
    return Path(environment.get("PREFLUX_CACHE_DIR", "").strip() or default_cache()).absolute()


def trim_now_and_then(directory: Path) -> None:
    """For a command, which should not list the whole cache in each run."""
    mark = directory / "trimmed"
    with suppress(OSError):
        if not mark.exists() or mark.stat().st_mtime < time.time() - _SECONDS_BETWEEN_TRIMS:
            mark.touch()
            trim(directory)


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


def _seal(path: str, data: bytes) -> bytes:
    """It covers the entry's name, but not the directory, which may be moved."""
    return hashlib.sha256(path.rpartition("/")[2].encode() + data).digest()
