import hmac
import json
import re

import pytest

from bot.github.job import Job
from bot.github.webhooks import MalformedPayloadError, is_signed, job_for

COMMON = {"installation": {"id": 1}, "repository": {"id": 2, "full_name": "example/fleet"}}
OPENED = COMMON | {"action": "opened", "pull_request": {"number": 3}}
RUN = {"id": 9, "head_sha": "a" * 40, "external_id": "v1:pull:7:ab"}
PUSH = COMMON | {"ref": "refs/heads/main", "before": "b" * 40, "after": "a" * 40}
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
        ("pull_request", {"action": "closed"}, 3),
        ("pull_request", {"action": "labeled", "label": {"name": "bug"}}, None),
        ("check_run", {"action": "requested_action", "requested_action": {"identifier": "x"}, "check_run": RUN}, None),
        ("push", PUSH | {"ref": "refs/tags/v1"}, None),
        ("push", PUSH | {"ref": "refs/heads/gh-readonly-queue/main/pr-1-ab"}, None),
        ("push", PUSH | {"after": "0" * 40}, None),
        ("check_run", {"action": "rerequested", "check_run": RUN}, 7),
        ("check_run", {"action": "rerequested", "check_run": RUN | {"external_id": ""}}, None),
        ("check_run", {"action": "completed", "check_run": RUN}, None),
        ("check_suite", {"action": "rerequested", "check_suite": {"head_sha": "a" * 40}}, "a" * 40),
        ("check_suite", {"action": "requested", "check_suite": {"head_sha": "a" * 40}}, None),
        ("ping", {"action": None, "installation": None}, None),
    ],
)
def test_which_events_ask_for_a_job(event, payload, subject):
    assert job_for(event, json.dumps(OPENED | payload).encode()) == (subject and Job(1, 2, "example/fleet", subject))


@pytest.mark.parametrize(("action", "head"), [("labeled", "a" * 40), ("unlabeled", "")])
def test_a_change_of_the_emergency_label_is_marked(action, head):
    pull = {"number": 3, "head": {"sha": "a" * 40}}
    payload = OPENED | {"action": action, "label": {"name": "Preflux-Emergency"}, "pull_request": pull}
    wanted = Job(1, 2, "example/fleet", 3, head=head, relabelled=True)
    assert job_for("pull_request", json.dumps(payload).encode()) == wanted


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


def test_no_secret_signs_nothing():
    assert not is_signed(b"{}", "sha256=" + hmac.new(b"", b"{}", "sha256").hexdigest(), "")


def test_one_commit_pushed_to_two_branches_makes_two_jobs_with_safe_keys():
    refs = ["refs/heads/main", "refs/heads/é/\udcff"]
    keys = {job_for("push", json.dumps(PUSH | {"ref": ref}).encode()).key for ref in refs}
    assert [bool(re.fullmatch("[0-9a-z-]+", key)) for key in keys] == [True, True]
