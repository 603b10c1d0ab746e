"""An OCIRepository inside a HelmRelease, and an index that points into a registry."""

from textwrap import indent

import pytest

from tests.charts.releases import data_of, gaps, published
from tests.hosts import Hosts, chart_files, hosts  # noqa: F401
from tests.repos import check, cluster, found, manifest, places

STRICT = {"values.schema.json": '{"properties": {"greeting": {"type": "string"}}}'}


@pytest.fixture(scope="module")
def pushed(tmp_path_factory):
    with Hosts(tmp_path_factory.mktemp("inline")) as started:
        registry = started.registry()
        registry.push_chart(chart_files("web", "1.0.0", STRICT))
        registry.push_chart(chart_files("web", "1.1.0+build", {"values.yaml": "greeting: newer\n"}))
        url = registry.push_chart(chart_files("web", "2.0.0", {"templates/fails.yaml": '{{ fail "no" }}'}))
        yield f"{url}/web", started.access()


def inline(url, ref="tag: 1.0.0", source="", values="{}"):
    """The ref is on line 14, and with no more of the source the values are on line 15."""
    body = f"spec:\n  interval: 10m\n  chart:\n    kind: OCIRepository\n    spec:\n      url: {url}\n"
    body += f"      insecure: true\n      ref:\n        {ref}\n{indent(source, ' ' * 6)}  values: {values}\n"
    release = manifest("HelmRelease", "web", body=body, api_version="helm.toolkit.fluxcd.io/v2")
    return cluster(flux="2.10.0") | {"apps/web.yaml": release}


@pytest.mark.parametrize(
    ("ref", "source", "greeting"),
    [("tag: 1.0.0", "", "hello"), ("semver: 1.x", "", "newer"), ("tag: 1.0.0", "version: '*'\n", "hello")],
)
def test_an_inline_chart_is_rendered(pushed, ref, source, greeting):
    url, access = pushed
    assert data_of(inline(url, ref, source), access=access) == {"greeting": greeting}
    report = check(inline(url, ref, source), access=access)
    assert (places(report.findings), gaps(report)) == ([], [])


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"ref": "tag: 1.0.1"}, "error missing-chart apps/web.yaml:14"),
        ({"ref": "semver: 3.x"}, "error missing-chart apps/web.yaml:14"),
        ({"ref": "tag: 1.0.1", "source": "suspend: true\n"}, "warning missing-chart apps/web.yaml:14"),
        ({"ref": "tag: 2.0.0"}, "error chart-failed apps/web.yaml:14"),
        ({"values": "{greeting: 1}"}, "error invalid-values apps/web.yaml:15"),
    ],
)
def test_a_fault_of_an_inline_chart_stands_at_its_line(pushed, change, expected):
    url, access = pushed
    assert found(inline(url, **change), inline(url), access=access) == [expected]


def test_the_nearest_tag_is_offered(pushed):
    url, access = pushed
    [finding] = check(inline(url, "tag: v1.0.0"), inline(url), access=access).findings
    assert [hunk.new for hunk in finding.fix.hunks] == [("        tag: 1.0.0",)]


def test_with_credentials_or_a_misspelt_ref_nothing_is_called_missing(pushed):
    url, access = pushed
    for files in (inline(url, "tag: 1.0.1", "secretRef: {name: login}\n"), inline(url, "tga: 1.0.0")):
        assert not [each for each in found(files, access=access) if "missing-chart" in each]


def test_offline_an_inline_chart_is_not_checked_and_lacks_no_source():
    report = check(inline("oci://registry.example/web"))
    assert places(report.findings) == []
    assert [gap for gap in gaps(report) if "preflux is offline" in gap]


def test_a_version_that_the_index_keeps_in_a_registry_is_an_error_with_that_as_its_remedy(hosts):  # noqa: F811
    web = hosts.web()
    web.add_chart(chart_files("web", "1.0.0"))
    url, index = web.add_chart(chart_files("web", "2.0.0")), web.root / "charts/index.yaml"
    index.write_text(index.read_text().replace("- web-2.0.0.tgz", "- oci://registry.example/charts/web:2.0.0"))
    report = check(published(url, "2.0.0"), published(url, "1.0.0"), access=hosts.access())
    assert places(report.findings) == ["error missing-chart apps/web.yaml:11"]
    assert "`oci://registry.example/charts/web`" in str(report.findings[0].help)
