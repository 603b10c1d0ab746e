"""The jobs that have not ended: for each, its newest request and how far it has come.

Each due job goes to one worker, oldest first. A running job stays due, so it is retried if its worker dies.
"""

from __future__ import annotations

import json
import logging
import math
import time
import uuid
from collections.abc import Callable
from contextlib import closing
from dataclasses import asdict, dataclass, replace
from enum import StrEnum, auto
from pathlib import Path
from typing import Self

from bot.core.errors import PrefluxError
from bot.github.job import Job, Progress
from bot.server.jobs.storage.base import Confirm, JobRow, LeaseLostError, Storage, StorageError
from bot.server.jobs.storage.redis import RedisStorage
from bot.server.jobs.storage.sqlite import SqliteStorage

_PAUSED = "paused/"
_BESIDE_THE_JOB = ("pushed", "recheck", "relabelled")
"""The keys of a job are fixed in format 2, since machines of several releases may share a Redis."""
_FIRST_LOOK = 32
_TROUBLE_SECONDS = 30

log = logging.getLogger(__name__)


class TryOutcome(StrEnum):
    """Of one try."""

    DONE = auto()
    POSTPONED = auto()
    RETRIED = auto()
    FAILED = auto()


@dataclass(frozen=True)
class _Record:
    job: Job
    request_id: str
    delivery: str
    progress: Progress
    next: JobRow | None = None
    """A request that came during a try and does not supersede it. It takes this one's place at the end."""

    @classmethod
    def of(cls, row: JobRow) -> Self:
        stored = json.loads(row.text)
        progress = Progress(**stored["progress"])
        progress = replace(progress, heads=tuple(progress.heads))
        job = Job(**stored["job"], **{name: stored[name] for name in _BESIDE_THE_JOB if name in stored})
        following = JobRow(*stored["next"]) if stored.get("next") else None
        return cls(job, stored["request_id"], stored["delivery"], progress, following)

    def row(self, due: float) -> JobRow:
        stored = asdict(self)
        stored |= {name: stored["job"].pop(name) for name in _BESIDE_THE_JOB}
        return JobRow(json.dumps(stored), max(due, self.progress.not_before))

    @property
    def has_begun(self) -> bool:
        return self.progress != Progress(self.progress.heads)


class LeasedJob:
    """One request for a job, as seen by the worker that holds its lease."""

    def __init__(self, queue: Queue, record: _Record, confirm_lease: Confirm) -> None:
        self.job, self.request_id, self.delivery = record.job, record.request_id, record.delivery
        self.progress = record.progress
        self._queue, self._storage, self._confirm = queue, queue.storage, confirm_lease
        self.last_progress = time.monotonic()
        """When the worker last confirmed its lease, which it does before each write and all through an analysis."""

    def confirm_lease(self) -> None:
        self.last_progress = time.monotonic()
        self._confirm()

    def note_progress(self) -> None:
        self.last_progress = time.monotonic()

    def remember_head(self, head: str) -> None:
        if head not in self.progress.heads:
            self.save(replace(self.progress, heads=(*self.progress.heads, head)))

    def is_superseded(self) -> bool:
        """It reads one row. Raises LeaseLostError once the job may be another worker's."""
        try:
            self.confirm_lease()
            row = self._storage.read(self.job.key)
        except LeaseLostError:
            raise
        except StorageError:  # it may be back before the analysis ends
            return False
        return row is not None and _Record.of(row).request_id != self.request_id

    def add_job(self, job: Job, delay: float = 0) -> None:
        self._queue.add(job, self.delivery, delay=delay)

    def keep(self, name: str, text: str, seconds: float) -> None:
        self._storage.keep(name, text, seconds)

    def recall(self, name: str) -> str | None:
        return self._storage.recall(name)

    def save(self, progress: Progress) -> None:
        def saved(record: _Record, row: JobRow) -> JobRow:
            is_own = record.request_id == self.request_id
            kept = progress if is_own else replace(record.progress, heads=progress.heads)
            return replace(record, progress=kept).row(row.due)

        self._change(saved)
        self.progress = progress

    def put_off(self, progress: Progress, seconds: float) -> None:
        self.save(replace(progress, not_before=self._storage.now() + seconds))

    def pause_installation(self, seconds: float) -> None:
        """A rate limit is the installation's, and GitHub may ban an App that goes on asking."""
        self._storage.mark(f"{_PAUSED}{self.job.installation_id}", seconds)

    def end(self) -> None:
        """A request that came in meanwhile stays."""
        self._change(lambda record, row: record.next if record.request_id == self.request_id else row)

    def _change(self, change: Callable[[_Record, JobRow], JobRow | None]) -> None:
        self.confirm_lease()
        self._storage.update(self.job.key, lambda row: row and change(_Record.of(row), row))


class Queue:
    """Make one in each process."""

    def __init__(self, data_dir: Path, redis_url: str | None = None) -> None:
        self.storage: Storage = RedisStorage(redis_url) if redis_url else SqliteStorage(data_dir)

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

    def add(self, job: Job, delivery: str = "", *, delay: float = 0) -> None:
        """On return the job is stored. It takes the place in the queue of an older request, if there is one."""
        request_id, due = f"{time.time_ns():016x}{uuid.uuid4().hex[:8]}", self.storage.now() + delay
        new = _Record(job, request_id, delivery, Progress())

        def added(row: JobRow | None) -> JobRow:
            if not row:
                return new.row(due)
            old = _Record.of(row)
            if not job.supersedes and old.has_begun:
                return replace(old, next=new.row(old.next.due if old.next else due)).row(row.due)
            if job.recheck and not old.job.recheck:  # that one will read the new base too
                return row
            return replace(new, progress=Progress(old.progress.heads)).row(min(row.due, due))

        self.storage.update(job.key, added)

    def has(self, job: Job) -> bool:
        return self.storage.read(job.key) is not None

    def job_keys(self) -> list[str]:
        return sorted(self.storage.oldest_keys(math.inf))

    def entry(self, key: str, confirm_lease: Confirm = lambda: None) -> LeasedJob | None:
        row = self.storage.read(key)
        return LeasedJob(self, _Record.of(row), confirm_lease) if row else None

    def pause_of(self, installation_id: int) -> float:
        """The seconds until its rate limit ends."""
        return self.storage.marks().get(f"{_PAUSED}{installation_id}", 0)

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
                self.storage.update(key, lambda row: row and JobRow(row.text, due))
        return True

    def _try(self, key: str, work: Callable[[LeasedJob], None], confirm: Confirm) -> None:
        # Another worker may have ended the job, or put it off, since it was listed.
        if not (entry := self.entry(key, confirm)):
            self.storage.update(key, lambda row: row)  # if Redis evicted the job, its place in the queue goes too
        elif entry.progress.not_before <= self.storage.now():
            if pause := self.pause_of(entry.job.installation_id):
                entry.put_off(entry.progress, pause)
            else:
                work(entry)


def _move(key: str, source: Storage, target: Storage) -> None:
    target.update(key, lambda newer: newer or source.read(key))
    source.update(key, lambda _: None)
