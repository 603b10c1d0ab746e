"""An OCIRepository of a chart asks for what its registry lacks."""

from tests.hosts import chart_files, hosts  # noqa: F401
from tests.repos import cluster, flux_kustomization, found, manifest

RELEASE = manifest(
    "HelmRelease",
    "web",
    "flux-system",
    "spec: {interval: 1h, chartRef: {kind: OCIRepository, name: web}}\n",
    "helm.toolkit.fluxcd.io/v2",
)
BUILD = {"apps/build.yaml": flux_kustomization("web", "./", source="{kind: OCIRepository, name: web}")}


def asking(url, more=""):
    spec = f"spec:\n  interval: 1h\n  insecure: true\n  url: {url}\n  ref: {{tag: 1.2.1}}\n  {more}\n"
    source = manifest("OCIRepository", "web", "flux-system", spec, "source.toolkit.fluxcd.io/v1")
    return cluster() | {"apps/source.yaml": source, "apps/web.yaml": RELEASE}


def test_a_source_that_also_feeds_a_kustomization_has_one_finding(hosts):  # noqa: F811
    registry = hosts.registry()
    theirs, ours = (registry.push_chart(chart_files("web", "1.2.0"), owner) for owner in ("vendor", "team"))

    for url, severity in ((f"{theirs}/web", "error"), (f"{ours}/web", "warning")):
        assert found(asking(url) | BUILD, access=hosts.access()) == [f"{severity} missing-revision apps/source.yaml:10"]


def test_a_suspended_source_keeps_its_artifact(hosts):  # noqa: F811
    url = hosts.registry().push_chart(chart_files("web", "1.2.0")) + "/web"

    assert found(asking(url), access=hosts.access()) == ["error missing-chart apps/source.yaml:10"]
    assert found(asking(url, "suspend: true"), access=hosts.access()) == ["warning missing-chart apps/source.yaml:10"]
