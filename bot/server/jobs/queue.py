"""Gives each due job to one worker, oldest first. A running job stays due, so it is retried if its worker dies."""

from __future__ import annotations

import logging
import math
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from bot.core.errors import PrefluxError
from bot.server.jobs.job_store import JobStore, LeasedJob
from bot.server.jobs.storage.base import Confirm, Storage, StorageError
from bot.server.jobs.storage.redis import RedisStorage
from bot.server.jobs.storage.sqlite import SqliteStorage

_FIRST_LOOK = 32
_TROUBLE_SECONDS = 30

log = logging.getLogger(__name__)


class Queue:
    """Make one in each process."""

    def __init__(self, data_dir: Path, redis_url: str | None = None) -> None:
        self.storage: Storage = RedisStorage(redis_url) if redis_url else SqliteStorage(data_dir)
        self.jobs = JobStore(self.storage)

    @classmethod
    def prepare(cls, data_dir: Path, redis_url: str | None = None) -> None:
        """Check the stored format. Jobs from before REDIS_URL was set move there."""
        try:
            with closing(cls(data_dir, redis_url).storage) as storage, closing(SqliteStorage(data_dir)) as local:
                storage.prepare()
                if redis_url and local.path.exists():
                    for key in local.oldest_keys(math.inf):
                        _move(key, local, storage)
        except StorageError as error:
            raise PrefluxError(str(error)) from None

    def run_next(self, work: Callable[[LeasedJob], None]) -> bool:
        """Whether there was a job to be had. `work` ends the entry, or leaves it with a time for the next try."""
        now = self.storage.now()
        keys = self.storage.oldest_keys(now, _FIRST_LOOK)
        if any(self._run_leased(key, work) for key in keys):
            return True
        more = self.storage.oldest_keys(now)[_FIRST_LOOK:] if len(keys) == _FIRST_LOOK else []
        return any(self._run_leased(key, work) for key in more)

    def _run_leased(self, key: str, work: Callable[[LeasedJob], None]) -> bool:
        with self.storage.lease(key) as confirm:
            if confirm is None:
                return False
            try:
                self._try(key, work, confirm)
            except StorageError:
                raise
            except Exception:  # such as a record that a newer version wrote: it must not block the queue
                log.exception("job %s is put off for %d s", key, _TROUBLE_SECONDS)
                due = self.storage.now() + _TROUBLE_SECONDS
                self.storage.update(key, lambda row: row and replace(row, due=due))
        return True

    def _try(self, key: str, work: Callable[[LeasedJob], None], confirm: Confirm) -> None:
        # Another worker may have ended the job, or put it off, since it was listed.
        if not (entry := self.jobs.entry(key, confirm)):
            self.storage.update(key, lambda row: row)  # if Redis evicted the job, its place in the queue goes too
        elif entry.progress.not_before <= self.storage.now():
            if pause := self.jobs.pause_of(entry.job.installation_id):
                entry.put_off(entry.progress, pause)
            else:
                work(entry)


def _move(key: str, source: Storage, target: Storage) -> None:
    row = source.read(key)
    target.update(key, lambda newer: newer or row)
    source.update(key, lambda _: None)
