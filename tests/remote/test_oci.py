import json
from urllib.parse import parse_qs, urlsplit

import pytest
import requests

from bot.core.remote.access import Access
from bot.core.remote.results import Absent, Unavailable
from tests.hosts import AUTHORIZATION, FLUX_LAYER, LOGIN, Hosts, tgz

TAGS = ["latest", "v1.0.0", "1.1.0", "1.2.0-rc.1", "1.2.0-beta.9"]


@pytest.fixture(scope="module")
def pushed(tmp_path_factory):
    with Hosts(tmp_path_factory.mktemp("oci")) as hosts:
        registry = hosts.registry()
        yield registry, {tag: registry.push_artifact("org/app", tag, {"tag": tag}).revision for tag in TAGS}


def spec(server, name="org/app", **ref):
    return {"url": f"oci://{server.host}/{name}", "insecure": True, "ref": ref}


def content(fetched):
    return fetched.tree.files["tag"].text.chars


@pytest.mark.parametrize(
    ("ref", "expected"),
    [
        ({}, "latest"),
        ({"tag": "v1.0.0"}, "v1.0.0"),
        ({"tag": "v1.0.0", "semver": "1.x"}, "1.1.0"),
        ({"semver": ">=1.0.0-0"}, "1.2.0-rc.1"),
        ({"semver": ">=1.0.0-0", "semverFilter": "beta"}, "1.2.0-beta.9"),
        ({"semver": "1.x", "digest": "v1.0.0"}, "v1.0.0"),
    ],
)
def test_a_ref_is_resolved_as_flux_resolves_it(pushed, remote, ref, expected):
    registry, digests = pushed
    ref = ref | ({"digest": digests[ref["digest"]]} if "digest" in ref else {})
    fetched = remote(Access((registry.host,))).artifact(spec(registry, **ref))
    assert (content(fetched), fetched.revision) == (expected, digests[expected])


def test_only_what_a_listable_repository_lacks_is_absent(pushed, remote):
    registry, _ = pushed
    fetcher = remote(Access((registry.host,)))
    for ref in ({"tag": "1.0.0"}, {"tag": "../x"}, {"semver": "2.x"}, {"digest": "sha256:" + "0" * 64}):
        assert isinstance(fetcher.artifact(spec(registry, **ref)), Absent)
        assert isinstance(fetcher.artifact(spec(registry, "org/other", **ref)), Unavailable)
    for wrong in (spec(registry, "org/app:1.1.0"), spec(registry, semver="*", semverFilter="("), {}):
        assert isinstance(fetcher.artifact(wrong), Unavailable)
    assert isinstance(fetcher.artifact(spec(registry) | {"insecure": False}), Unavailable)


def test_a_layer_is_selected_also_through_an_index(pushed, remote):
    registry, _ = pushed
    layers = {"application/first": tgz({"tag": "first"}), FLUX_LAYER: tgz({"tag": "second"})}
    digest = registry.push_artifact("layers", "one", layers=layers).revision
    kind = "application/vnd.oci.image.{}.v1+json".format
    child = {"mediaType": kind("manifest"), "digest": digest, "size": 1}
    registry.push_manifest("layers", "latest", {"schemaVersion": 2, "mediaType": kind("index"), "manifests": [child]})
    fetcher, whole = remote(Access((registry.host,))), spec(registry, "layers")
    assert content(fetcher.artifact(whole)) == "first"
    assert content(fetcher.artifact(whole | {"layerSelector": {"mediaType": FLUX_LAYER}})) == "second"
    assert "no layer" in str(fetcher.artifact(whole | {"layerSelector": {"mediaType": "text/plain"}}).reason)


def test_a_digest_is_verified_and_then_needs_no_host(hosts, remote):
    registry = hosts.registry()
    pinned = spec(registry, digest=registry.push_artifact("org/app", "a", {"tag": "a"}).revision)
    [layer] = [path for path in registry.root.rglob("data") if path.read_bytes() == tgz({"tag": "a"})]
    layer.write_bytes(tgz({"tag": "b"}))
    assert "does not match its digest" in str(remote().artifact(pinned).reason)
    layer.write_bytes(tgz({"tag": "a"}))
    assert content(remote().artifact(pinned)) == "a"
    registry.stop()
    assert content(remote().artifact(pinned)) == "a"


def gate(front, tokens, registry, private=False):
    """Puts token authentication, short pages and redirected blobs before the registry, as the public ones have."""

    def grant(handler):
        assert parse_qs(urlsplit(handler.path).query) == {"service": ["gate"], "scope": ["repository:org/app:pull"]}
        is_known = not private or handler.headers["Authorization"] == AUTHORIZATION
        handler.answer(200, json.dumps({"token": "good" if is_known else "poor"}))

    def relay(handler):
        url = registry.url + handler.path
        if handler.headers["Authorization"] != "Bearer good":
            handler.answer(401, **{"WWW-Authenticate": f'Bearer realm="{tokens.url}/token",service="gate"'})
        elif "/blobs/" in url:
            handler.answer(307, Location=url)
        elif "/tags/" in url:
            tags, last = sorted(TAGS), parse_qs(urlsplit(url).query).get("last", [""])[0]
            page = [tag for tag in tags if tag > last][:2]
            link = {"Link": f'</v2/org/app/tags/list?last={page[-1]}>; rel="next"'} if page[-1] != tags[-1] else {}
            handler.answer(200, json.dumps({"tags": page}), **link)
        else:
            reply = requests.get(url, headers={"Accept": handler.headers["Accept"]}, proxies={"http": ""})
            handler.answer(reply.status_code, reply.content)

    class Routes(dict):
        def __contains__(self, _):
            return True

        def __missing__(self, _):
            return relay

    front.routes = Routes()
    tokens.routes["/token"] = grant


def test_one_token_serves_all_requests_and_every_page_of_tags_is_read(pushed, hosts, remote):
    registry, front, tokens = pushed[0], hosts.web(), hosts.web()
    gate(front, tokens, registry)
    fetched = remote(Access((front.host, tokens.host, registry.host))).artifact(spec(front, semver="~1.0"))
    assert (content(fetched), fetched.needed_credentials, len(tokens.requests)) == ("v1.0.0", False, 1)


def test_a_token_service_is_held_to_the_rules_of_any_host(pushed, hosts, remote):
    front, tokens = hosts.web(), hosts.web()
    gate(front, tokens, pushed[0])
    assert "not among the allowed hosts" in str(remote(Access((front.host,))).artifact(spec(front)).reason)
    wild = Access((front.host, "*:" + tokens.host.partition(":")[2]))
    assert "private address" in str(remote(wild).artifact(spec(front)).reason)
    assert tokens.requests == []


def test_a_login_goes_to_another_host_for_a_token_only_if_it_is_that_hosts_too(pushed, hosts, remote):
    registry, front, tokens = pushed[0], hosts.web(), hosts.web()
    gate(front, tokens, registry, private=True)
    access = Access((tokens.host, registry.host)).with_login(f"{front.url}/org", LOGIN)
    assert "not given the same credentials" in str(remote(access).artifact(spec(front)).reason)
    assert not any("Authorization" in headers for _, headers in tokens.requests)
    assert remote(access.with_login(tokens.url, LOGIN)).artifact(spec(front)).needed_credentials
