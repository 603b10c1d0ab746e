"""Octokit's examples of every event, from github.com and Enterprise Server, go to the real route."""

import hmac
import json
from collections import Counter

import pytest

from bot.server.jobs.queue import Queue
from bot.server.settings import CredentialStore, read_server_settings
from bot.server.web.routes import create_app
from scripts import octokit
from standin.state import App
from tests.contract.description import files_of

SECRET = "hush"


@pytest.fixture(scope="module")
def examples():
    events = [event for path in files_of(octokit.EXAMPLES) for event in json.loads(path.read_bytes())]
    return [(event["name"], payload) for event in events for payload in event["examples"]]


@pytest.fixture
def deliver(tmp_path):
    """It gives the answer's status, and the jobs that were stored."""
    app = {"GITHUB_APP_ID": "1", "GITHUB_PRIVATE_KEY": App(1, "", {}, [], None).pem, "GITHUB_WEBHOOK_SECRET": SECRET}
    settings, queue = read_server_settings(app | {"PREFLUX_DATA_DIR": str(tmp_path)}), Queue(tmp_path)
    client = create_app(queue, CredentialStore(settings), settings.api_url, "").test_client()

    def deliver(event, payload):
        body = json.dumps(payload, ensure_ascii=False).encode()
        signature = "sha256=" + hmac.new(SECRET.encode(), body, "sha256").hexdigest()
        answer = client.post("/webhook", data=body, headers={"X-GitHub-Event": event, "X-Hub-Signature-256": signature})
        entries = [queue.entry(key) for key in queue.job_keys()]
        for entry in entries:
            entry.end()
        return answer.status_code, [entry.job for entry in entries]

    return deliver


def wanted(event, payload):
    """The kind, subject and branch of the job. No example's check run is preflux's, and no label is its own."""
    match event, payload:
        case "pull_request", {"action": "opened" | "reopened" | "synchronize" | "closed", "number": number}:
            return "review", number, ""
        case "check_suite", {"action": "rerequested", "check_suite": suite}:
            return "review", suite["head_sha"], ""
        case "merge_group", {"merge_group": group}:
            return "group", group["head_sha"], group["head_ref"].removeprefix("refs/heads/")
        case "push", {"deleted": False, "ref": ref} if ref.startswith("refs/heads/"):
            return "push", payload["after"], ref.removeprefix("refs/heads/")


def test_each_example_is_accepted_and_gives_the_right_job(examples, deliver):
    queued = Counter()
    for event, payload in examples:
        status, jobs = deliver(event, payload)
        # Without an installation it comes from a repository's own webhook, and the App could not act on it.
        job = wanted(event, payload) if "installation" in payload else None
        own = [(each.kind, each.subject, each.branch) for each in jobs if each.kind != "moved"]
        assert (status, own) == ((202, [job]) if job else (200, [])), (event, payload.get("action"))
        for each in jobs:
            place = payload["installation"]["id"], payload["repository"]["id"], payload["repository"]["full_name"]
            assert (each.installation_id, each.repository_id, each.repository) == place
        queued[event] += bool(jobs)
    assert (+queued).keys() == {"pull_request", "check_suite", "merge_group", "push"}


def test_an_example_for_a_run_of_the_apps_own_repeats_it_or_applies_its_fixes(examples, deliver):
    kinds = set()
    for event, payload in examples:
        if event == "check_run":
            own = {"installation": {"id": 1}, "check_run": payload["check_run"] | {"external_id": "v1:pull:7:a"}}
            _, jobs = deliver(event, payload | own | {"requested_action": {"identifier": "apply-fixes"}})
            kinds.add((payload["action"], *((each.kind, each.subject) for each in jobs)))
    assert kinds == {("created",), ("completed",), ("rerequested", ("review", 7)), ("requested_action", ("fixes", 7))}
