"""A stand-in that accepts too much would let the App's tests pass for nothing."""

import json
import time

import jwt
import pytest

from bot.server.manifest import manifest
from standin.faults import Flakiness
from standin.github import loopback_session
from standin.state import INSTALLATION_ID, Token

COMMENT = {"path": "a.yaml", "body": "x", "line": 2}
ANNOTATION = {"path": "a", "start_line": 1, "end_line": 2, "annotation_level": "failure", "message": "x"}
ACTION = {"label": "x" * 20, "description": "x" * 40, "identifier": "x" * 20}
OUTPUT = {"title": "x", "summary": "x"}


@pytest.fixture
def pull(world):
    lines = [f"{number}\n" for number in range(1, 31)]
    world.author.commit_to_main({"a.yaml": "".join(lines)})
    return world.author.open_pull({"a.yaml": "".join(["first\n", *lines[1:-1], "last\n"])})


@pytest.fixture
def call(world):
    world.state.tokens["token"] = Token([world.repository.id], dict(world.github.app.permissions))

    def call(method, path, body=None, token="token", **headers):
        url = world.github.api_url + (path if path[0] == "/" else f"/repos/{world.repository.full_name}/{path}")
        with loopback_session() as session:
            sent = {"Authorization": f"Bearer {token}", **headers}
            return session.request(method, url, json=body, headers=sent, allow_redirects=False)

    return call


def test_bad_reviews_are_refused_and_nothing_is_stored(call, pull):
    bad_comments = [
        {"line": 5},
        {"line": 0},
        {"path": "README.md"},
        {"start_line": 1},
        {"start_line": 2, "start_side": "RIGHT"},
        {"start_line": 2, "start_side": "RIGHT", "line": 29},
        {"subject_type": "line"},
        {"side": None},
        {"body": "x" * 65_537},
    ]
    changes = [{"comments": [COMMENT, COMMENT | change]} for change in bad_comments]
    changes += [{"commit_id": pull.head[:7]}, {"event": "NOTE"}, {"comments": []}, {"body": "x" * 65_537}]
    good = {"commit_id": pull.head, "event": "COMMENT", "comments": [COMMENT]}
    assert [change for change in changes if call("POST", "pulls/1/reviews", good | change).status_code != 422] == []
    assert (pull.reviews, pull.comments) == ([], [])
    review = call("POST", "pulls/1/reviews", good).json()
    assert call("DELETE", f"pulls/1/reviews/{review['id']}").status_code == 422


def test_a_pending_review_blocks_the_next(call, pull):
    assert [call("POST", "pulls/1/reviews", {"body": "x"}).status_code for _ in range(2)] == [200, 422]


def test_bad_check_runs_are_refused(call, pull):
    changes = [
        {"head_sha": "1" * 40},
        {"status": "completed"},
        {"conclusion": "stale"},
        {"conclusion": None},
        {"output": {"summary": "x"}},
        {"output": OUTPUT | {"summary": "é" * 32_768}},
        {"output": OUTPUT | {"annotations": [ANNOTATION] * 51}},
        {"output": OUTPUT | {"annotations": [ANNOTATION | {"start_column": 1}]}},
        {"actions": [ACTION] * 4},
        *({"actions": [ACTION | {key: text + "x"}]} for key, text in ACTION.items()),
    ]
    good = {"name": "preflux", "head_sha": pull.head, "actions": [ACTION] * 3}
    assert [change for change in changes if call("POST", "check-runs", good | change).status_code != 422] == []
    assert call("POST", "check-runs", good).status_code == 201


def test_annotations_add_up_and_a_completed_run_stays_completed(call, pull):
    output = {"output": OUTPUT | {"annotations": [ANNOTATION]}}
    run = call("POST", "check-runs", {"name": "x", "head_sha": pull.head, "conclusion": "failure"} | output).json()
    run = call("PATCH", f"check-runs/{run['id']}", {"status": "in_progress"} | output).json()
    assert (run["status"], run["conclusion"], run["output"]["annotations_count"]) == ("completed", "failure", 2)


def test_a_jwt_must_be_the_apps_and_short_lived(world, call):
    def signed(**claims):
        now = int(time.time())
        return jwt.encode(
            {"iss": str(world.github.app.id), "iat": now, "exp": now + 60} | claims, world.github.app.key, "RS256"
        )

    soon = time.time() + 700
    bad = [signed(iss="1"), signed(exp=1), signed(exp=soon), signed(iat=soon), signed()[:-8], "token"]
    assert [call("GET", "/app", token=token).status_code for token in [signed(), *bad]] == [200] + [401] * 6
    assert call("GET", "pulls/1", token=signed()).status_code == 401
    beyond = {"permissions": {"contents": "write"}}
    assert call("POST", f"/app/installations/{INSTALLATION_ID}/access_tokens", beyond, signed()).status_code == 422


def test_a_token_has_a_scope_permissions_and_an_end(world, call, pull):
    granted = world.github.app.permissions
    world.state.tokens |= {
        "elsewhere": Token([1], granted),
        "reader": Token(None, {"pull_requests": "read"}),
        "expired": Token(None, granted, expires=1),
    }
    tokens = ("elsewhere", "reader", "expired")
    assert [call("POST", "pulls/1/reviews", {"body": "x"}, token).status_code for token in tokens] == [404, 403, 401]


def test_the_form_of_a_request_matters(call, pull):
    assert call("GET", "pulls/1", **{"User-Agent": ""}).status_code == 403
    assert call("GET", "pulls/1", **{"X-GitHub-Api-Version": "1999-01-01"}).status_code == 400
    assert call("GET", "pulls/1/").status_code == 404
    assert call("POST", "pulls/1/reviews", []).status_code == 400


def test_another_apps_run_cannot_be_changed(world, call, pull):
    run = call("POST", "check-runs", {"name": "x", "head_sha": pull.head}).json()
    world.repository.check_runs[0]["app"] = {"id": 1}
    assert call("PATCH", f"check-runs/{run['id']}", {"conclusion": "success"}).status_code == 422


def test_a_token_ends_with_its_installation_and_reaches_no_other(world, call, pull):
    other = world.github.install()
    world.state.tokens["other"] = Token(None, world.github.app.permissions, installation_id=other.id)
    assert call("GET", "pulls/1", token="other").status_code == 404
    world.state.installations[INSTALLATION_ID].suspended_at = time.time()
    assert call("GET", "pulls/1").status_code == 403
    del world.state.installations[INSTALLATION_ID]
    assert call("GET", "pulls/1").status_code == 401


def test_git_needs_a_token_unless_the_repository_is_public(world):
    def status(name, auth=None):
        with loopback_session() as session:
            return session.get(
                f"{world.github.url}/{name}.git/info/refs?service=git-upload-pack", auth=auth
            ).status_code

    name = world.repository.full_name
    assert (status(name), status(name, ("x-access-token", "forged")), status("stranger/fleet")) == (401, 401, 401)
    world.repository.private = False
    assert status(name) == 200


def test_what_a_commit_through_the_api_may_not_do(world, call, pull):
    def tree(path="b.yaml", **more):
        return call(
            "POST", "git/trees", {"tree": [{"path": path, "mode": "100644", "type": "blob", "content": ""}]} | more
        )

    assert tree().status_code == 403
    world.state.tokens["token"].permissions["contents"] = "write"
    assert (tree(".github/workflows/ci.yaml").status_code, tree(base_tree="1" * 40).status_code) == (403, 422)
    new = {"message": "x", "tree": tree().json()["sha"], "parents": [world.repository.git.resolve("main")]}
    commit = {"sha": call("POST", "git/commits", new).json()["sha"]}
    assert world.repository.git.read(commit["sha"], "a.yaml") is None  # there was no `base_tree`
    fork = world.author.open_pull({}, from_fork=True)
    statuses = [
        call("PATCH", f"git/refs/heads/{name}", commit).status_code for name in (pull.branch, fork.branch, "main")
    ]
    assert statuses == [422, 422, 200]


def test_a_former_name_redirects(world, call, pull):
    path = f"/repos/{world.repository.full_name}/pulls/1/reviews"
    world.github.rename(world.repository, "example/renamed")
    assert (call("GET", path).status_code, call("POST", path, {"body": "x"}).status_code, pull.reviews) == (
        301,
        307,
        [],
    )


def test_a_review_of_an_old_commit_is_accepted_and_one_on_a_file_with_no_patch_is_not(world, call, pull):
    old = {"commit_id": pull.head, "event": "COMMENT", "comments": [COMMENT]}
    world.author.push(pull, {"a.yaml": "long\n" * 20_001})
    assert call("POST", "pulls/1/reviews", old).status_code == 200
    assert call("POST", "pulls/1/reviews", old | {"commit_id": pull.head}).status_code == 422


def test_a_seed_gives_the_same_failures_and_some_come_after_the_write(world, call, pull):
    def statuses():
        world.state.flakiness = Flakiness(0.5, seed=1)
        return [call("POST", "check-runs", {"name": "x", "head_sha": pull.head}).status_code for _ in range(20)]

    first = statuses()
    assert 0 < first.count(201) < len(world.repository.check_runs) < 20
    assert statuses() == first


def test_lists_come_in_pages(call, pull):
    pull.comments += [{}] * 150
    assert [len(call("GET", f"pulls/1/comments{query}").json()) for query in ("", "?per_page=500")] == [30, 100]


@pytest.mark.parametrize(
    ("change", "status"),
    [
        ({}, 302),
        ({"url": None}, 422),
        ({"hook_attributes": {"url": "http://localhost:8000/webhook"}}, 422),
        ({"hook_attributes": {"active": False}}, 422),
        ({"default_events": ["installation"]}, 422),
        ({"default_permissions": {"checks": "write"}}, 422),
    ],
)
def test_manifests(world, change, status):
    form = {"manifest": json.dumps(manifest("https://preflux.example.com", world.github.url) | change)}
    with loopback_session() as session:
        assert session.post(f"{world.github.url}/settings/apps/new", form, allow_redirects=False).status_code == status
