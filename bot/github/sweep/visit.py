"""What the parts of a sweep share while it is at one installation."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Protocol, Self

from bot.github.client.api import Api
from bot.github.job import Job
from bot.github.state.check_runs import CheckRun
from bot.github.sweep.listing import Lists


class Jobs(Protocol):
    def add(self, job: Job, delivery: str = "", *, delay: float = 0) -> None: ...

    def has(self, job: Job) -> bool: ...

    def pause_of(self, installation_id: int) -> float: ...


@dataclass(frozen=True)
class ListedRepository:
    id: int
    name: str
    is_archived: bool
    default_branch: str
    pushed_at: str

    @classmethod
    def of(cls, data: Any) -> Self:
        is_archived = bool(data.get("archived") or data.get("disabled"))
        return cls(data["id"], data["full_name"], is_archived, data["default_branch"], data.get("pushed_at") or "")


@dataclass(frozen=True)
class Visit:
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
