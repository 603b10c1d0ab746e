"""The jobs that have not ended: for each, its newest request and how far it has come."""

from __future__ import annotations

import json
import math
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import asdict, dataclass, replace
from enum import StrEnum, auto
from pathlib import Path
from typing import Self

from bot.core.errors import PrefluxError
from bot.github.job import Job, Progress
from bot.server.jobs.fairness import Flow, is_awaited
from bot.server.jobs.storage.base import Confirm, JobRow, LeaseLostError, Storage, StorageError
from bot.server.jobs.storage.redis import RedisStorage
from bot.server.jobs.storage.sqlite import SqliteStorage

_PAUSED, _SHOW_LATER = "paused/", "show-later/"
_BESIDE_THE_JOB = ("pushed", "recheck", "relabelled")
"""Fields of `Job` that are stored outside its object, where an older release on the same Redis would refuse them."""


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
    lacks_run_since: float = 0
    """When it was asked for, until it has a run on GitHub or a worker takes it. 0 if nobody is watching for one."""
    next: JobRow | None = None
    """A request that came during a try and does not supersede it. It takes this one's place at the end."""

    @classmethod
    def of(cls, row: JobRow) -> Self:
        stored = json.loads(row.text)
        progress = Progress(**stored["progress"])
        progress = replace(progress, heads=tuple(progress.heads))
        job = Job(**stored["job"], **{name: stored[name] for name in _BESIDE_THE_JOB if name in stored})
        following = JobRow(*stored["next"]) if stored.get("next") else None
        return cls(job, stored["request_id"], stored["delivery"], progress, stored.get("lacks_run_since", 0), following)

    def row(self, due: float) -> JobRow:
        stored = asdict(self)
        stored |= {name: stored["job"].pop(name) for name in _BESIDE_THE_JOB}
        return JobRow(json.dumps(stored), max(due, self.progress.not_before), str(self.flow))

    @property
    def flow(self) -> Flow:
        return Flow.of(self.job, bool(self.lacks_run_since))

    @property
    def has_begun(self) -> bool:
        return self.progress != Progress(self.progress.heads)


class LeasedJob:
    """One request for a job, as seen by the worker that holds its lease."""

    def __init__(self, queue: Queue, record: _Record, confirm_lease: Confirm) -> None:
        self.job, self.request_id, self.delivery = record.job, record.request_id, record.delivery
        self.progress, self.lacks_run_since = record.progress, record.lacks_run_since
        self._queue, self._storage, self._record = queue, queue.storage, record
        self.confirm_lease = confirm_lease
        self.last_progress = time.monotonic()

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
            # A try at an older request may be running while a newer one's run is shown, and each adds its head.
            heads = tuple(dict.fromkeys(record.progress.heads + progress.heads))
            kept = progress if record.request_id == self.request_id else record.progress
            return replace(record, progress=replace(kept, heads=heads)).row(row.due)

        self._change(saved)
        self.progress = progress

    def put_off(self, progress: Progress, seconds: float) -> None:
        """If the try ended before it created its check run, the job gets a queued one while it waits."""
        self.save(replace(progress, not_before=self._storage.now() + seconds))
        if self.lacks_run_since:
            self._change(lambda record, row: self._with_run_lacking(record, self.lacks_run_since).row(row.due))

    def pause_installation(self, seconds: float) -> None:
        """A rate limit is the installation's, and GitHub may ban an App that goes on asking."""
        self._storage.mark(f"{_PAUSED}{self.job.installation_id}", seconds)

    def show_run_later(self, seconds: float) -> None:
        """A worker may take the job meanwhile."""
        self._storage.mark(f"{_SHOW_LATER}{self._record.flow}/{self.job.key}", seconds)

    def leave_run_to_worker(self) -> None:
        """If a machine of an older release has ended the job meanwhile, it comes back, so that its run is finished."""
        now = self._storage.now()

        def left(row: JobRow | None) -> JobRow:
            record = _Record.of(row) if row else replace(self._record, progress=self.progress)
            return self._with_run_lacking(record, 0).row(row.due if row else now)

        self.confirm_lease()
        self._storage.update(self.job.key, left)

    def end(self) -> None:
        """A request that came in meanwhile stays."""
        self._change(lambda record, row: record.next if record.request_id == self.request_id else row)

    def _with_run_lacking(self, record: _Record, since: float) -> _Record:
        return replace(record, lacks_run_since=since) if record.request_id == self.request_id else record

    def _change(self, change: Callable[[_Record, JobRow], JobRow | None]) -> None:
        self.confirm_lease()
        self._storage.update(self.job.key, lambda row: row and change(_Record.of(row), row))


class Queue:
    """Make one in each process."""

    def __init__(self, data_dir: Path, redis_url: str | None = None) -> None:
        self.storage: Storage = RedisStorage(redis_url) if redis_url else SqliteStorage(data_dir)

    @classmethod
    def prepare(cls, data_dir: Path, redis_url: str | None = None) -> None:
        """Check the stored format. Jobs from before REDIS_URL was set move there, and older jobs get a flow."""
        try:
            with closing(cls(data_dir, redis_url).storage) as storage, closing(SqliteStorage(data_dir)) as local:
                storage.prepare()
                if redis_url and local.path.exists():
                    for key in local.oldest_keys(math.inf):
                        _move(key, local, storage)
                for key in storage.oldest_keys(math.inf):
                    if (row := storage.read(key)) and not row.flow:
                        with suppress(ValueError, LookupError, TypeError):  # a worker reports what it cannot read
                            storage.update(key, _filed)
        except StorageError as error:
            raise PrefluxError(str(error)) from None

    def add(self, job: Job, delivery: str = "", *, delay: float = 0) -> None:
        """On return the job is stored. It takes the place in the queue of an older request, if there is one."""
        request_id, due = f"{time.time_ns():016x}{uuid.uuid4().hex[:8]}", self.storage.now() + delay
        new = _Record(job, request_id, delivery, Progress(), due if is_awaited(job) else 0)

        def added(row: JobRow | None) -> JobRow:
            if not row:
                return new.row(due)
            old = _Record.of(row)
            if not job.supersedes and old.has_begun:
                return replace(old, next=new.row(min(old.next.due, due) if old.next else due)).row(row.due)
            if job.recheck and not old.job.recheck:  # that one will read the new base too
                return row
            record = replace(new, progress=Progress(old.progress.heads))
            if old.job.relabelled and not job.relabelled and not old.has_begun:  # a late webhook must not demote it
                labelled = replace(job, relabelled=True, head=old.job.head)
                record = replace(record, job=labelled, lacks_run_since=due)
            return record.row(min(row.due, due))

        self.storage.update(job.key, added)

    def has(self, job: Job) -> bool:
        return self.storage.read(job.key) is not None

    def job_keys(self) -> list[str]:
        return sorted(self.storage.oldest_keys(math.inf))

    def entry(self, key: str, confirm_lease: Confirm = lambda: None, *, if_due: bool = False) -> LeasedJob | None:
        if not (row := self.storage.read(key)) or (if_due and row.due > self.storage.now()):
            return None
        return LeasedJob(self, _Record.of(row), confirm_lease)

    def refile(self, key: str) -> None:
        """Mend its place in the queue. Redis may evict a job, and an older release changes one but not its flow."""
        self.storage.update(key, _filed)

    @staticmethod
    def to_show(flow: Flow, keys: Iterable[str], marks: Mapping[str, float]) -> Iterator[str]:
        """Those of the flow's jobs about which GitHub may be asked now."""
        if f"{_PAUSED}{flow.installation}" not in marks:
            yield from (key for key in keys if f"{_SHOW_LATER}{flow}/{key}" not in marks)

    def pause_of(self, installation_id: int) -> float:
        """The seconds until its rate limit ends."""
        return self.storage.marks().get(f"{_PAUSED}{installation_id}", 0)


def _filed(row: JobRow | None) -> JobRow | None:
    return row and row._replace(flow=str(_Record.of(row).flow))


def _move(key: str, source: Storage, target: Storage) -> None:
    target.update(key, lambda newer: newer or source.read(key))
    source.update(key, lambda _: None)
