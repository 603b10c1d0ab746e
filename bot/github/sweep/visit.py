"""What the parts of a sweep share. Each part yields jobs, and the sweeper adds each before it takes the next."""

from __future__ import annotations

from typing import Any, Protocol, Self

from msgspec import Struct

from bot.github.client.api import Api
from bot.github.job import Job
from bot.github.state.check_runs import CheckRun, read_runs


class Jobs(Protocol):
    def add(self, job: Job, delivery: str = "", *, delay: float = 0) -> None: ...

    def has(self, job: Job) -> bool: ...

    def pause_of(self, installation_id: int) -> float: ...


class ListedRepository(Struct, frozen=True):
    id: int
    name: str
    clone_url: str
    is_archived: bool
    default_branch: str
    pushed_at: str
    """To any branch. Empty if GitHub does not say."""

    @classmethod
    def of(cls, data: Any) -> Self:
        is_archived, pushed_at = bool(data.get("archived") or data.get("disabled")), data.get("pushed_at") or ""
        return cls(data["id"], data["full_name"], data["clone_url"], is_archived, data["default_branch"], pushed_at)


class Visit(Struct, frozen=True):
    """One sweep of one installation."""

    app_id: int
    installation_id: int
    has_webhook: bool
    api: Api
    token: str
    jobs: Jobs

    def runs_on(self, repository: str, commit: str) -> list[CheckRun]:
        return read_runs(self.api, self.app_id, repository, commit)

    def job(self, repository: ListedRepository, subject: int | str) -> Job:
        return Job(self.installation_id, repository.id, repository.name, subject)


def is_settled(runs: list[CheckRun]) -> bool:
    """Whether the newest of these runs has a verdict, and none is still open."""
    return bool(runs) and runs[0].has_verdict and all(run.completed for run in runs)
