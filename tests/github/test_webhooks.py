import json

import pytest

from bot.github.job import Job
from bot.github.webhooks import MalformedPayloadError, is_signed, job_for

COMMON = {"installation": {"id": 1}, "repository": {"id": 2, "full_name": "example/fleet"}}
OPENED = COMMON | {"action": "opened", "pull_request": {"number": 3}}
DIGEST = "757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"


@pytest.mark.parametrize(
    ("signature", "valid"), [(f"sha256={DIGEST}", True), (DIGEST, False), ("", False), ("sha256=é\ud800", False)]
)
def test_githubs_own_test_vector(signature, valid):
    assert is_signed(b"Hello, World!", signature, "It's a Secret to Everybody") is valid


@pytest.mark.parametrize(
    ("event", "payload", "subject"),
    [
        ("pull_request", {}, 3),
        ("pull_request", {"action": "reopened"}, 3),
        ("pull_request", {"action": "synchronize"}, 3),
        ("pull_request", {"action": "edited", "changes": {"base": {"ref": {"from": "old"}}}}, 3),
        ("pull_request", {"action": "edited", "changes": {"title": {"from": "old"}}}, None),
        ("pull_request", {"action": "labeled"}, None),
        ("check_run", {"action": "rerequested", "check_run": {"external_id": "v1:pull:7:ab"}}, 7),
        ("check_run", {"action": "rerequested", "check_run": {"external_id": ""}}, None),
        ("check_run", {"action": "completed", "check_run": {"external_id": "v1:pull:7:ab"}}, None),
        ("check_suite", {"action": "rerequested", "check_suite": {"head_sha": "a" * 40}}, "a" * 40),
        ("check_suite", {"action": "requested", "check_suite": {"head_sha": "a" * 40}}, None),
        ("ping", {"action": None, "installation": None}, None),
    ],
)
def test_which_events_ask_for_a_job(event, payload, subject):
    assert job_for(event, json.dumps(OPENED | payload).encode()) == (subject and Job(1, 2, "example/fleet", subject))


@pytest.mark.parametrize("body", [b"", b"{", b"[]", b"\xff", b"[" * 100_000, b"payload=%7B%7D"], ids=range(6))
def test_a_body_that_is_no_object(body):
    with pytest.raises(MalformedPayloadError, match="not a JSON object"):
        job_for("pull_request", body)


@pytest.mark.parametrize(
    ("change", "field"),
    [
        ({"action": 1}, "action"),
        ({"installation": None}, "installation.id"),
        ({"pull_request": {"number": True}}, "pull_request.number"),
        ({"pull_request": []}, "pull_request.number"),
        ({"repository": {"id": "../2", "full_name": "a/b"}}, "repository.id"),
        ({"repository": {"id": 2, "full_name": "a/b/../c"}}, "repository.full_name"),
    ],
)
def test_a_bad_field_is_named(change, field):
    with pytest.raises(MalformedPayloadError, match=f"no valid {field}"):
        job_for("pull_request", json.dumps(OPENED | change).encode())
