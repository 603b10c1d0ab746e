"""The life of a worker process: a few threads take jobs, while the main thread watches them and sends heartbeats."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from bot.core.errors import PrefluxError
from bot.github.client.auth import App, Tokens
from bot.github.programs import cpu_seconds_for
from bot.github.reviewer import Reviewer
from bot.server.jobs.dispatch import Dispatcher
from bot.server.jobs.fairness import Role
from bot.server.jobs.metrics import BEAT_SECONDS, beat, count_try, report_hang
from bot.server.jobs.queue import LeasedJob, Queue
from bot.server.jobs.storage.base import LeaseLostError, StorageError
from bot.server.logs import about
from bot.server.settings import CredentialStore, ServerSettings
from bot.server.workers.retries import show_run, work_on

GRACE_SECONDS = 20
"""How long a running job may take to finish after SIGTERM."""

_POLL_SECONDS = 0.1
_LOOK_SECONDS = 1
_OUTAGE_SECONDS = 2
_SETTLING_SECONDS = 2

_tokens: Tokens = {}
"""The threads share them, since each costs a request."""

log = logging.getLogger(__name__)


def roles_of(slot: int, workers: int) -> list[Role]:
    """However many workers it has, a server has three reserves, and at most two threads that only call the API.

    More of those would meet GitHub's limit on writes in a burst.
    """
    first = [Role.URGENT_RESERVE, Role.URGENT_RESERVE, Role.API_ONLY] if slot == 1 else []
    last = [Role.INSTALLATION_RESERVE] if slot == workers else []
    return [Role.WORKER, *first, *last, *([Role.API_ONLY] if 1 < slot == workers else [])]


class Worker:
    """A job hangs if it makes no request to GitHub, and its git or its analysis uses no CPU, for `hang_seconds`.

    /healthz then fails, and after as long again the process is replaced. An analysis that goes on computing is
    ended by its own limit.
    """

    def __init__(self, settings: ServerSettings, store: CredentialStore, queue: Queue) -> None:
        self._settings, self._store, self._queue = settings, store, queue
        self._hung: list[LeasedJob] = []

    def run(self, instance: str, slot: int, keep_going: Callable[[], bool]) -> None:
        """The process must end once this returns: a job may still be running, and its lease goes with the process."""
        stopping = threading.Event()
        threads = [
            _JobThread(self._settings, self._store, self._queue, instance, role, stopping)
            for role in roles_of(slot, self._settings.workers)
        ]
        for thread in threads:
            thread.start()
        next_beat = next_look = 0.0
        while keep_going() and all(thread.is_alive() for thread in threads):
            if time.monotonic() >= next_look:
                next_look = time.monotonic() + _LOOK_SECONDS
                if (silence := self._look_for_hangs(threads)) > 2 * self._settings.hang_seconds:
                    log.error("a worker is replaced, as it has been stuck for %d s", silence)
                    break
                with suppress(StorageError):  # the other threads report it
                    if self._hung:
                        report_hang(self._queue.storage, instance, slot)
                    if time.monotonic() >= next_beat:
                        next_beat = time.monotonic() + BEAT_SECONDS
                        beat(self._queue.storage, instance, slot)
                        for thread in threads:
                            thread.dispatcher.renew()
            time.sleep(_POLL_SECONDS)
        stopping.set()
        self._leave([thread for thread in threads if thread.entry not in self._hung])

    def _look_for_hangs(self, threads: Sequence[_JobThread]) -> float:
        """The longest time for which a job has made no progress."""
        silences = {entry: thread.silence_of(entry) for thread in threads if (entry := thread.entry)}
        known, self._hung = self._hung, [entry for entry in silences if silences[entry] > self._settings.hang_seconds]
        for entry in set(self._hung).difference(known):
            with about(entry.job, entry.delivery):
                log.error("it hangs: there has been no progress for %d s", silences[entry])
        return max(silences.values(), default=0)

    def _leave(self, threads: Sequence[_JobThread]) -> None:
        """Waits for these threads. A job that is still running is left with no interruption counted against it."""
        deadline = time.monotonic() + GRACE_SECONDS
        for thread in threads:
            thread.join(max(deadline - time.monotonic(), 0))
            if (entry := thread.entry) and thread.role != Role.API_ONLY:
                with about(entry.job, entry.delivery), suppress(StorageError):
                    log.info("left for another worker, as this one is stopping")
                    entry.save(replace(entry.progress, interruptions=0))


class _JobThread(threading.Thread):
    def __init__(
        self,
        settings: ServerSettings,
        store: CredentialStore,
        queue: Queue,
        instance: str,
        role: Role,
        stopping: threading.Event,
    ) -> None:
        super().__init__(daemon=True)
        self._settings, self._store, self._queue, self._stopping = settings, store, queue, stopping
        self.role, self.dispatcher = role, Dispatcher(queue, instance, role)
        self.entry: LeasedJob | None = None
        self._cpu_seconds = 0.0

    def silence_of(self, entry: LeasedJob) -> float:
        """For how long its job has made no progress. Another thread asks."""
        if time.monotonic() - entry.last_progress > _LOOK_SECONDS:  # else it is not worth listing the processes
            before, self._cpu_seconds = self._cpu_seconds, cpu_seconds_for(self)
            if self._cpu_seconds not in (0, before):
                entry.note_progress()
        return time.monotonic() - entry.last_progress

    def run(self) -> None:
        pause, is_cut_off = 0.0, False
        while not self._stopping.wait(pause):
            try:
                pause = 0 if self.dispatcher.run_next(self._work) else _POLL_SECONDS
            except StorageError as error:
                if not is_cut_off and self.role == Role.WORKER:
                    log.error("%s", error)
                pause, is_cut_off = _OUTAGE_SECONDS, True
            else:
                if is_cut_off and self.role == Role.WORKER:
                    log.info("the queue is back")
                is_cut_off = False

    def _work(self, entry: LeasedJob) -> None:
        with about(entry.job, entry.delivery):
            self.entry = entry
            try:
                if self.role == Role.API_ONLY:
                    show_run(entry, self._reviewer, self._queue.storage.now())
                else:
                    self._try(entry)
            except LeaseLostError as error:
                log.warning("left for another worker: %s", error)
            finally:
                self.entry = None

    def _try(self, entry: LeasedJob) -> None:
        if entry.progress.interruptions:
            log.warning("resuming a try that was broken off")
            time.sleep(_SETTLING_SECONDS)  # GitHub may still be storing its last write
        began = time.monotonic()
        outcome = work_on(entry, self._reviewer, lambda: not self._stopping.is_set())
        seconds = time.monotonic() - began
        log.info("%s after %.1f s", outcome, seconds, extra={"outcome": outcome, "seconds": round(seconds, 3)})
        count_try(self._queue.storage, outcome, seconds)

    @cached_property
    def _reviewer(self) -> Reviewer:
        """Made at the first job, by which time the set-up page has stored credentials."""
        if not (credentials := self._store.current()):
            raise PrefluxError("a job is waiting, but the App has no credentials")
        return Reviewer(
            App(self._settings.api_url, credentials, self._confirm_lease, _tokens),
            self._settings.data_dir / "repositories",
            self._settings.policy,
        )

    def _confirm_lease(self) -> None:
        if self.entry:
            self.entry.confirm_lease()
