"""Reads an installation's lists again and again, at little cost: an unchanged page spends none of its budget."""

from __future__ import annotations

import time
from collections.abc import Callable
from itertools import count
from typing import Any, Protocol, Self, TypeVar

from msgspec import Struct

from bot.github.client.api import Api, PostponedError, Reply
from bot.github.job import Job
from bot.github.state.check_runs import CheckRun

T = TypeVar("T")

RESERVE = 0.2
"""The share of an installation's hourly budget that is left to reviews."""
PACE_SECONDS = 0.1
"""GitHub allows 900 reads a minute on one route, 304s too."""

_PAGE = 100

Pages = dict[int, tuple[str, list[Any]]]
"""What is kept of a list: for each page, its ETag and its items."""


class Lists:
    def __init__(self) -> None:
        self._spent_until = 0.0

    def read(
        self, api: Api, path: str, kept: Pages, item: Callable[[Any], T], key: str | None = None, **query: str | int
    ) -> list[T]:
        """Every item, as `item` cuts it down. `kept` is brought up to date."""
        items: list[T] = []
        for page in count(1):
            etag, found = kept.get(page, ("", []))
            status, headers, data = self.get(api, path, etag, per_page=_PAGE, page=page, **query)
            if status != 304:
                found = [item(each) for each in (data[key] if key else data)]
                kept[page] = headers.get("etag", ""), found
            items += found
            if len(found) < _PAGE:  # not by `Link`: a page can gain a next one and still be unchanged
                break
        return items

    def get(self, api: Api, path: str, etag: str = "", **query: str | int) -> Reply:
        self.check_budget()
        time.sleep(PACE_SECONDS)
        try:
            _, headers, _ = reply = api.get_reply(path, etag, **query)
        except PostponedError as limit:
            self._spent_until = time.time() + limit.seconds
            raise
        # Enterprise Server has no budget by default, and then sends none of these.
        if int(headers.get("x-ratelimit-remaining", 0)) < RESERVE * int(headers.get("x-ratelimit-limit", 0)):
            self._spent_until = int(headers["x-ratelimit-reset"])
        return reply

    def check_budget(self) -> None:
        if (seconds := self._spent_until - time.time()) > 0:
            raise PostponedError("what remains of GitHub's budget is left to reviews", seconds)


class Jobs(Protocol):
    def add(self, job: Job, delivery: str = "", *, delay: float = 0) -> None: ...

    def has(self, job: Job) -> bool: ...

    def pause_of(self, installation_id: int) -> float: ...


class ListedRepository(Struct, frozen=True):
    id: int
    name: str
    is_archived: bool
    default_branch: str
    pushed_at: str

    @classmethod
    def of(cls, data: Any) -> Self:
        is_archived = bool(data.get("archived") or data.get("disabled"))
        return cls(data["id"], data["full_name"], is_archived, data["default_branch"], data.get("pushed_at") or "")


class Visit(Struct, frozen=True):
    """What the parts of a sweep share while it is at one installation."""

    app_id: int
    installation_id: int
    has_webhook: bool
    lists: Lists
    api: Api
    jobs: Jobs

    def runs_on(self, repository: str, commit: str) -> list[CheckRun]:
        """The App's own, newest first."""
        path = f"/repos/{repository}/commits/{commit}/check-runs"
        runs = self.lists.read(self.api, path, {}, CheckRun.of, "check_runs", app_id=self.app_id, filter="all")
        return sorted(runs, key=lambda run: -run.id)


def is_settled(runs: list[CheckRun]) -> bool:
    """Of one subject's runs, none is left unfinished, and the newest is a verdict."""
    return bool(runs) and all(run.completed for run in runs) and runs[0].conclusion not in ("cancelled", "stale")
