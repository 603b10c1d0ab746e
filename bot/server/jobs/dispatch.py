"""Hands each due job to one thread. A running job stays due, so it is tried again if its worker dies."""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress

from bot.server.jobs.fairness import (
    OVERDUE_SECONDS,
    RUNNING,
    TURN_SECONDS,
    TURNS_FOR_ONE_OVERDUE,
    Role,
    in_order,
    running_mark,
    turn_mark,
)
from bot.server.jobs.metrics import SILENCE_SECONDS, living_workers
from bot.server.jobs.queue import LeasedJob, Queue
from bot.server.jobs.storage.base import Confirm, StorageError

UNCLAIMED_SECONDS = 0.25
"""How long a job waits before it gets a queued check run. A free worker is quicker, which saves three requests."""
_FIRST_LOOK = 16
_TROUBLE_SECONDS = 30

Work = Callable[[LeasedJob], None]

log = logging.getLogger(__name__)


class Dispatcher:
    """For one thread, of the server that `instance` names.

    A job has two leases. `KEY` is for trying it. `KEY-run` is for creating its queued check run, which must not wait
    for a try at an older request to end. A worker takes `KEY-run` too for a moment, so that only one run is created.
    """

    def __init__(self, queue: Queue, instance: str = "", role: Role = Role.WORKER) -> None:
        self._queue, self._storage, self._instance, self._role = queue, queue.storage, instance, role
        self._turns = 0
        self._running, self._marking = "", threading.Lock()

    def run_next(self, work: Work) -> bool:
        """Whether there was a job to be had. `work` ends the entry, or leaves it with a time for the next try."""
        tried: set[str] = set()
        for key in self._candidates():
            if key not in tried and self._run_leased(key, work):
                return True
            tried.add(key)
        return False

    def renew(self) -> None:
        """Keeps the job marked as running. Another thread calls it, so the mark also lasts while the job hangs."""
        with self._marking:
            if self._running:
                self._storage.mark(self._running, SILENCE_SECONDS)

    def _candidates(self) -> Iterator[str]:
        now = self._storage.now() - (UNCLAIMED_SECONDS if self._role == Role.API_ONLY else 0)
        if self._role == Role.WORKER and (self._turns + 1) % TURNS_FOR_ONE_OVERDUE == 0:
            yield from self._oldest(now - OVERDUE_SECONDS)
        if (flows := self._storage.flows(now)) and self._is_needed(marks := self._storage.marks()):
            for flow in in_order(flows, marks, self._role):
                keys = self._oldest(now, str(flow))
                yield from self._queue.to_show(flow, keys, marks) if self._role == Role.API_ONLY else keys
        if self._role == Role.WORKER:
            yield from self._oldest(now)  # an older release on the same Redis puts its jobs in no flow

    def _is_needed(self, marks: Mapping[str, float]) -> bool:
        busy = sum(name.startswith(f"{RUNNING}{self._instance}/{Role.WORKER}/") for name in marks)
        return self._role in (Role.WORKER, Role.API_ONLY) or busy >= len(living_workers(marks, self._instance))

    def _oldest(self, due_by: float, flow: str = "") -> Iterator[str]:
        """Only as many are listed as it takes to get past those in other hands."""
        given, most = 0, _FIRST_LOOK
        while True:
            keys = self._storage.oldest_keys(due_by, most, flow)
            yield from keys[given:]
            if len(keys) < most:
                return
            given, most = most, most * 4

    def _run_leased(self, key: str, work: Work) -> bool:
        is_api_only = self._role == Role.API_ONLY
        with self._storage.lease(f"{key}-run" if is_api_only else key) as confirm:
            if confirm is None:
                return False
            try:
                return self._show(key, work, confirm) if is_api_only else self._try(key, work, confirm)
            except StorageError:
                raise
            except Exception:  # such as a record that a newer version wrote: it must not block the queue
                log.exception("job %s is put off for %d s", key, _TROUBLE_SECONDS)
                due = self._storage.now() + _TROUBLE_SECONDS
                self._storage.update(key, lambda row: row and row._replace(due=due))
                return True

    def _show(self, key: str, work: Work, confirm: Confirm) -> bool:
        if not (entry := self._queue.entry(key, confirm, if_due=True)) or not entry.lacks_run_since:
            self._queue.refile(key)
        else:
            self._storage.mark(turn_mark(entry.job, self._role), TURN_SECONDS)
            work(entry)
        return True

    def _try(self, key: str, work: Work, confirm: Confirm) -> bool:
        with self._storage.lease(f"{key}-run") as is_free:
            if not is_free:
                return False
            # Another worker may have ended the job, or put it off, since it was listed.
            if not (entry := self._queue.entry(key, confirm, if_due=True)):
                self._queue.refile(key)
                return True
            if pause := self._queue.pause_of(entry.job.installation_id):
                entry.put_off(entry.progress, pause)
                return True
            if entry.lacks_run_since:
                entry.leave_run_to_worker()
        with self._turn(entry):
            work(entry)
        return True

    @contextmanager
    def _turn(self, entry: LeasedJob) -> Iterator[None]:
        self._turns += 1
        self._running = mark = running_mark(entry.job, self._instance, self._role)
        try:
            self.renew()
            self._storage.mark(turn_mark(entry.job, self._role), TURN_SECONDS)
            yield
        finally:
            with self._marking, suppress(StorageError):  # it also expires
                self._running = ""
                self._storage.mark(mark, 0)
