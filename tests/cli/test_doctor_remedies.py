"""The doctor knows a gap by its words, so each phrase that it looks for is met here in a real gap."""

import socket
import threading
from contextlib import ExitStack

import pytest

from bot.core.analysis.context import Context
from bot.core.commands.doctor.local import REMEDIES, check_repository
from bot.core.remote import limits
from bot.core.remote.access import Access, read_access
from tests.hosts import LOGIN, chart_files, hosts  # noqa: F401
from tests.repos import cluster, deployment, flux_kustomization, manifest, tree

FLEET = cluster() | {"apps/web.yaml": deployment()}
OUTSIDE_GIT = cluster(spec="postBuild: {substituteFrom: [{kind: Secret, name: a}]}")
CHILD = flux_kustomization("child", "./child")


def release(chart, source):
    body = f"spec: {{interval: 1h, chart: {{spec: {{chart: {chart}, sourceRef: {source}}}}}}}"
    return {"apps/release.yaml": manifest("HelmRelease", "a", body=body, api_version="helm.toolkit.fluxcd.io/v2")}


def chart_at(url):
    spec = f"spec: {{url: '{url}'{', type: oci, insecure: true' if url.startswith('oci:') else ''}}}"
    source = manifest("HelmRepository", "a", body=spec, api_version="source.toolkit.fluxcd.io/v1")
    return FLEET | {"apps/source.yaml": source} | release("a", "{kind: HelmRepository, name: a}")


def refusing_port(stack):
    (held := stack.enter_context(socket.socket())).bind(("127.0.0.1", 0))
    return f"127.0.0.1:{held.getsockname()[1]}"


def offline(web, **_):
    return chart_at(web.url), Access()


def another_host_allowed(web, stack, **_):
    return chart_at(web.url), Access((refusing_port(stack),))


def allowed_by_pattern(web, **_):
    return chart_at(web.url), Access((web.host.replace("127.0.0.1", "*"),))


def no_login(web, **_):
    web.private = True
    return chart_at(web.url), Access((web.host,))


def tokens_from_elsewhere(web, hosts, **_):  # noqa: F811
    challenge = {"WWW-Authenticate": f'Bearer realm="{(tokens := hosts.web(private=True)).url}/token"'}
    web.routes["/v2/org/a/tags/list"] = lambda handler: handler.answer(401, **challenge)
    return chart_at(f"oci://{web.host}/org"), Access((tokens.host,)).with_login(f"{web.url}/org", LOGIN)


def throttled(web, **_):
    web.routes["/index.yaml"] = lambda handler: handler.answer(429)
    return chart_at(web.url), Access((web.host,))


def no_tls(web, **_):
    return chart_at(f"https://{web.host}"), Access((web.host,))


def down(stack, **_):
    return chart_at(f"http://{(host := refusing_port(stack))}"), Access((host,))


def silent(web, stack, monkeypatch, **_):
    monkeypatch.setattr(limits, "REQUEST_SECONDS", 0.1)
    stack.callback((ended := threading.Event()).set)
    web.routes["/index.yaml"] = lambda handler: ended.wait()
    return chart_at(web.url), Access((web.host,))


def proxy_down(web, stack, monkeypatch, **_):
    monkeypatch.setenv("http_proxy", f"http://{refusing_port(stack)}")
    monkeypatch.setenv("no_proxy", "")
    monkeypatch.setenv("NO_PROXY", "")
    return chart_at(web.url), Access((web.host,))


def cut_short(web, **_):
    web.routes["/index.yaml"] = lambda handler: handler.answer(200, "half", **{"Content-Length": 8})
    return chart_at(web.url), Access((web.host,))


def mirrored(web):
    return read_access({"PREFLUX_ALLOWED_HOSTS": web.host, "PREFLUX_MIRRORS": f"charts.test={web.url}/charts"})


def not_at_mirror(web, **_):
    return chart_at("https://charts.test"), mirrored(web)


def behind_at_mirror(web, **_):
    web.add_chart(chart_files("other", "1.0.0"))
    return chart_at("https://charts.test"), mirrored(web)


HOSTS = {
    "at its mirror": (not_at_mirror, "PREFLUX_MIRRORS"),
    "says a mirror": (behind_at_mirror, "PREFLUX_MIRRORS"),
    "preflux is offline": (offline, "--offline"),
    "not among the allowed hosts": (another_host_allowed, "PREFLUX_ALLOWED_HOSTS"),
    "not allowed by name": (allowed_by_pattern, "PREFLUX_ALLOWED_HOSTS"),
    "is private or does not exist": (no_login, "PREFLUX_CREDENTIALS"),
    "not given the same credentials": (tokens_from_elsewhere, "PREFLUX_CREDENTIALS"),
    "asks for fewer requests": (throttled, "PREFLUX_CREDENTIALS"),
    "no TLS certificate": (no_tls, "REQUESTS_CA_BUNDLE"),
    "cannot be reached": (down, "HTTPS_PROXY"),
    "did not answer in time": (silent, "HTTPS_PROXY"),
    "gave no connection": (proxy_down, "HTTPS_PROXY"),
    "the connection to": (cut_short, "HTTPS_PROXY"),
}
FAILING_CHART = {f"chart/{name}": text for name, text in chart_files("a", "1.0.0").items()} | {
    "chart/templates/fails.yaml": '{{ fail "no" }}'
}
REPOSITORIES = {
    "use its variables": (OUTSIDE_GIT | {"apps/web.yaml": deployment(container="args: ['${A}']")}, "variables"),
    "a variable that is made outside Git": (
        OUTSIDE_GIT | {"apps/child.yaml": flux_kustomization("child", "./${A}")},
        "variables",
    ),
    "no schema for": ({"apps/a.yaml": manifest("Thing", "a", api_version="example.com/v1")}, "schemas"),
    "schemas at": ({".preflux.yaml": "schemas: [./nowhere]"}, "schemas"),
    "no cluster reaches": ({"other/a.yaml": flux_kustomization("other")}, "entries"),
    "is said to start from": (
        {path: text.replace("./clusters/test", "./gone") for path, text in cluster("test").items()},
        "entries",
    ),
    "does not build": ({"apps/web.yaml": "a: [\n"}, "preflux check"),
    "does not render, so": (
        FAILING_CHART | release("./chart", "{kind: GitRepository, name: flux-system, namespace: flux-system}"),
        "preflux check",
    ),
    "could not read may change": (
        {"apps/child.yaml": CHILD, "apps/kustomization.yaml": "resources: [child.yaml]\ncomponents: [gone]\n"},
        "preflux check",
    ),
}


def remedies(phrase, files, access):
    """Of the gaps that hold the phrase."""
    seen = check_repository(tree(files), Context(access=access))[-1].observations
    return [str(each.remedy) for each in seen if any(phrase in str(line) for line in (each.fact, *each.details))]


def test_each_mirror_is_shown_with_its_address(hosts):  # noqa: F811
    web = hosts.web()
    sections = {each.title: each for each in check_repository(tree(FLEET), Context(access=mirrored(web)))}
    assert [str(each.fact) for each in sections["Mirrors"].observations] == [
        f"`charts.test` is read from `{web.url}/charts`"
    ]


def test_no_phrase_goes_untried():
    assert {phrase for phrases in REMEDIES for phrase in phrases} == {*HOSTS, *REPOSITORIES}


@pytest.mark.parametrize("phrase", HOSTS)
def test_a_gap_that_a_host_causes(phrase, hosts, monkeypatch):  # noqa: F811
    arrange, setting = HOSTS[phrase]
    with ExitStack() as stack:
        [remedy] = remedies(phrase, *arrange(web=hosts.web(), hosts=hosts, stack=stack, monkeypatch=monkeypatch))
    assert f"`{setting}`" in remedy


@pytest.mark.parametrize("phrase", REPOSITORIES)
def test_a_gap_that_the_repository_causes(phrase):
    files, setting = REPOSITORIES[phrase]
    [remedy] = remedies(phrase, FLEET | files, Access())
    assert f"`{setting}`" in remedy
