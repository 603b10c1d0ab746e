"""The periodic tasks: the sweep, which one process of all machines runs, and trimming each machine's cache."""

from __future__ import annotations

import logging
import time
from contextlib import suppress
from pathlib import Path

from bot.core.disk_cache import trim
from bot.github.client.auth import Credentials
from bot.github.sweep.sweeper import Sweeper
from bot.server.jobs.metrics import count_sweep
from bot.server.jobs.queue import Queue
from bot.server.jobs.storage.base import Confirm, StorageError
from bot.server.settings import CredentialStore

_LOOK_SECONDS = 1
_TROUBLE_SECONDS = 60
_TRIM_SECONDS = 600

log = logging.getLogger(__name__)


def keep_sweeping(queue: Queue, store: CredentialStore, api_url: str) -> None:
    """The lease is kept from one sweep to the next, since what a sweeper remembers makes its next sweep cheap."""
    while True:
        try:
            # After an outage of the queue, in which deliveries were refused, this sweeps at once.
            with suppress(StorageError), queue.storage.lease("sweep") as confirm:
                if confirm and (credentials := store.current()):
                    _sweep_while_held(queue, api_url, credentials, confirm)
        except Exception:
            log.exception("the sweep crashed, and starts again in %d s", _TROUBLE_SECONDS)
            time.sleep(_TROUBLE_SECONDS)
        time.sleep(_LOOK_SECONDS)


def _sweep_while_held(queue: Queue, api_url: str, credentials: Credentials, confirm: Confirm) -> None:
    sweeper = Sweeper(api_url, credentials, queue.jobs, confirm)
    while True:
        result = sweeper.sweep()
        count_sweep(queue.storage, result.jobs, result.failures)
        next_sweep = time.monotonic() + result.pause_seconds
        while time.monotonic() < next_sweep:
            time.sleep(_LOOK_SECONDS)
            confirm()


def keep_trimming(cache: Path) -> None:
    while True:
        with suppress(OSError):
            trim(cache)
        time.sleep(_TRIM_SECONDS)
