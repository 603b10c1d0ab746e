import hmac
import json
from dataclasses import replace

import pytest
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.soak.machines import Redis
from bot.server.jobs.metrics import beat, count_try, report_hang
from bot.server.jobs.queue import Queue, TryOutcome
from bot.server.settings import CredentialStore, read_server_settings
from bot.server.web.routes import create_app

OPENED = json.dumps(
    {
        "action": "opened",
        "installation": {"id": 1},
        "repository": {"id": 2, "full_name": "example/fleet"},
        "pull_request": {"number": 3},
    }
).encode()


@pytest.fixture
def store(world, tmp_path):
    return CredentialStore(
        read_server_settings({"PREFLUX_DATA_DIR": str(tmp_path), "GITHUB_API_URL": world.github.api_url})
    )


@pytest.fixture
def client(world, store, tmp_path):
    return create_app(Queue(tmp_path), store, world.github.api_url, "from-the-log").test_client()


def deliver(client, body, event="pull_request", secret="hush"):
    signature = "sha256=" + hmac.new(secret.encode(), body, "sha256").hexdigest()
    return client.post("/webhook", data=body, headers={"X-GitHub-Event": event, "X-Hub-Signature-256": signature})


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
    assert (Queue(tmp_path).job_keys(), world.state.requests) == (jobs, [])


def test_with_no_app_or_no_secret_no_delivery_is_taken(world, store, client):
    assert deliver(client, OPENED, secret="").status_code == 503
    store.save(replace(world.credentials, webhook_secret=""))
    assert deliver(client, OPENED, secret="").status_code == 401


def test_health_needs_a_recent_sign_of_life_from_each_of_its_own_workers(store, connect, monkeypatch):
    client = create_app(connect(), store, "", "", "own").test_client()
    for instance, slot in (("own", 1), ("own", 1), ("other", 2)):
        beat(connect().storage, instance, slot)
    answer = client.get("/healthz")
    assert (answer.status_code, answer.text) == (503, "1 of 2 workers give no sign of life.\n")
    beat(connect().storage, "own", 2)
    assert client.get("/healthz").status_code == 200
    monkeypatch.setattr("bot.server.jobs.metrics.SILENCE_SECONDS", 0)
    beat(connect().storage, "own", 2)
    assert client.get("/healthz").status_code == 503


def test_health_follows_the_number_of_workers_and_fails_while_one_of_its_own_hangs(store, connect, monkeypatch):
    client, storage = create_app(connect(), store, "", "", "own", workers=1).test_client(), connect().storage
    beat(storage, "own", 1)
    report_hang(storage, "other", 1)
    assert (client.get("/healthz").status_code, metrics(client)["preflux_hung_workers",]) == (200, 1)
    report_hang(storage, "own", 1)
    answer = client.get("/healthz")
    assert (answer.status_code, answer.text) == (503, "A job hangs in 1 of 1 workers; the log names it.\n")
    monkeypatch.setattr("bot.server.jobs.metrics.BEAT_SECONDS", 0)
    report_hang(storage, "own", 1)
    assert client.get("/healthz").status_code == 200


def metrics(client):
    families = text_string_to_metric_families(client.get("/metrics").text)
    return {(sample.name, *sample.labels.values()): sample.value for family in families for sample in family.samples}


def test_metrics_add_up_what_other_processes_did(world, store, connect):
    store.save(replace(world.credentials, webhook_secret="hush"))
    client = create_app(connect(), store, "", "").test_client()
    deliver(client, OPENED)
    deliver(client, OPENED, secret="wrong")
    beat(connect().storage, "other", 1)
    for outcome, seconds in ((TryOutcome.DONE, 0.5), (TryOutcome.DONE, 5), (TryOutcome.FAILED, 1000)):
        count_try(connect().storage, outcome, seconds)
    wanted = {
        ("preflux_deliveries_total", "202"): 1,
        ("preflux_deliveries_total", "401"): 1,
        ("preflux_delivery_seconds_count",): 2,
        ("preflux_jobs", "due"): 1,
        ("preflux_jobs", "delayed"): 0,
        ("preflux_workers",): 1,
        ("preflux_tries_total", "done"): 2,
        ("preflux_tries_total", "retried"): 0,
        ("preflux_try_seconds_bucket", "3.0"): 1,
        ("preflux_try_seconds_count",): 3,
        ("preflux_try_seconds_sum",): 1005.5,
    }
    found = metrics(client)
    assert {name: found[name] for name in wanted} == wanted
    assert "fleet" not in client.get("/metrics").text


def test_while_redis_is_down_a_delivery_is_refused_and_afterwards_taken(world, store, tmp_path, caplog):
    store.save(replace(world.credentials, webhook_secret="hush"))
    with Redis(tmp_path) as redis:
        client = create_app(queue := Queue(tmp_path, redis.url), store, "", "").test_client()
        assert deliver(client, OPENED).status_code == 202
        redis.kill()
        assert (deliver(client, OPENED).status_code, client.get("/healthz").status_code) == (503, 503)
        assert metrics(client)["preflux_queue_up",] == 0
        redis.start()
        assert deliver(client, OPENED.replace(b'"number": 3', b'"number": 4')).status_code == 202
        assert queue.job_keys() == ["2-3", "2-4"]
    assert ("cannot use the queue" in caplog.text, redis.PASSWORD in caplog.text) == (True, False)
