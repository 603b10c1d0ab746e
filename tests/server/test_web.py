import hmac
import json
from dataclasses import replace

import pytest

from bot.server.credential_store import CredentialStore
from bot.server.queue import Queue
from bot.server.settings import read_settings
from bot.server.web import create_app
from standin.github import loopback_session
from tests.server.browser import registration_form

OPENED = json.dumps(
    {
        "action": "opened",
        "installation": {"id": 1},
        "repository": {"id": 2, "full_name": "example/fleet"},
        "pull_request": {"number": 3},
    }
).encode()
FORM = {"token": "from-the-log", "public_url": "https://preflux.example.com/"}


@pytest.fixture
def store(world, tmp_path):
    return CredentialStore(read_settings({"PREFLUX_DATA_DIR": str(tmp_path), "GITHUB_API_URL": world.github.api_url}))


@pytest.fixture
def client(world, store, tmp_path):
    return create_app(Queue(tmp_path), store, world.github.api_url, "from-the-log").test_client()


def deliver(client, body, event="pull_request", secret="hush"):
    signature = "sha256=" + hmac.new(secret.encode(), body, "sha256").hexdigest()
    return client.post("/webhook", data=body, headers={"X-GitHub-Event": event, "X-Hub-Signature-256": signature})


def visit_github(client, **fields):
    """The address to which GitHub sends the browser back."""
    with loopback_session() as session:
        form = registration_form(client.post("/setup", data=FORM | fields).text)
        return session.post(*form, allow_redirects=False).headers["Location"]


@pytest.mark.parametrize(
    ("delivery", "status", "text", "jobs"),
    [
        ({"body": OPENED}, 202, "Queued.", ["2-3"]),
        ({"body": OPENED, "secret": "wrong"}, 401, "The signature does not match the webhook secret.", []),
        ({"body": b"{"}, 400, "The payload is not a JSON object.", []),
        ({"body": b"{}", "event": "ping"}, 200, "Nothing to do.", []),
        ({"body": b" " * (25 * 2**20 + 1)}, 413, "Request Entity Too Large.", []),
    ],
)
def test_a_delivery_is_stored_or_refused_without_asking_github(
    world, store, client, tmp_path, delivery, status, text, jobs
):
    store.save(replace(world.credentials, webhook_secret="hush"))
    answer = deliver(client, **delivery)
    assert (answer.status_code, answer.text) == (status, f"{text}\n")
    assert (Queue(tmp_path).ledger.job_keys(), world.state.requests) == (jobs, [])


def test_with_no_app_the_server_is_healthy_and_takes_no_delivery(client):
    assert (client.get("/healthz").status_code, deliver(client, OPENED, secret="").status_code) == (200, 503)


def test_the_page_needs_the_token_and_does_not_give_it_away(client):
    answers = [client.get("/", follow_redirects=True), client.get("/setup?token=é"), client.post("/setup", data={})]
    assert [(answer.status_code, "from-the-log" in answer.text) for answer in answers] == [(403, False)] * 3
    assert client.get("/setup?token=from-the-log").status_code == 200


@pytest.mark.parametrize(
    ("field", "complaint"),
    [
        ({"public_url": "http://localhost:8000"}, "cannot deliver webhooks to localhost"),
        ({"public_url": "http://127.0.0.2"}, "cannot deliver"),
        ({"public_url": "http://[::1]:8000"}, "cannot deliver"),
        ({"public_url": "preflux.example.com"}, "must look like"),
        ({"public_url": "http://["}, "must look like"),
        ({"organisation": '"><script>'}, "as it stands in its address"),
    ],
)
def test_a_bad_answer_is_explained(client, field, complaint):
    page = client.post("/setup", data=FORM | field)
    assert (page.status_code, complaint in page.text, "<script>" in page.text) == (400, True, False)


@pytest.mark.parametrize(("organisation", "slug"), [("", "preflux-author"), ("acme", "preflux-acme")])
def test_registration_stores_the_app_and_closes_the_page(world, client, store, organisation, slug):
    callback = visit_github(client, organisation=organisation)
    page, app = client.get(callback).text, world.github.app
    assert (store.current().app_id, store.current().webhook_secret) == (app.id, app.webhook_secret)
    assert (app.slug, app.hook_url) == (slug, "https://preflux.example.com/webhook")
    assert app.permissions == {"checks": "write", "contents": "read", "metadata": "read", "pull_requests": "write"}
    assert f"{slug}/installations/new" in page
    assert app.webhook_secret not in page
    assert [client.get(url).status_code for url in (callback, "/setup?token=from-the-log")] == [410, 410]


def test_behind_a_proxy_the_browser_comes_back_through_it(client):
    page = client.post("/setup", data=FORM, headers={"Origin": "https://preflux.example.com"})
    manifest = json.loads(registration_form(page.text)[1]["manifest"])
    assert manifest["redirect_url"] == "https://preflux.example.com/setup/callback"


def test_a_wrong_state_or_code_registers_nothing(world, client, store):
    callback = visit_github(client)
    assert client.get(callback + "0").status_code == 403
    assert world.count("POST", "/conversions") == 0
    assert client.get(callback.replace("code=", "code=0")).status_code == 400
    assert store.current() is None


def test_a_reload_finishes_what_an_outage_broke_off(world, client):
    callback = visit_github(client)
    world.fail("/conversions", "", 502)
    assert [client.get(callback).status_code for _ in range(2)] == [502, 200]


@pytest.mark.parametrize("outage", [False, True])
def test_an_app_that_comes_with_no_secret_is_given_one(world, client, store, outage):
    callback = visit_github(client)
    [(app, _)] = world.state.codes.values()
    app.webhook_secret = None
    if outage:
        world.fail("/hook/config", "", 502)
    assert ("no webhook secret" in client.get(callback).text) == outage
    assert app.webhook_secret == (None if outage else store.current().webhook_secret)
