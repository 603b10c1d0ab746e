"""Checks a delivery's signature, and reads which job it asks for."""

from __future__ import annotations

import hmac
import json
import re
from dataclasses import replace
from typing import Any

from bot.core.source.values import list_at, value_at
from bot.github.job import QUEUE_PREFIX, Job
from bot.github.plan.check import APPLY_FIXES
from bot.github.state.check_runs import job_to_repeat
from bot.github.state.pulls import is_emergency_label

Payload = dict[str, Any]

_SHA = r"[0-9a-f]{40,64}"
_REF = r"[^\0- :]+"
_BRANCHES = "refs/heads/"


class MalformedPayloadError(Exception):
    """The message is one sentence, and quotes nothing from the payload."""


def is_signed(body: bytes, signature: str, secret: str) -> bool:
    expected = "sha256=" + hmac.new(secret.encode(errors="surrogateescape"), body, "sha256").hexdigest()
    return bool(secret) and hmac.compare_digest(expected.encode(), signature.encode(errors="replace"))


def job_for(event: str, body: bytes) -> Job | None:
    """None for an event that asks for nothing, such as the echo of the App's own check run."""
    try:
        payload = json.loads(body)
    except (ValueError, RecursionError):
        payload = None
    if not isinstance(payload, dict):
        raise MalformedPayloadError("The payload is not a JSON object.")
    if "installation" not in payload:  # a repository's own webhook, for which the App can make no token
        return None
    if event in _READERS:
        return _READERS[event](payload, _text(payload, "action", r".+"))
    return _push(payload) if event == "push" else None


def _pull_request(payload: Payload, action: str) -> Job | None:
    is_relabelled = action in ("labeled", "unlabeled") and is_emergency_label(payload.get("label"))
    has_new_base = action == "edited" and value_at(payload, "changes", "base")
    if not (action in ("opened", "reopened", "synchronize", "closed") or is_relabelled or has_new_base):
        return None
    job = _job(payload, _number(payload, "pull_request.number"))
    if action == "synchronize" and value_at(payload, "pull_request", "head"):
        return replace(job, pushed=_text(payload, "pull_request.head.sha", _SHA))
    opens_labelled = action == "opened" and any(map(is_emergency_label, list_at(payload, "pull_request", "labels")))
    sets_label = action == "labeled" or opens_labelled
    head = _text(payload, "pull_request.head.sha", _SHA) if sets_label else ""
    return replace(job, head=head, relabelled=is_relabelled or sets_label)


def _check_run(payload: Payload, action: str) -> Job | None:
    """For a fork `pull_requests` is empty, so only the run's `external_id` says what it was for."""
    pressed = value_at(payload, "requested_action", "identifier")
    is_button = action == "requested_action" and pressed == APPLY_FIXES.identifier
    if action != "rerequested" and not is_button:
        return None
    head = _text(payload, "check_run.head_sha", _SHA)
    job = job_to_repeat(_text(payload, "check_run.external_id", r".*"), _job(payload, head))
    if not is_button:
        return job
    if not job or job.kind != "review":
        return None
    sender, run_id = _text(payload, "sender.login", r"[\w.\[\]-]{1,100}"), _number(payload, "check_run.id")
    return replace(job, kind="fixes", head=head, sender=sender, run_id=run_id)


def _check_suite(payload: Payload, action: str) -> Job | None:
    return _job(payload, _text(payload, "check_suite.head_sha", _SHA)) if action == "rerequested" else None


def _group(payload: Payload, action: str) -> Job | None:
    if action not in ("checks_requested", "destroyed"):
        return None
    return replace(
        _job(payload, _text(payload, "merge_group.head_sha", _SHA)),
        kind="group",
        branch=_text(payload, "merge_group.head_ref", _REF).removeprefix(_BRANCHES),
        base=_text(payload, "merge_group.base_sha", _SHA),
        withdrawn=action == "destroyed",
    )


def _push(payload: Payload) -> Job | None:
    ref = _text(payload, "ref", _REF)
    if not ref.startswith(_BRANCHES) or ref.startswith(_BRANCHES + QUEUE_PREFIX):
        return None
    # All zeros stand for no commit: before a branch is created, and after it is deleted.
    before, after = (sha if (sha := _text(payload, end, _SHA)).strip("0") else "" for end in ("before", "after"))
    branch = ref.removeprefix(_BRANCHES)
    return replace(_job(payload, after), kind="push", branch=branch, base=before) if after else None


_READERS = {"pull_request": _pull_request, "check_run": _check_run, "check_suite": _check_suite, "merge_group": _group}
"""Of the events that have an action."""


def _job(payload: Payload, subject: int | str) -> Job:
    repository = _text(payload, "repository.full_name", r"[\w.-]+/[\w.-]+")
    return Job(_number(payload, "installation.id"), _number(payload, "repository.id"), repository, subject)


def _number(payload: Payload, path: str) -> int:
    if type(value := value_at(payload, *path.split("."))) is not int or not 0 < value < 2**63:
        raise MalformedPayloadError(f"The payload has no valid {path}.")
    return value


def _text(payload: Payload, path: str, pattern: str) -> str:
    if not isinstance(value := value_at(payload, *path.split(".")), str) or not re.fullmatch(pattern, value, re.ASCII):
        raise MalformedPayloadError(f"The payload has no valid {path}.")
    return value
