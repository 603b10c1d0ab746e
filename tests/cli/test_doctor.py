"""`preflux doctor`, on repositories and against the stand-in."""

import json
import socket

import pytest
import requests
from click import unstyle

from bot.core.analysis.context import Context
from bot.core.commands.doctor.local import check_repository
from bot.core.remote.access import Access
from bot.report.text.doctor import doctor_text
from bot.server.doctor import check_server
from bot.server.manifest import manifest as app_manifest
from demo.server import Server
from standin.github import GitHub
from standin.state import INSTALLATION_ID
from tests.cli.running import preflux
from tests.repos import cluster, deployment, flux_kustomization, manifest, tree

FLEET = cluster() | {"apps/web.yaml": deployment()}
INSTANCE = manifest(
    "FluxInstance",
    "flux",
    "flux-system",
    "spec:\n  distribution: {version: 2.8.x}\n  sync: {kind: GitRepository, url: https://example.com/a, path: apps}\n",
    "fluxcd.controlplane.io/v1",
)
CHART = (
    manifest(
        "HelmRepository",
        "a",
        body="spec: {url: 'https://charts.example.com'}",
        api_version="source.toolkit.fluxcd.io/v1",
    )
    + "\n---\n"
    + manifest(
        "HelmRelease",
        "a",
        body="spec: {interval: 1h, chart: {spec: {chart: a, sourceRef: {kind: HelmRepository, name: a}}}}",
        api_version="helm.toolkit.fluxcd.io/v2",
    )
)


def said(files, **options):
    return unstyle(doctor_text(check_repository(tree(files), Context(**options))))


@pytest.mark.parametrize(
    ("files", "words"),
    [
        (FLEET, "ok    `clusters/prod` is declared by the root Kustomization in `clusters/prod/flux-system/gotk-sync"),
        (FLEET, "ok    preflux sees all"),
        (FLEET, "help: set `versions.flux`"),
        (FLEET | {".preflux.yaml": "entries: [apps]"}, "`apps` is named by `.preflux.yaml`"),
        (FLEET | {".preflux.yaml": "versions: {kubernetes: '1.34'}"}, "Kubernetes 1.34, stated by `.preflux.yaml`"),
        (FLEET | {".preflux.yaml": "versions: {flux: '2.99'}"}, "help: upgrade preflux"),
        (FLEET | cluster(flux="2.8.1") | cluster("dev", flux="2.8.1"), "`clusters/dev` and `clusters/prod`: Flux 2.8"),
        ({"apps/flux.yaml": INSTANCE}, "Flux 2.8, stated by the FluxInstance's `distribution.version`"),
        ({"apps/flux.yaml": INSTANCE.replace("2.8.x", "2.x")}, "Flux 2.8 or later, inferred from `2.x` in"),
        (FLEET, "any release of Kubernetes, assumed"),
        ({"clusters/a/apps.yaml": flux_kustomization(), "apps/web.yaml": deployment()}, "`clusters/a` is inferred"),
        ({"a/kustomization.yaml": "resources: [w.yaml]", "a/w.yaml": deployment()}, "an outermost kustomization"),
        (FLEET | {"apps/a.yaml": manifest("Thing", "a", api_version="example.com/v1")}, "under `schemas`"),
        (FLEET | {"apps/a.yaml": CHART}, "help: run without `--offline`"),
        (FLEET | {"other/a.yaml": flux_kustomization("other")}, "under `entries`"),
        (
            cluster(spec="postBuild: {substituteFrom: [{kind: Secret, name: a}]}")
            | {"apps/web.yaml": deployment(container="args: ['${A}']")},
            "under `variables`",
        ),
    ],
)
def test_how_things_were_found_and_what_would_help(files, words):
    text = said(files)
    assert words in text
    assert text.endswith("Nothing to mend.")


def test_a_host_that_is_not_allowed():
    assert "`PREFLUX_ALLOWED_HOSTS`" in said(FLEET | {"apps/a.yaml": CHART}, access=Access(("127.0.0.1:1",)))


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"README.md": "hello"}, "mend  found no cluster"),
        (FLEET | {".preflux.yaml": "entries: [apps, nowhere]"}, "mend  `.preflux.yaml`: there is no directory"),
        (FLEET | {"apps/web.yaml": "a: [\n"}, "help: repair what `preflux check` reports"),
    ],
)
def test_what_needs_mending_in_a_repository(files, words):
    text = said(files)
    assert words in text
    assert text.endswith("1 thing to mend.")


def test_the_exit_status(tmp_path):
    def doctor(*arguments, **environment):
        return preflux("doctor", *arguments, PREFLUX_DATA_DIR=str(tmp_path / "data"), **environment)

    (tmp_path / "kustomization.yaml").write_text("resources: [web.yaml]")
    (tmp_path / "web.yaml").write_text(deployment())
    good, bad = doctor(tmp_path, PORT="another program's"), doctor(tmp_path, PREFLUX_HELM="true")
    assert (good.returncode, good.stderr, "ok    kustomize 5.8 is" in good.stdout) == (0, "", True)
    assert (bad.returncode, "mend  PREFLUX_HELM must name helm" in bad.stdout) == (1, True)
    assert doctor(tmp_path / "nowhere").returncode == 2


@pytest.fixture
def github(tmp_path):
    with GitHub(tmp_path / "github") as github:
        github.register(app_manifest("https://preflux.example.com", github.url))
        github.create_repository()
        yield github


@pytest.fixture
def server(github, tmp_path):
    """Not started."""
    return Server(github, tmp_path)


def about_the_app(github, environment):
    text = unstyle(doctor_text([check_server(environment)]))
    secrets = [github.app.pem.splitlines()[1], github.app.webhook_secret, *github.state.tokens]
    assert not [each for each in secrets if each in text]
    return text


def test_deliveries_tell_whether_the_url_and_the_secret_work(github, server):
    assert "the URL and the secret are untested" in about_the_app(github, server.environment)
    with server:
        github.send("ping", b"{}", "another secret")
        assert "put the same secret" in about_the_app(github, server.environment)
        github.state.clock_offset += 5
        github.send("ping", b"{}", github.app.webhook_secret)
        text = about_the_app(github, server.environment)
    assert "it has the right secret; 1 of the last 2 failed" in text
    assert "covers 1 repository" in text
    assert text.endswith("Nothing to mend.")
    github.state.clock_offset += 5
    with pytest.raises(requests.ConnectionError):
        github.send("ping", b"{}", github.app.webhook_secret)
    assert "help: check that the server runs" in about_the_app(github, server.environment)


def installation(github):
    return github.state.installations[INSTALLATION_ID]


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda github, _: github.app.permissions.update(checks="read"), "the App lacks `checks: write`"),
        (lambda github, _: github.app.events.remove("push"), "the App is not subscribed to `push`"),
        (lambda github, _: github.state.installations.clear(), "the App is installed nowhere"),
        (lambda github, _: github.state.repositories.clear(), "covers no repository"),
        (lambda github, _: setattr(installation(github), "suspended_at", 1), "`example` is suspended"),
        (lambda github, _: setattr(installation(github), "permissions", {"checks": "write"}), "has not accepted"),
        (lambda _, given: given.update(GITHUB_APP_ID="7"), "the credentials are refused"),
        (lambda _, given: given.update(GITHUB_PRIVATE_KEY="x"), "does not hold an RSA private key"),
        (lambda _, given: given.pop("GITHUB_WEBHOOK_SECRET"), "no webhook secret is set here"),
    ],
)
def test_what_needs_mending_in_an_app(github, server, spoil, words):
    spoil(github, server.environment)
    text = about_the_app(github, server.environment)
    assert [line for line in text.splitlines() if line.startswith("  mend") and words in line]
    assert text.endswith("1 thing to mend.")


def test_a_github_that_does_not_answer(github, server):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        server.environment["GITHUB_API_URL"] = f"http://127.0.0.1:{closed.getsockname()[1]}"
        assert "mend  GitHub gave no usable answer" in about_the_app(github, server.environment)


def test_a_login_or_query_in_the_webhook_url_is_not_shown(github, server):
    github.app.hook_url = "https://robot:hunter2@preflux.example.com/?key=hunter2"
    text = about_the_app(github, server.environment)
    assert ("`https://preflux.example.com/` does not end in `/webhook`" in text, "hunter2" in text) == (True, False)


def test_a_stored_app_with_no_webhook(github, tmp_path):
    environment = {"PREFLUX_DATA_DIR": str(tmp_path), "GITHUB_API_URL": github.api_url}
    assert check_server(environment) is None
    github.app.hook_url, github.app.events = None, []
    stored = {"api_url": github.api_url, "app_id": github.app.id, "private_key": github.app.pem, "webhook_secret": ""}
    (tmp_path / "credentials.json").write_text(json.dumps({"format": 1, **stored}))
    text = about_the_app(github, environment)
    assert ("GitHub is polled" in text, text.endswith("Nothing to mend.")) == (True, True)
