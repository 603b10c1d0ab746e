"""The hosts that `default` allows beyond the well-known ones."""

import pytest

from bot.core.analysis.analyse import analyse
from bot.core.analysis.context import Context
from bot.core.commands.diff import preview
from bot.core.commands.doctor.local import check_repository
from bot.core.commands.fix import repair
from bot.core.commands.replay.run import replay
from bot.core.disk_cache import DiskCache
from bot.core.flux.artifact.source_urls import source_urls
from bot.core.remote.access import read_access
from bot.core.remote.remote import Remote
from bot.core.remote.results import Fetched
from bot.core.source.history import read_history
from tests.charts.releases import gaps, published
from tests.cli.running import commit
from tests.hosts import chart_files
from tests.repos import check, cluster, found, rendered, tree

DEFAULT = read_access({})
URL = "https://charts.example/charts"
NO_SUCH_VERSION = ["error missing-chart apps/web.yaml:11"]
NOT_ALLOWED = "not among the allowed hosts"


@pytest.fixture
def charts(internet):
    web = internet.host("charts.example")
    web.add_chart(chart_files("web", "1.0.0"))
    return web


def naming(*urls, access=DEFAULT, store=None):
    return Remote(access, store or DiskCache(), lambda: urls)


def source(url, kind="HelmRepository"):
    return f"kind: {kind}\nspec:\n  url: {url}\n"


@pytest.mark.parametrize(
    "files",
    [
        {"a.yaml": source(URL)},
        {"a.yml": f'kind: List\nitems: [{{"kind":"GitRepository","spec":{{"url":"{URL}"}}}}]'},
        {"a.yaml": f"a: [\n---\n{source(f'>-{chr(10)}    {URL}', 'OCIRepository')}"},
        {"a.yaml": f"kind: HelmRelease\nspec: {{chart: {{kind: OCIRepository, spec: {{url: '{URL}'}}}}}}"},
        {"a.yaml": f"kind: FluxInstance\nspec: {{sync: {{kind: GitRepository, url: '{URL}'}}}}"},
        {"a/Chart.yaml": f"dependencies: [{{name: a, repository: '{URL}'}}]"},
        {"a/kustomization.yaml": f"resources: [a.yaml, '{URL}//config?ref=v1']"},
        {"Kustomization": f"components: ['{URL}//config?ref=v1']"},
        {"kustomization.yaml": f"patches: [{{patch: \"[{{op: add, path: /spec/url, value: '{URL}'}}]\"}}]"},
        {"a.yaml": f"spec: {{patches: [{{patch: \"{{kind: HelmRepository, spec: {{url: '{URL}'}}}}\"}}]}}"},
        {"a.yaml": source("https://${HOST}/charts"), "b.yaml": "substitute: {HOST: charts.example}"},
        {"a.yaml": source("${URL}"), "b.yaml": f"kind: ConfigMap\ndata: {{URL: '{URL}'}}"},
        {"a.yaml": source("${URL}"), "kustomization.yaml": f"configMapGenerator: [{{literals: ['URL={URL}']}}]"},
        {"a.yaml": source("https://${HOST:=charts.example}/charts")},
        {"a.yaml": f"inputs: [{{at: '{URL}'}}]\nresourcesTemplate: |\n  kind: HelmRepository\n  url: << inputs.at >>"},
        {"a.yaml": f"inputs: [{{at: '{URL}'}}]\nresources: [{{kind: GitRepository, url: << inputs.at | quote >>}}]"},
    ],
)
def test_where_a_tree_names_a_source(files):
    assert source_urls(tree(files), DiskCache()) == {URL}


def test_other_urls_name_no_source():
    files = {
        "README.md": source(URL),
        "a.yaml": f"# url: {URL}\nkind: HelmRelease\nspec: {{values: {{url: '{URL}'}}}}",
        "b.yaml": source(URL, "Probe"),
        "a/Chart.yaml": f"home: {URL}",
    }
    assert source_urls(tree(files), DiskCache()) == set()


def test_a_change_is_checked_against_a_host_that_the_base_names(charts):
    assert found(published(URL, "2.0.0"), published(URL, "1.0.0"), access=DEFAULT) == NO_SUCH_VERSION


def test_a_source_that_the_base_does_not_use_counts(charts):
    unused = published(URL, "1.0.0") | {"apps/web.yaml": None}
    assert found(published(URL, "2.0.0"), unused, access=DEFAULT) == NO_SUCH_VERSION


def test_it_is_the_tip_of_the_base_branch_that_counts(charts):
    head, names = tree(published(URL, "2.0.0")), {"other.yaml": source(URL)}
    assert analyse(head, tree(cluster() | names), Context(access=DEFAULT), merge_base=tree(cluster())).errors
    head = tree(published(URL, "2.0.0") | names)
    assert not analyse(head, tree(cluster()), Context(access=DEFAULT), merge_base=tree(cluster() | names)).errors


def test_a_host_that_only_the_change_names_is_not_even_looked_up(internet, charts):
    report = check(published(URL, "2.0.0"), cluster(), access=DEFAULT)
    assert (report.errors, internet.looked_up) == ((), set())
    assert [gap for gap in gaps(report) if NOT_ALLOWED in gap]


def test_every_command_reaches_the_host(charts, tmp_path):
    sound, broken, context = published(URL, "1.0.0"), published(URL, "1.0.1"), Context(access=DEFAULT)
    assert found(broken, access=DEFAULT) == NO_SUCH_VERSION
    assert "ConfigMap/web" in rendered(sound, access=DEFAULT)
    assert [each.rule for each in repair(tree(broken), context, unsafe=True).fixed] == ["missing-chart"]
    assert [each.level for each in check_repository(tree(sound), context)[-1].observations] == ["ok"]
    assert not preview(tree(published(URL, "1.x")), tree(sound), context).unchecked
    commit(tmp_path, cluster() | {"apps/kustomization.yaml": "resources: []\n"})
    commit(tmp_path, broken | {"apps/kustomization.yaml": "resources: [source.yaml, web.yaml]\n"})
    assert len(replay(read_history(tmp_path), context).faults) == 1


def test_a_cache_changes_no_report(charts, tmp_path):
    sound = published(URL, "1.0.0")
    more = sound | {"README.md": "Hello"}
    for head, base in [(sound, None), (sound, cluster()), (more, sound), (sound, cluster()), (sound, None)]:
        assert check(head, base, access=DEFAULT, cache=tmp_path) == check(head, base, access=DEFAULT)


def test_what_a_redirect_led_to_is_not_served_from_the_cache_without_the_same_trust(internet, tmp_path):
    pushed = (target := internet.host("git.example")).add_commit("app", {"a": "a"})
    url, ref = f"{internet.redirect('org.github.io', target).url}/app", {"commit": pushed.revision}
    assert isinstance(naming(url, store=DiskCache(tmp_path)).git(url, ref), Fetched)
    assert NOT_ALLOWED in str(naming(store=DiskCache(tmp_path)).git(url, ref).reason)


@pytest.mark.parametrize("named", ["ssh://git@git.example:22/other", "git@git.example:other", "oci://git.example/a"])
def test_a_host_is_named_under_any_scheme_but_only_at_that_port(internet, named):
    pushed = internet.host("git.example").add_commit("app", {"a": "a"})
    assert naming(named).git(pushed.url, {"branch": "main"}).revision == pushed.revision
    assert NOT_ALLOWED in str(naming(named).git("https://git.example:8443/app", {}).reason)


def test_a_private_address_is_reached_neither_by_name_nor_by_redirect(internet):
    inside = internet.host("inside.example", public=False)
    outside = internet.redirect("outside.example", inside)
    for url in (inside.url, outside.url, internet.redirect("charts.jetstack.io", inside).url):
        assert "has a private address" in str(naming(url).file(f"{url}/a").reason)
    assert inside.requests == []


def test_a_name_that_only_a_proxy_can_look_up_is_not_known_to_be_public(internet, hosts, monkeypatch):
    proxy, url = hosts.web(), "http://inside.example/a"
    assert "cannot be reached" in str(naming(url).file(url).reason)
    monkeypatch.setattr("requests.utils.get_environ_proxies", lambda _: {"all": proxy.url})
    assert "not allowed by name" in str(naming(url).file(url).reason)
    assert proxy.requests == []


def test_a_host_that_anyone_can_own_is_followed_only_if_the_base_names_it(internet, charts):
    url = f"{internet.redirect('org.github.io', charts).url}/charts"
    assert NOT_ALLOWED in str(naming().chart(url, "web", "").reason)
    remote = naming(url)
    assert remote.chart(url, "web", "").revision == "1.0.0"
    assert NOT_ALLOWED in str(remote.chart(URL, "web", "").reason)


def test_an_index_leads_to_another_host_only_if_the_base_names_that_very_repository(internet, charts):
    index = (charts.root / "charts/index.yaml").read_text().replace("- web-1.0.0.tgz", f"- {URL}/web-1.0.0.tgz")
    shared = internet.host("storage.googleapis.com")
    ours, theirs = (shared.add_file(f"{each}/index.yaml", index).removesuffix("index.yaml") for each in ("a", "b"))
    remote = naming(ours.rstrip("/"))
    assert remote.chart(ours, "web", "").revision == "1.0.0"
    assert NOT_ALLOWED in str(remote.chart(theirs, "web", "").reason)


def test_a_registry_leads_to_its_token_service(internet, hosts):
    digest = (registry := hosts.registry()).push_artifact("app", "latest", {"a": "a"}).revision
    challenge = {"WWW-Authenticate": 'Bearer realm="https://tokens.example/token"'}
    internet.host("tokens.example").add_file("token", '{"token": "granted"}')
    internet.host("oci.example").intercept = lambda handler: (
        handler.relay(registry) if handler.headers["Authorization"] else handler.answer(401, **challenge)
    )
    assert naming(url := "oci://oci.example/app").artifact({"url": url}).revision == digest


def test_a_public_review_keeps_to_the_well_known_hosts(internet, charts):
    pages = f"{internet.redirect('org.github.io', charts).url}/charts"
    for url in (URL, pages):
        assert NOT_ALLOWED in str(naming(url, access=DEFAULT.for_the_public()).chart(url, "web", "").reason)
    assert charts.requests == []


@pytest.mark.parametrize("listed", ["charts.jetstack.io", "well-known"])
def test_a_list_without_default_is_strict(internet, charts, listed):
    moved = f"{internet.redirect('charts.jetstack.io', charts).url}/charts"
    remote = naming(URL, moved, access=read_access({"PREFLUX_ALLOWED_HOSTS": listed}))
    assert NOT_ALLOWED in str(remote.chart(URL, "web", "").reason)
    assert "redirects to" in str(remote.chart(moved, "web", "").reason)
    assert charts.requests == []
