"""Starts the App's check runs, and finds them again.

A run's external id says what it is for. It is a stored format: GitHub sends it back when someone asks for a re-run.

    v1:pull:NUMBER:REQUEST:base-DIGEST[:label-EVENT]
    v1:push:BEFORE:BRANCH:REQUEST
    v1:group:PARENT:BRANCH:REQUEST
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from msgspec import Struct, convert

from bot.github.client.api import Api
from bot.github.job import Job, digest

_PULL = re.compile(r"v1:pull:([0-9]{1,18}):")
_COMMIT = re.compile(r"v1:(push|group):([0-9a-f]{40,64}|):([^:]+):")
CHECK_NAME = "preflux"
PUSH_CHECK_NAME = "preflux (push)"
"""For a push whose verdict a branch's rules could take for a pull request's. They know a check only by its name."""
NOT_EXAMINED_YET = "not examined yet"
"""It ends the title of a run that the emergency label has completed ahead of the analysis."""


class CheckRun(Struct, frozen=True):
    """The fields have GitHub's names. The last three are those of the run's `output`."""

    id: int
    name: str = CHECK_NAME
    external_id: str = ""
    status: str = ""
    conclusion: str = ""
    started_at: str = ""
    """By GitHub's clock, in a form that sorts."""
    completed_at: str = ""
    title: str = ""
    summary: str = ""
    annotations_count: int = 0

    @classmethod
    def of(cls, data: Mapping[str, Any]) -> CheckRun:
        fields = {**data, **(data.get("output") or {})}
        return convert({name: value for name, value in fields.items() if value is not None}, cls)

    @property
    def completed(self) -> bool:
        return self.status == "completed"

    @property
    def pull_number(self) -> int | None:
        found = _PULL.match(self.external_id)
        return int(found[1]) if found else None

    @property
    def is_for_push(self) -> bool:
        return self.external_id.startswith("v1:push:")

    @property
    def is_finished(self) -> bool:
        return self.completed and not self.title.endswith(NOT_EXAMINED_YET)

    @property
    def has_verdict(self) -> bool:
        return self.is_finished and self.conclusion not in ("cancelled", "stale")


def read_runs(api: Api, app_id: int, repository: str, commit: str) -> list[CheckRun]:
    """The App's own, newest first."""
    listed = api.get_all(f"/repos/{repository}/commits/{commit}/check-runs", "check_runs", app_id=app_id, filter="all")
    return sorted(map(CheckRun.of, listed), key=lambda run: -run.id)


def runs_of_pull(runs: Sequence[CheckRun], number: int) -> list[CheckRun]:
    return [run for run in runs if run.pull_number == number]


def newest_by_pull(runs: Sequence[CheckRun]) -> dict[int, CheckRun]:
    return {run.pull_number: run for run in reversed(runs) if run.pull_number}


def start_run(
    api: Api, repository: str, commit: str, external_id: str, name: str = CHECK_NAME, **fields: object
) -> CheckRun:
    """It is in progress, unless `fields` give another status."""
    body = {"name": name, "head_sha": commit, "external_id": external_id, "status": "in_progress", **fields}
    return CheckRun.of(api.send("POST", f"/repos/{repository}/check-runs", body))


def change_run(api: Api, repository: str, run: CheckRun, **fields: object) -> CheckRun:
    return CheckRun.of(api.send("PATCH", f"/repos/{repository}/check-runs/{run.id}", fields))


def for_pull(number: int, request_id: str, base_branch: str, label_event: int | None) -> str:
    """`label_event` is the setting of the emergency label that passes this head; 0 if the label is on and does not."""
    label = "" if label_event is None else f":label-{label_event}"
    return f"v1:pull:{number}:{request_id}:base-{digest(base_branch)}{label}"


def prefix_for_commit(job: Job) -> str:
    """The request's id follows it. No branch has a colon in its name."""
    return f"v1:{job.kind}:{job.base}:{job.branch}:"


def is_for_another_base(external_id: str, base_branch: str) -> bool:
    """An id that names no base branch is for any."""
    return ":base-" in external_id and f":base-{digest(base_branch)}" not in external_id


def label_event_of(external_id: str) -> int | None:
    found = re.search(r":label-([0-9]{1,19})$", external_id)
    return int(found[1]) if found else None


def job_to_repeat(external_id: str, review_of_commit: Job) -> Job | None:
    """The job that made a run on that commit."""
    if (found := _PULL.match(external_id)) and int(found[1]):
        return replace(review_of_commit, subject=int(found[1]))
    if found := _COMMIT.match(external_id):
        return replace(review_of_commit, kind="push" if found[1] == "push" else "group", base=found[2], branch=found[3])
    return None
