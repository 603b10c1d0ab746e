"""Checks a delivery's signature, and reads which job it asks for."""

from __future__ import annotations

import hmac
import json
import re
from typing import Any

from bot.github.check_runs import pull_number_of
from bot.github.job import Job


class MalformedPayloadError(Exception):
    """The message is one sentence, and quotes nothing from the payload."""


def is_signed(body: bytes, signature: str, secret: str) -> bool:
    expected = "sha256=" + hmac.new(secret.encode(errors="surrogateescape"), body, "sha256").hexdigest()
    return hmac.compare_digest(expected.encode(), signature.encode(errors="replace"))


def job_for(event: str, body: bytes) -> Job | None:
    """None for an event that asks for nothing, such as the echo of the App's own check run."""
    try:
        payload = json.loads(body)
    except (ValueError, RecursionError):
        payload = None
    if not isinstance(payload, dict):
        raise MalformedPayloadError("The payload is not a JSON object.")
    if (subject := _subject(event, payload)) is None:
        return None
    repository = _text(payload, "repository.full_name", r"[\w.-]+/[\w.-]+")
    return Job(_number(payload, "installation.id"), _number(payload, "repository.id"), repository, subject)


def _subject(event: str, payload: dict[str, Any]) -> int | str | None:
    if event not in ("pull_request", "check_run", "check_suite"):
        return None
    match event, _text(payload, "action", r".+"):
        case "pull_request", "opened" | "reopened" | "synchronize":
            return _number(payload, "pull_request.number")
        case "pull_request", "edited" if _field(payload, "changes.base"):
            return _number(payload, "pull_request.number")
        # For a fork, `pull_requests` is empty in both of these.
        case "check_run", "rerequested":
            return pull_number_of(_text(payload, "check_run.external_id", r".*"))
        case "check_suite", "rerequested":
            return _text(payload, "check_suite.head_sha", r"[0-9a-f]{40,64}")
    return None


def _field(payload: Any, path: str) -> object:
    for key in path.split("."):
        payload = payload.get(key) if isinstance(payload, dict) else None
    return payload


def _number(payload: dict[str, Any], path: str) -> int:
    if type(value := _field(payload, path)) is not int or not 0 < value < 2**63:
        raise MalformedPayloadError(f"The payload has no valid {path}.")
    return value


def _text(payload: dict[str, Any], path: str, pattern: str) -> str:
    if not isinstance(value := _field(payload, path), str) or not re.fullmatch(pattern, value, re.ASCII):
        raise MalformedPayloadError(f"The payload has no valid {path}.")
    return value
