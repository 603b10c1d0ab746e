"""The stand-in is only as good as its likeness to GitHub, so both it and the App are held to GitHub's description."""

import ast
import json
import traceback
from pathlib import Path
from types import SimpleNamespace

import pytest
from flask import Request, Response

import bot
from bot.github.client.api import Api
from bot.server.manifest import manifest
from scripts import octokit
from standin.github import GitHub
from standin.protocol import API
from standin.state import State
from standin.web import create_app
from tests.contract.description import Rest, Webhooks, files_of
from tests.contract.scenes import SCENES
from tests.github.bench import Bench
from tests.standin.world import World

REPO = f"{API}/repos/example/fleet"
RUN = {"name": "preflux", "head_sha": "a" * 40}
BLOB = {"sha": "a" * 40, "url": "https://github.example"}


@pytest.fixture(scope="module")
def descriptions():
    """Of github.com and of Enterprise Server."""
    return [Rest(path) for path in files_of(octokit.REST)]


@pytest.fixture(scope="module")
def webhooks():
    return Webhooks(*files_of(octokit.WEBHOOKS))


@pytest.fixture(scope="module")
def seen(descriptions, tmp_path_factory):
    """What passed between the App and the stand-in, and the lines of the App that made each request."""
    seen, directory = SimpleNamespace(exchanges=[], deliveries=[], callers=[]), tmp_path_factory.mktemp("scenes")
    with pytest.MonkeyPatch.context() as patch, GitHub(directory / "github") as github:
        world = World(github)
        bench = Bench(world, directory, cache=tmp_path_factory.getbasetemp() / "bench-cache")
        request, send = Api._request, github.send

        def noted_request(*arguments, **options):
            seen.callers.append({(Path(frame.filename), frame.lineno) for frame in traceback.extract_stack()})
            return request(*arguments, **options)

        def noted_send(event, body, secret):
            seen.deliveries.append((event, json.loads(body)))
            return send(event, body, secret)

        def note_reply(asked, reply):
            reply.make_sequence()  # or sending it would use its body up
            seen.exchanges.append((asked._get_current_object(), reply))

        patch.setenv("no_proxy", "127.0.0.1")
        patch.setattr("bot.github.analysis.runner.run_isolated", bench.run_isolated)
        patch.setattr(Api, "_request", noted_request)
        github.send, github.state.on_reply = noted_send, note_reply
        for scene in SCENES:
            scene(world, bench)
    return seen


def test_every_request_and_reply_is_as_github_describes_it(descriptions, seen):
    distinct = {(it.method, it.url, it.data, reply.data): (it, reply) for it, reply in seen.exchanges}.values()
    faults = {fault for each in descriptions for pair in distinct for fault in each.faults_in(*pair)}
    assert not faults, "\n".join(sorted(faults))
    assert {reply.status_code for _, reply in distinct} == {200, 201, 204, 301, 304, 401, 403, 404, 409, 422}


def test_every_webhook_is_as_github_describes_it(webhooks, seen):
    assert sorted({fault for each in seen.deliveries for fault in webhooks.faults_in(*each)}) == []
    assert {event for event, _ in seen.deliveries} == set(manifest("http://a", "http://a")["default_events"])


def test_the_scenes_reach_every_route_of_the_stand_in(seen):
    rules = [rule for rule in create_app(State()).url_map.iter_rules() if rule.rule.startswith(API)]
    routes = {(method, rule.rule) for rule in rules for method in rule.methods - {"HEAD", "OPTIONS"}}
    assert routes == {(request.method, request.url_rule and request.url_rule.rule) for request, _ in seen.exchanges}


def calls_of_the_api():
    """The lines of each call in the App's source such as `api.get(...)` or `self.api.send(...)`."""
    methods = {name for name in vars(Api) if not name.startswith("_")}
    for layer in ("github", "server", "cli"):
        for path in Path(bot.__file__).with_name(layer).rglob("*.py"):
            for node in ast.walk(ast.parse(path.read_bytes())):
                match node:
                    case ast.Call(ast.Attribute(owner, name)) if name in methods and ast.unparse(owner).endswith("api"):
                        yield {(path, line) for line in range(node.lineno, node.end_lineno + 1)}


def test_the_scenes_reach_every_request_in_the_apps_source(seen):
    calls, reached = list(calls_of_the_api()), set().union(*seen.callers)
    missed = ["{}:{}".format(*min(lines)) for lines in calls if not lines & reached]
    assert not missed, "add these requests to a scene:\n" + "\n".join(missed)
    assert all(any(lines & callers for lines in calls) for callers in seen.callers), "the search missed a call"


@pytest.mark.parametrize(
    ("asked", "body", "status", "answer", "complaint"),
    [
        (f"GET {API}/repositories/1", None, 200, {}, "is not described"),
        (f"PUT {REPO}/pulls/1", None, 200, {}, "is not described"),
        (f"GET {API}/user/emails", None, 200, [], "an App may not call it"),
        (f"GET {REPO}/pulls/one", None, 404, {}, "'one' is not of type 'integer'"),
        (f"GET {REPO}/pulls?state=merged", None, 200, [], "'merged' is not one of"),
        (f"GET {REPO}/pulls?branch=main", None, 200, [], "'branch' is not described"),
        (f"POST {REPO}/check-runs", None, 422, {}, "it needs a body"),
        (f"POST {REPO}/check-runs", {"name": "preflux"}, 422, {}, "'head_sha' is a required property"),
        (f"POST {REPO}/check-runs", RUN | {"external_id": None}, 422, {}, "None is not of type 'string'"),
        (f"POST {REPO}/check-runs", RUN | {"externalId": "1"}, 422, {}, "'externalId' is not described"),
        (f"POST {REPO}/check-runs", RUN | {"started_at": "2026-01-01T00:00:00"}, 422, {}, "is not a 'date-time'"),
        (f"POST {REPO}/git/blobs", {"content": ""}, 200, BLOB, "status 200 is not described"),
        (f"POST {REPO}/git/blobs", {"content": ""}, 201, {"sha": "a"}, "'url' is a required property"),
        (f"POST {REPO}/git/blobs", {"content": ""}, 201, BLOB | {"sha": None}, "None is not of type 'string'"),
    ],
)
def test_what_github_does_not_describe_is_found(descriptions, asked, body, status, answer, complaint):
    method, url = asked.split()
    reply = Response(json.dumps(answer), status, mimetype="application/json")
    [fault] = descriptions[0].faults_in(Request.from_values(url, method=method, json=body), reply)
    assert complaint in fault


def test_a_webhook_that_lacks_a_field_is_found(webhooks):
    [fault] = webhooks.faults_in("merge_group", {"action": "checks_requested"})
    assert "'merge_group' is a required property" in fault
