import json
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from bot.core.remote.results import Absent, Unavailable
from tests.hosts import CHART_LAYER, Hosts, chart_files, tgz

VERSIONS = ["1.2.0", "1.10.0", "1.11.0+build.1", "2.0.0-rc.1"]


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    with Hosts(tmp_path_factory.mktemp("charts")) as hosts:
        web, registry = hosts.web(), hosts.registry()
        for name, version in [("other", "9.0.0"), *(("app", each) for each in VERSIONS)]:
            urls = {"index": web.add_chart(chart := chart_files(name, version)), "oci": registry.push_chart(chart)}
        yield urls, hosts.access()


@pytest.mark.parametrize("kind", ["index", "oci"])
@pytest.mark.parametrize(
    ("wanted", "expected"),
    [
        ("1.2.0", "1.2.0"),
        ("1.2", "1.2.0"),
        ("<1.11", "1.10.0"),
        ("", "1.11.0+build.1"),
        ("1.11.0+build.1", "1.11.0+build.1"),
        (">=1.0.0-0", "2.0.0-rc.1"),
    ],
)
def test_a_version_is_chosen_as_flux_chooses(published, remote, kind, wanted, expected):
    urls, access = published
    fetched = remote(access).chart(urls[kind] + "/", "app", wanted, insecure=True)
    assert (fetched.revision, fetched.needed_credentials) == (expected, False)
    assert f"version: {expected}\n" in fetched.tree.files["Chart.yaml"].text.chars


@pytest.mark.parametrize("kind", ["index", "oci"])
@pytest.mark.parametrize("wanted", ["1.3.0", "2.x", "latest", "9.0.0"])
def test_a_version_that_is_not_there_is_absent(published, remote, kind, wanted):
    urls, access = published
    absent = remote(access).chart(urls[kind], "app", wanted, insecure=True)
    assert (absent.offered, absent.is_chart_absent) == (tuple(reversed(VERSIONS)), False)


def test_only_an_index_takes_a_version_in_another_spelling_or_proves_a_chart_absent(published, remote):
    urls, access = published
    fetcher = remote(access)
    assert fetcher.chart(urls["index"], "app", "v1.2.0").revision == "1.2.0"
    assert isinstance(fetcher.chart(urls["oci"], "app", "v1.2.0", insecure=True), Absent)
    absent = fetcher.chart(urls["index"], "ap", "")
    assert (absent.offered, absent.is_chart_absent) == (("app", "other"), True)
    for version in ("", "1.2.0"):
        assert isinstance(fetcher.chart(urls["oci"], "ap", version, insecure=True), Unavailable)


def test_one_archive_is_one_tree_by_any_road(published, remote):
    urls, access = published
    fetcher = remote(access)
    spec = {"url": urls["oci"] + "/app", "insecure": True, "ref": {"semver": "1.x"}}
    selected = fetcher.oci_chart(spec | {"layerSelector": {"mediaType": CHART_LAYER, "operation": "copy"}})
    assert selected.tree is fetcher.chart(urls["index"], "app", "1.x").tree
    # Without the selector, Flux does not read the `_` of a tag as `+`.
    assert fetcher.oci_chart(spec).tree is fetcher.chart(urls["oci"], "app", "1.10.0", insecure=True).tree


def test_threads_share_one_download_and_the_next_analysis_only_asks_whether_the_index_changed(hosts, remote):
    web = hosts.web()
    url = web.add_chart(chart_files("app", "1.0.0"))
    fetcher = remote()
    with ThreadPoolExecutor(4) as pool:
        assert len({it.tree for it in pool.map(lambda it: fetcher.chart(url, "app", it), ["", "1", "1.x", "^1"])}) == 1
    assert remote().chart(url, "app", "").revision == "1.0.0"
    assert [(path, "If-None-Match" in headers) for path, headers in web.requests] == [
        ("/charts/index.yaml", False),
        ("/charts/app-1.0.0.tgz", False),
        ("/charts/index.yaml", True),
    ]
    web.add_chart(chart_files("app", "1.1.0"))
    assert (fetcher.chart(url, "app", "*").revision, remote().chart(url, "app", "*").revision) == ("1.0.0", "1.1.0")


@pytest.mark.parametrize(
    "write",
    [
        json.dumps,
        yaml.safe_dump,
        lambda index: yaml.safe_dump(index, indent=4),
        lambda index: "\ufeff" + yaml.safe_dump(index).replace("\n", "\r\n"),
        lambda index: yaml.safe_dump(index, default_flow_style=True),
    ],
)
def test_an_index_in_any_layout_is_read(hosts, remote, write):
    web, elsewhere = hosts.web(), hosts.web()
    urls = [elsewhere.add_file("a.tgz", tgz({"app/Chart.yaml": "name: app"}))]  # shared, so YAML has an alias
    entries = {
        "a": [{"version": "1.0.0", "urls": urls}],
        "app": [{"version": f"1.0.0+{day}", "created": f"2024-01-0{day}T00:00:00Z", "urls": urls} for day in (1, 3, 2)],
    }
    web.add_file("index.yaml", write({"apiVersion": "v1", "entries": entries, "generated": "now"}))
    assert remote().chart(web.url, "app", "1.x").revision == "1.0.0+3"


@pytest.mark.parametrize(
    "index", ["", "<html>Sign in</html>", "apiVersion: v1\nentries: {}\n", "[" * 9999, '{"a": ' * 9999, b"\xff\x00a"]
)
def test_what_is_no_index_proves_nothing(hosts, remote, index):
    web = hosts.web()
    web.add_file("index.yaml", index)
    assert isinstance(remote().chart(web.url, "app", "1.0.0"), Unavailable)


def test_an_archive_that_is_missing_or_cut_short_is_unavailable_and_not_kept(hosts, remote):
    web = hosts.web()
    url = web.add_chart(chart_files("app", "1.0.0"))
    (web.root / "charts/app-1.0.0.tgz").rename(web.root / "sound")
    assert isinstance(remote().chart(url, "app", ""), Unavailable)
    web.add_file("charts/app-1.0.0.tgz", tgz({"app/Chart.yaml": "name: app"})[:-20])
    assert "not a whole gzipped tar archive" in str(remote().chart(url, "app", "").reason)
    (web.root / "sound").replace(web.root / "charts/app-1.0.0.tgz")
    assert remote().chart(url, "app", "").revision == "1.0.0"


def test_a_private_chart_needs_its_login_even_when_it_is_in_the_cache(hosts, remote):
    chart = chart_files("app", "1.0.0")
    for url in (hosts.web(private=True).add_chart(chart), hosts.registry(private=True).push_chart(chart)):
        assert remote(logins=True).chart(url, "app", "1.0.0", insecure=True).needed_credentials
        assert isinstance(remote(logins=True).chart(url, "app", "1.0.1", insecure=True), Absent)
        for version in ("1.0.0", "1.0.1"):
            assert "HTTP 401" in str(remote().chart(url, "app", version, insecure=True).reason)
