"""Starts the App's check runs, and finds them again."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from bot.github.client.api import Api
from bot.github.state.external_ids import pull_number_of

CHECK_NAME = "preflux"
PUSH_CHECK_NAME = "preflux (push)"
"""For a push whose verdict a branch's rules could take for a pull request's. They know a check only by its name."""
NOT_EXAMINED_YET = "not examined yet"
"""It ends the title of a run that the emergency label has completed ahead of the analysis."""


@dataclass(frozen=True)
class CheckRun:
    id: int
    external_id: str = ""
    completed: bool = False
    annotation_count: int = 0
    conclusion: str = ""
    name: str = CHECK_NAME
    started_at: str = ""
    """By GitHub's clock, in a form that sorts."""
    completed_at: str = ""
    title: str = ""
    summary: str = ""

    @classmethod
    def of(cls, data: Mapping[str, Any]) -> CheckRun:
        output = data.get("output") or {}
        return cls(
            id=data["id"],
            external_id=data.get("external_id") or "",
            completed=data["status"] == "completed",
            annotation_count=output.get("annotations_count") or 0,
            conclusion=data.get("conclusion") or "",
            name=data["name"],
            started_at=data.get("started_at") or "",
            completed_at=data.get("completed_at") or "",
            title=output.get("title") or "",
            summary=output.get("summary") or "",
        )

    @property
    def pull_number(self) -> int | None:
        return pull_number_of(self.external_id)

    @property
    def is_finished(self) -> bool:
        return self.completed and not self.title.endswith(NOT_EXAMINED_YET)


def runs_on(api: Api, repository: str, commit: str, app_id: int) -> list[CheckRun]:
    """Newest first."""
    listed = api.get_all(f"/repos/{repository}/commits/{commit}/check-runs", "check_runs", app_id=app_id, filter="all")
    return sorted(map(CheckRun.of, listed), key=lambda run: -run.id)


def newest_by_pull(runs: Sequence[CheckRun]) -> dict[int, CheckRun]:
    return {run.pull_number: run for run in reversed(runs) if run.pull_number}


def read_run(api: Api, repository: str, run_id: int) -> CheckRun:
    return CheckRun.of(api.get(f"/repos/{repository}/check-runs/{run_id}"))


def start_run(api: Api, repository: str, commit: str, external_id: str, name: str = CHECK_NAME) -> CheckRun:
    body = {"name": name, "head_sha": commit, "external_id": external_id, "status": "in_progress"}
    return CheckRun.of(api.send("POST", f"/repos/{repository}/check-runs", body))
