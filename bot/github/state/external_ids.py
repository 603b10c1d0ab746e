"""What a check run is for. It is a stored format: GitHub sends it back when someone asks for a re-run."""

from __future__ import annotations

import re
from dataclasses import replace

from bot.github.job import Job, digest

_PULL = re.compile(r"v1:pull:([0-9]{1,18}):")
_COMMIT = re.compile(r"v1:(push|group):([0-9a-f]{40,64}|):([^:]+):")


def for_pull(number: int, request_id: str, base_branch: str, label_event: int | None) -> str:
    """`label_event` is the setting of the emergency label that passes this head; 0 if the label is on and does not."""
    label = "" if label_event is None else f":label-{label_event}"
    return f"v1:pull:{number}:{request_id}:base-{digest(base_branch)}{label}"


def prefix_for_commit(job: Job) -> str:
    """The request's id follows it. No branch has a colon in its name."""
    return f"v1:{job.kind}:{job.base}:{job.branch}:"


def pull_number_of(external_id: str) -> int | None:
    found = _PULL.match(external_id)
    return int(found[1]) if found else None


def is_for_push(external_id: str) -> bool:
    return external_id.startswith("v1:push:")


def is_for_another_base(external_id: str, base_branch: str) -> bool:
    """An id that names no base branch is for any."""
    return ":base-" in external_id and f":base-{digest(base_branch)}" not in external_id


def label_event_of(external_id: str) -> int | None:
    found = re.search(r":label-([0-9]{1,19})$", external_id)
    return int(found[1]) if found else None


def job_to_repeat(external_id: str, review_of_commit: Job) -> Job | None:
    """The job that made a run on that commit."""
    if number := pull_number_of(external_id):
        return replace(review_of_commit, subject=number)
    if found := _COMMIT.match(external_id):
        return replace(review_of_commit, kind="push" if found[1] == "push" else "group", base=found[2], branch=found[3])
    return None
