"""Starts the App's check runs, and finds them again."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from bot.github.api import Api

CHECK_NAME = "preflux"


@dataclass(frozen=True)
class CheckRun:
    id: int
    external_id: str = ""
    completed: bool = False
    annotation_count: int = 0


def external_id(pull_number: int, request_id: str) -> str:
    """A stored format: GitHub sends it back when someone asks for a re-run."""
    return f"v1:pull:{pull_number}:{request_id}"


def pull_number_of(external_id: str) -> int | None:
    found = re.match(r"v1:pull:([0-9]{1,18}):", external_id)
    return int(found[1]) if found else None


def runs_on(api: Api, repository: str, commit: str, app_id: int) -> list[CheckRun]:
    path = f"/repos/{repository}/commits/{commit}/check-runs"
    return [_run(run) for run in api.get_all(path, "check_runs", check_name=CHECK_NAME, app_id=app_id, filter="all")]


def start_run(api: Api, repository: str, commit: str, external_id: str) -> CheckRun:
    body = {"name": CHECK_NAME, "head_sha": commit, "external_id": external_id, "status": "in_progress"}
    return _run(api.send("POST", f"/repos/{repository}/check-runs", body))


def _run(data: Mapping[str, Any]) -> CheckRun:
    annotation_count = (data.get("output") or {}).get("annotations_count") or 0
    return CheckRun(data["id"], data.get("external_id") or "", data["status"] == "completed", annotation_count)
