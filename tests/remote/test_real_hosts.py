"""Each server here behaves as a well-known host does."""

import gzip
import json

import pytest

from bot.core.remote.access import read_access
from bot.core.remote.results import Absent, Fetched, Unavailable
from tests.hosts import AUTHORIZATION, LOGIN, chart_files, tgz

DEFAULT = read_access({})
LIMITING = "GitHub is temporarily limiting some unauthenticated downloads. Please retry later or authenticate."


def with_login(host):
    return read_access({"PREFLUX_CREDENTIALS": f"https://{LOGIN.user}:{LOGIN.password}@{host}"})


def edit_index(web, old, new):
    index = web.root / "charts/index.yaml"
    assert old in index.read_text()
    index.write_text(index.read_text().replace(old, new))


@pytest.mark.parametrize("has_digest", [True, False])
def test_github_pages_gzips_an_archive_again_for_a_client_that_accepts_that(internet, remote, has_digest):
    pages = internet.host("org.github.io")
    url = pages.add_chart(chart_files("app", "1.0.0"))
    if not has_digest:
        edit_index(pages, "digest:", "other:")

    def compress(handler):
        if "gzip" in handler.headers["Accept-Encoding"]:
            data = (pages.root / handler.path[1:]).read_bytes()
            handler.answer(200, gzip.compress(data), **{"Content-Encoding": "gzip"})

    pages.intercept = compress
    assert remote(DEFAULT).chart(url, "app", "1.0.0").revision == "1.0.0"
    assert [headers["Accept-Encoding"] for _, headers in pages.requests] == ["gzip", "identity"]


def test_an_archive_may_be_labelled_as_gzip_encoded_under_any_name(hosts, remote):
    web = hosts.web()
    url = web.add_chart(chart_files("app", "1.0.0"))
    data = (web.root / "charts/app-1.0.0.tgz").read_bytes()
    web.routes["/charts/app-1.0.0.tgz"] = lambda handler: handler.answer(302, Location="/assets/17")
    web.routes["/assets/17"] = lambda handler: handler.answer(200, data, **{"Content-Encoding": "gzip"})
    assert remote().chart(url, "app", "1.0.0").revision == "1.0.0"


@pytest.mark.parametrize("access", [DEFAULT, DEFAULT.for_the_public()])
@pytest.mark.parametrize("home", ["external-secrets.io", "next-home.example"])
def test_the_charts_of_external_secrets_have_moved(internet, remote, access, home):
    (target := internet.host(home)).add_chart(chart_files("app", "1.0.0"))
    old = internet.redirect("charts.external-secrets.io", target)
    assert remote(access).chart(f"{old.url}/charts", "app", "1.0.0").revision == "1.0.0"


def test_the_schema_store_has_moved(internet, remote):
    (target := internet.host("www.schemastore.org")).add_file("a.json", "{}")
    assert remote(DEFAULT).file(f"{internet.redirect('json.schemastore.org', target).url}/a.json") == b"{}"


@pytest.mark.parametrize("access", [DEFAULT, DEFAULT.for_the_public()])
def test_the_registry_of_kubernetes_sends_a_layer_from_any_bucket(internet, hosts, remote, access):
    (registry := hosts.registry()).push_chart(chart_files("app", "1.0.0"))
    front = internet.host("registry.k8s.io")
    bucket = internet.host("prod-registry-k8s-io-sa-east-1.s3.dualstack.sa-east-1.amazonaws.com")
    bucket.intercept = lambda handler: handler.relay(registry)
    front.intercept = lambda handler: (
        handler.answer(307, Location=bucket.url + handler.path) if "blobs" in handler.path else handler.relay(registry)
    )
    assert remote(access).chart("oci://registry.k8s.io/charts", "app", "1.0.0").revision == "1.0.0"
    assert len(bucket.requests) == 1


def test_bitnamis_index_gives_an_address_that_flux_cannot_fetch(hosts, remote):
    web = hosts.web()
    web.add_chart(chart_files("app", "1.0.0"))
    url = web.add_chart(chart_files("app", "2.0.0"))
    edit_index(web, "- app-2.0.0.tgz", "- oci://registry.example:5000/bitnamicharts/app:2.0.0")
    assert isinstance(remote().chart(url, "app", "1.x"), Fetched)
    found = remote().chart(url, "app", "*")
    assert isinstance(found, Absent)
    assert found.moved_to == "oci://registry.example:5000/bitnamicharts/app"


def test_an_index_may_hold_a_stale_digest(hosts, remote):
    web = hosts.web()
    url = web.add_chart(chart_files("app", "1.0.0"))
    for edition in ("second", "third"):
        web.add_file("charts/app-1.0.0.tgz", tgz({"app/Chart.yaml": "name: app", "app/edition": edition}))
        assert remote().chart(url, "app", "1.0.0").tree.files["edition"].text.chars == edition


class DockerHub:
    """It counts each GET of a manifest as a pull, and allows a stranger only so many."""

    def __init__(self, internet, registry, free_pulls):
        self._registry, self._free_pulls, self.pulls = registry, free_pulls, []
        internet.host("registry-1.docker.io").intercept = self._serve
        internet.host("auth.docker.io").intercept = lambda handler: handler.answer(
            200, json.dumps({"token": "user" if handler.headers["Authorization"] == AUTHORIZATION else "stranger"})
        )

    def _serve(self, handler):
        who = handler.headers.get("Authorization", "").removeprefix("Bearer ")
        is_pull = handler.command == "GET" and "/manifests/" in handler.path
        if not who:
            handler.answer(401, **{"WWW-Authenticate": 'Bearer realm="https://auth.docker.io/token",service="hub"'})
        elif is_pull and who == "stranger" and self.pulls.count(who) >= self._free_pulls:
            handler.answer(429, '{"errors": [{"code": "TOOMANYREQUESTS"}]}')
        else:
            self.pulls += [who] if is_pull else []
            handler.relay(self._registry)


def test_docker_hub_is_pulled_from_only_when_a_tag_has_moved(internet, hosts, remote):
    hub = DockerHub(internet, registry := hosts.registry(), free_pulls=2)
    for pulls, edition in enumerate(["first", "second"], start=1):
        digest = registry.push_artifact("org/app", "latest", {"edition": edition}).revision
        assert [remote(DEFAULT).artifact({"url": "oci://docker.io/org/app"}).revision for _ in "abc"] == [digest] * 3
        assert len(hub.pulls) == pulls


def test_when_docker_hub_refuses_a_stranger_more_pulls_the_login_is_used(internet, hosts, remote):
    hub, spec = DockerHub(internet, registry := hosts.registry(), free_pulls=0), {"url": "oci://docker.io/org/app"}
    digest = registry.push_artifact("org/app", "latest", {"a": "a"}).revision
    assert "fewer requests (HTTP 429)" in str(remote(DEFAULT).artifact(spec).reason)
    for _ in "ab":
        found = remote(with_login("docker.io")).artifact(spec)
        assert (found.revision, found.needed_credentials) == (digest, False)
    assert hub.pulls == ["user"]


@pytest.mark.parametrize("status", [200, 405])
def test_a_registry_whose_head_gives_no_digest_is_asked_for_the_tag(internet, hosts, remote, status):
    digest = (registry := hosts.registry()).push_artifact("org/app", "latest", {"a": "a"}).revision
    internet.host("ghcr.io").intercept = lambda it: it.answer(status) if it.command == "HEAD" else it.relay(registry)
    assert remote(DEFAULT).artifact({"url": "oci://ghcr.io/org/app"}).revision == digest


def test_a_token_follows_a_redirect_within_its_origin_and_no_further(internet, hosts, remote):
    digest = (registry := hosts.registry()).push_artifact("new/app", "latest", {"a": "a"}).revision
    front, storage = internet.host("ghcr.io"), internet.host("storage.example")
    storage.intercept = lambda handler: handler.relay(registry)

    def serve(handler):
        if handler.path.startswith("/token"):
            handler.answer(200, '{"token": "granted"}')
        elif handler.headers["Authorization"] != "Bearer granted":
            handler.answer(401, **{"WWW-Authenticate": 'Bearer realm="https://ghcr.io/token"'})
        elif "/old/" in handler.path:
            handler.answer(307, Location=handler.path.replace("/old/", "/new/"))
        elif "/blobs/" in handler.path:
            handler.answer(307, Location=storage.url + handler.path)
        else:
            handler.relay(registry)

    front.intercept = serve
    assert remote(DEFAULT).artifact({"url": "oci://ghcr.io/old/app"}).revision == digest
    assert [headers["Authorization"] for _, headers in storage.requests] == [None]


def packet(text):
    return f"{len(text) + 4:04x}{text}"


ADVERTISEMENT = {"Content-Type": "application/x-git-upload-pack-advertisement"}
SERVICE = packet("# service=git-upload-pack\n") + "0000"


@pytest.mark.parametrize(
    ("method", "status", "body", "headers"),
    [
        ("POST", 200, packet(f"ERR {LIMITING}\n"), {}),
        ("POST", 200, packet(f"\3{LIMITING}\n"), {}),
        ("POST", 401, "", {}),
        ("GET", 200, packet(f"ERR {LIMITING}\n"), {}),
        ("GET", 200, SERVICE + packet(f"ERR {LIMITING}\n") + "0000", ADVERTISEMENT),
        ("GET", 401, "", {"X-GitHub-Edge-Message": LIMITING}),
        ("GET", 401, LIMITING, {}),
        ("GET", 429, "", {}),
    ],
)
def test_github_throttles_a_stranger_who_clones(internet, remote, method, status, body, headers):
    github = internet.host("github.com")
    pushed = github.add_commit("org/app", {"a.yaml": "a"})

    def throttle(handler):
        if handler.command == method and handler.headers["Authorization"] != AUTHORIZATION:
            handler.rfile.read(int(handler.headers["Content-Length"] or 0))
            handler.answer(status, body, **headers)

    github.intercept = throttle
    assert "asks for fewer requests" in str(remote(DEFAULT).git(pushed.url, {"name": "main"}).reason)
    found = remote(with_login("github.com")).git(pushed.url, {"name": "main"})
    assert (found.revision, found.needed_credentials) == (pushed.revision, False)


def test_any_other_error_of_git_is_quoted(hosts, remote):
    web = hosts.web()
    web.routes["/app/info/refs"] = lambda handler: handler.answer(200, packet("ERR it is being moved"), **ADVERTISEMENT)
    found = remote().git(f"{web.url}/app", {})
    assert isinstance(found, Unavailable)
    assert "it is being moved" in str(found.reason)
