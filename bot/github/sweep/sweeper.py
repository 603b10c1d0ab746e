"""Goes through every repository of every installation, and adds the jobs that are wanted."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from itertools import chain
from typing import Any

from msgspec import Struct, field

from bot.github.client.api import PostponedError, RefusedError, TryAgainError, UnauthorizedError
from bot.github.client.auth import App, Credentials
from bot.github.sweep.listing import Jobs, ListedRepository, Lists, Pages, Visit
from bot.github.sweep.missed import OpenPulls, Tip

POLL_SECONDS = 60
"""Between sweeps with no webhook, and after one that GitHub did not answer in full."""
PAUSE_SECONDS = 300
QUIET_SECONDS = 20
"""Between an installation's jobs for old pull requests, so that hundreds of them keep no new one waiting."""

log = logging.getLogger(__name__)


class Result(Struct):
    pause_seconds: float
    jobs: int = 0
    failures: int = 0


class _Repository(Struct):
    pulls: OpenPulls
    tip: Tip
    visited: float = 0


class _Installation(Struct):
    lists: Lists = field(default_factory=Lists)
    pages: Pages = field(default_factory=dict)
    repositories: dict[int, _Repository] = field(default_factory=dict)
    listed_at: float = 0
    next_quiet: float = 0


class Sweeper:
    """It remembers only what saves requests, so a new one may take over at any time."""

    def __init__(
        self, api_url: str, credentials: Credentials, jobs: Jobs, confirm_lease: Callable[[], None] = lambda: None
    ) -> None:
        self._app, self._jobs = App(api_url, credentials), jobs
        self._confirm_lease = confirm_lease
        self._has_webhook = self._has_secret = bool(credentials.webhook_secret)
        self._installations: dict[int, _Installation] = {}

    def sweep(self) -> Result:
        self._ask_about_the_webhook()
        result = Result(PAUSE_SECONDS if self._has_webhook else POLL_SECONDS)
        with _logging_failures("the installations", result):
            with self._app.api() as api:
                active = [each for each in api.get_all("/app/installations") if not each.get("suspended_at")]
            self._installations = {it["id"]: self._installations.get(it["id"]) or _Installation() for it in active}
            for each in active:
                with _logging_failures(f"installation {each['id']}", result):
                    self._sweep_installation(each, result)
        return result

    def _ask_about_the_webhook(self) -> None:
        if not self._has_secret:
            return
        try:
            with self._app.api() as api:
                has_webhook = bool((api.find("/app/hook/config") or {}).get("url"))
        except (RefusedError, TryAgainError):
            return  # keep the last answer
        if self._has_webhook and not has_webhook:
            log.info("the App has no webhook, so GitHub is polled every %d s", POLL_SECONDS)
        self._has_webhook = has_webhook

    def _sweep_installation(self, data: Any, result: Result) -> None:
        known = self._installations[data["id"]]
        if pause := self._jobs.pause_of(data["id"]):
            raise PostponedError("a rate limit is in force", pause)
        known.lists.check_budget()
        with self._app.listing_access(data["id"]) as access:
            visit = Visit(self._app.id, data["id"], self._has_webhook, known.lists, access.api, self._jobs)
            # GitHub gives no time at which a repository joined. It was not there at the last listing, and adding it
            # changed the installation.
            changed_at = datetime.fromisoformat(data.get("updated_at") or data["created_at"])  # it may have an offset
            joined_at = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(max(changed_at.timestamp(), known.listed_at)))
            now, path = time.time(), "/installation/repositories"
            listed = known.lists.read(access.api, path, known.pages, ListedRepository.of, "repositories")
            listed = [each for each in listed if not each.is_archived]
            known.listed_at = now
            known.repositories = {
                each.id: known.repositories.get(each.id) or _Repository(OpenPulls(joined_at), Tip(joined_at))
                for each in listed
            }
            # Longest unseen first, so that a sweep cut short by the budget goes on where it stopped.
            for each in sorted(listed, key=lambda each: known.repositories[each.id].visited):
                with _logging_failures(each.name, result, but=(PostponedError, UnauthorizedError)):
                    self._sweep_repository(visit, known, each, result)
                known.repositories[each.id].visited = time.time()

    def _sweep_repository(
        self, visit: Visit, known: _Installation, repository: ListedRepository, result: Result
    ) -> None:
        self._confirm_lease()
        known.next_quiet = max(known.next_quiet, time.time())
        most_quiet = round((time.time() + result.pause_seconds - known.next_quiet) / QUIET_SECONDS)
        kept = known.repositories[repository.id]
        for job in chain(kept.pulls.wanted(visit, repository, most_quiet), kept.tip.wanted(visit, repository)):
            self._confirm_lease()
            self._jobs.add(job, "sweep", delay=max(known.next_quiet - time.time(), 0) if job.quiet else 0)
            known.next_quiet += QUIET_SECONDS * job.quiet
            result.jobs += 1
            log.info("the sweep queued %s", job)


@contextmanager
def _logging_failures(what: str, result: Result, but: tuple[type[Exception], ...] = ()) -> Iterator[None]:
    """A failure in one installation or repository does not stop the sweep of the others."""
    try:
        yield
    except but:
        raise
    except (RefusedError, TryAgainError, LookupError, TypeError, ValueError) as error:  # or a reply of another shape
        log.warning("the sweep leaves %s for next time: %s", what, error)
        result.failures += 1
        if isinstance(error, TryAgainError):
            result.pause_seconds = POLL_SECONDS
