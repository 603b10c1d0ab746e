import socket
import time

import pytest

from bot.github.client.api import Api, PostponedError, RefusedError, UnauthorizedError, UnavailableError, web_url
from bot.github.client.auth import App
from standin.state import INSTALLATION_ID


def start_check(world):
    with world.app.access(INSTALLATION_ID, world.repository.id) as access:
        body = {"name": "preflux", "head_sha": world.repository.git.resolve("main")}
        return access.api.send("POST", f"/repos/{world.repository.full_name}/check-runs", body)


@pytest.mark.parametrize(
    ("answer", "failure"),
    [
        (("<html>Bad gateway</html>", 502), UnavailableError),
        (("{cut short", 201), UnavailableError),
        (("", 307, {"Location": "/api/v3/elsewhere"}), UnavailableError),
        (({"message": "Bad credentials"}, 401), UnauthorizedError),
        (({"message": "Resource not accessible by integration"}, 403), RefusedError),
        (({"message": "Unprocessable Entity", "errors": [{"code": "invalid"}]}, 422), RefusedError),
    ],
)
def test_a_failed_write_is_sorted_and_never_sent_twice(world, answer, failure):
    world.fail("POST .*/check-runs", *answer)
    with pytest.raises(failure) as raised:
        start_check(world)
    assert (raised.type, world.count("POST", "/check-runs")) == (failure, 1)


@pytest.mark.parametrize(
    ("answer", "seconds"),
    [
        (("", 429, {"Retry-After": "7"}), 7),
        (("", 403, {"Retry-After": "soon"}), 60),
        (("", 403, {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": "0"}), 1),
        (({"message": "You have exceeded a secondary rate limit"}, 403), 60),
        (({"message": "Unprocessable Entity", "errors": ["was submitted too quickly"]}, 422), 60),
    ],
)
def test_a_rate_limit_says_how_long_to_wait(world, answer, seconds):
    world.fail("POST .*/check-runs", *answer)
    with pytest.raises(PostponedError) as raised:
        start_check(world)
    assert raised.value.seconds == seconds


def test_a_refused_connection_is_worth_another_try(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        with pytest.raises(UnavailableError), Api(f"http://127.0.0.1:{silent.getsockname()[1]}") as api:
            api.get("/app")


def test_every_page_is_read(world):
    pull = world.author.open_pull({"a": "a"})
    pull.comments += [{"id": number} for number in range(230)]
    with world.app.access(INSTALLATION_ID, world.repository.id) as access:
        listed = access.api.get_all(f"/repos/{world.repository.full_name}/pulls/1/comments")
    assert [each["id"] for each in listed] == list(range(230))


def test_a_token_covers_one_repository_and_is_reused(world):
    start_check(world)
    start_check(world)
    assert [token.repository_ids for token in world.state.tokens.values()] == [[world.repository.id]]


@pytest.mark.parametrize(("age", "minted"), [(0, 1), (60, 2)])
def test_a_refused_token_is_replaced_unless_it_is_new(world, monkeypatch, age, minted):
    now = time.time()
    monkeypatch.setattr(time, "time", lambda: now - age)
    start_check(world)
    monkeypatch.setattr(time, "time", lambda: now)
    world.fail("POST .*/check-runs", "", 401)
    with pytest.raises(UnauthorizedError):
        start_check(world)
    start_check(world)
    assert len(world.state.tokens) == minted


@pytest.mark.parametrize(
    ("api", "web"),
    [
        ("https://api.github.com", "https://github.com"),
        ("https://api.example.ghe.com", "https://example.ghe.com"),
        ("https://api.example.com:8443/api/v3", "https://api.example.com:8443"),
    ],
)
def test_web_url(api, web):
    assert web_url(api) == web


def test_a_read_is_tried_three_times(world):
    for _ in range(5):
        world.fail("GET .*/app", "", 502)
    with world.app.api() as api:
        with pytest.raises(UnavailableError):
            api.get("/app")
        assert (world.count("GET", "/app"), api.get("/app")["id"]) == (3, world.app.id)


def test_an_unchanged_reply_is_a_304(world):
    with world.app.api() as api:
        status, headers, _ = api.get_reply("/app")
        assert (status, api.get_reply("/app", headers["etag"])[::2]) == (200, (304, None))


def test_a_worker_can_be_kept_from_writing(world):
    world.app = App(world.github.api_url, world.credentials, before_write=lambda: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        start_check(world)
    assert world.repository.check_runs == []
