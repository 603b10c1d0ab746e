"""Hands recorded jobs to workers through huey. Its tasks only say "look at this job", so a spare one is harmless."""

from __future__ import annotations

import logging
import signal
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from huey import SqliteHuey  # type: ignore[import-untyped]

from bot.core.errors import PrefluxError
from bot.github.job import Job
from bot.github.locks import locked
from bot.server.ledger import Entry, Ledger

GRACE_SECONDS = 20
"""How long a job in hand may take to finish after SIGTERM."""

_FILE_NAME = "queue.sqlite3"
_POLL_SECONDS = 0.1
_BUSY_SECONDS = 1
_TROUBLE_SECONDS = 30

log = logging.getLogger(__name__)


class Queue:
    """Make one in each process: an SQLite connection does not survive a fork."""

    def __init__(self, data_dir: Path) -> None:
        self._huey = SqliteHuey("preflux", filename=str(data_dir / _FILE_NAME), results=False, fsync=True)
        self._locks = data_dir / "locks"
        self._wake = self._huey.task(name="wake")(lambda key: self._attend(key))
        self._work: Callable[[Entry], None]
        self.ledger = Ledger(self._huey.storage)

    @classmethod
    def prepare(cls, data_dir: Path) -> None:
        """Check the stored format, and drop huey's pickled tasks: they need not outlive a version of huey."""
        try:
            queue = cls(data_dir)
            with closing(queue._huey.storage) as storage:
                queue.ledger.check_format(str(data_dir / _FILE_NAME))
                storage.flush_queue()
                storage.flush_schedule()
        except sqlite3.Error as error:
            raise PrefluxError(f"cannot use the queue at {data_dir / _FILE_NAME}: {error}") from None

    def add(self, job: Job) -> None:
        """On return, the job is on disk."""
        self.ledger.add(job)
        self._wake(job.key)

    def consume(self, work: Callable[[Entry], None], keep_going: Callable[[], bool]) -> None:
        """Work for as long as `keep_going`. `work` ends the entry, or leaves it with a time for the next try."""
        self._work = work
        for key in self.ledger.job_keys():  # a worker that died may have had one in hand
            self._wake(key)
        consumer = self._huey.create_consumer(periodic=False, max_delay=_POLL_SECONDS, shutdown_timeout=GRACE_SECONDS)
        with _signal_handlers_kept():
            consumer.start()
        while keep_going():
            consumer.check_worker_health()
            time.sleep(_POLL_SECONDS)
        consumer.stop(graceful=True)

    def _attend(self, key: str) -> None:
        try:
            delay = self._try(key)
        except Exception:
            log.exception("job %s is put off for %d s", key, _TROUBLE_SECONDS)
            delay = _TROUBLE_SECONDS
        if delay is not None:
            self._wake.schedule((key,), delay=delay)

    def _try(self, key: str) -> float | None:
        """The seconds until the job needs another look; None if it has ended."""
        with ExitStack() as held:
            try:
                held.enter_context(locked(self._locks / key, wait=False))
            except BlockingIOError:
                return _BUSY_SECONDS
            if (entry := self.ledger.entry(key)) and entry.progress.not_before <= time.time():
                self._work(entry)
                entry = self.ledger.entry(key)
            return max(entry.progress.not_before - time.time(), 0) if entry else None


@contextmanager
def _signal_handlers_kept() -> Iterator[None]:
    """huey installs its own, but here it is gunicorn that says when to stop."""
    handlers = {number: signal.getsignal(number) for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM)}
    yield
    for number, handler in handlers.items():
        signal.signal(number, handler)
