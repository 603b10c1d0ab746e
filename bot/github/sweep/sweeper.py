"""Goes through every repository of every installation, and adds a job for all that lacks a current verdict."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from datetime import datetime
from typing import Any

from msgspec import Struct, field

from bot.github.client.api import Pages, PostponedError, RefusedError, TryAgainError, UnauthorizedError
from bot.github.client.auth import App, Credentials
from bot.github.job import QUIET_SECONDS, Job
from bot.github.sweep.branches import Branches
from bot.github.sweep.budget import RESERVE, RESERVE_WITHOUT_WEBHOOK, Budget
from bot.github.sweep.groups import MergeGroups
from bot.github.sweep.pulls import OpenPulls
from bot.github.sweep.visit import Jobs, ListedRepository, Visit

POLL_SECONDS = 60
"""Between sweeps with no webhook, and after one that GitHub did not answer in full."""
PAUSE_SECONDS = 300
WEBHOOK_SECONDS = 15
"""How long a merge group's job waits for its webhook, which may be on its way and would start a second run."""

log = logging.getLogger(__name__)


class Result(Struct):
    pause_seconds: float
    jobs: int = 0
    failures: int = 0


class _Repository(Struct):
    pulls: OpenPulls
    branches: Branches
    groups: MergeGroups = field(default_factory=MergeGroups)
    visited: float = 0


class _Installation(Struct):
    budget: Budget = field(default_factory=Budget)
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
        known.budget.reserve = RESERVE if self._has_webhook else RESERVE_WITHOUT_WEBHOOK
        known.budget.check()
        with self._app.listing_access(data["id"]) as access:
            access.api.pace = known.budget.pace
            visit = Visit(self._app.id, data["id"], self._has_webhook, access.api, access.token, self._jobs)
            # GitHub gives no time at which a repository joined. It was not there at the last listing, and adding it
            # changed the installation.
            changed_at = datetime.fromisoformat(data.get("updated_at") or data["created_at"])  # it may have an offset
            joined_at = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(max(changed_at.timestamp(), known.listed_at)))
            now, path = time.time(), "/installation/repositories"
            listed = access.api.get_all(path, "repositories", known.pages, ListedRepository.of)
            listed = [each for each in listed if not each.is_archived]
            known.listed_at = now
            known.repositories = {
                each.id: known.repositories.get(each.id) or _Repository(OpenPulls(joined_at), Branches(joined_at))
                for each in listed
            }
            # Longest unseen first, so that a sweep cut short by the budget goes on where it stopped.
            for each in sorted(listed, key=lambda each: known.repositories[each.id].visited):
                self._sweep_repository(visit, known, each, result)
                known.repositories[each.id].visited = time.time()

    def _sweep_repository(
        self, visit: Visit, known: _Installation, repository: ListedRepository, result: Result
    ) -> None:
        self._confirm_lease()
        known.next_quiet = max(known.next_quiet, time.time())
        most_quiet = round((time.time() + result.pause_seconds - known.next_quiet) / QUIET_SECONDS)
        kept = known.repositories[repository.id]

        def part(what: str) -> AbstractContextManager[None]:
            return _logging_failures(f"the {what} of {repository.name}", result, (PostponedError, UnauthorizedError))

        # Before the pull requests are listed: one that the list lacks is then reviewed against these tips, or newer.
        with part("branches"):
            kept.branches.read(visit, repository, has_pulls=bool(kept.pulls.bases()))
        with part("merge queues"):
            delay = WEBHOOK_SECONDS if visit.has_webhook else 0
            self._add(kept.groups.wanted(visit, repository, kept.branches.queued), known, result, delay)
        with part("pull requests"):
            self._add(kept.pulls.wanted(visit, repository, most_quiet), known, result)
            self._add(kept.branches.rechecks(visit, repository, kept.pulls), known, result)
        with part("pushes"):
            self._add(kept.branches.pushes(visit, repository), known, result)

    def _add(self, jobs: Iterable[Job], known: _Installation, result: Result, delay: float = 0) -> None:
        for job in jobs:
            self._confirm_lease()
            is_paced = job.quiet and job.kind == "review"
            self._jobs.add(job, "sweep", delay=max(known.next_quiet - time.time(), 0) if is_paced else delay)
            known.next_quiet += QUIET_SECONDS * is_paced
            result.jobs += 1
            log.info("the sweep queued %s", job)


@contextmanager
def _logging_failures(what: str, result: Result, but: tuple[type[Exception], ...] = ()) -> Iterator[None]:
    """A failure in one installation, or one part of a repository, does not stop the sweep of the rest."""
    try:
        yield
    except but:
        raise
    except (RefusedError, TryAgainError, LookupError, TypeError, ValueError) as error:  # or a reply of another shape
        log.warning("the sweep leaves %s for next time: %s", what, error)
        result.failures += 1
        if isinstance(error, TryAgainError):
            result.pause_seconds = POLL_SECONDS
