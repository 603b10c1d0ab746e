"""Which workers are alive. A worker is named by its command and its seat, which its replacement takes over."""

from __future__ import annotations

from bot.server.jobs.storage.base import Storage

WORKERS = 2
"""For each `preflux serve` or `preflux worker`."""
BEAT_SECONDS = 3
_SILENCE_SECONDS = 15
_PREFIX = "worker/"


def beat(storage: Storage, instance: str, seat: int) -> None:
    storage.mark(f"{_PREFIX}{instance}/{seat}", _SILENCE_SECONDS)


def living_workers(storage: Storage, instance: str = "") -> list[str]:
    return [name for name in storage.marks() if name.startswith(_PREFIX + instance)]
