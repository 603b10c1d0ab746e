import pytest

from bot.core.fixes.indentation import search
from tests.repos import check, cluster, deployment, fixed, flux_kustomization, found, manifest

SOURCES = "source.toolkit.fluxcd.io/v1"
RELEASE = """\
spec:
  interval: 10m
  chart:
    spec:
      chart: web
      sourceRef:
        kind: HelmRepository
        name: charts
  values:
    replicas: 2
"""
RESOURCES = """\
resources:
  limits:
    cpu: 500m
    memory: 256Mi
  requests:
    cpu: 100m
    memory: 128Mi
"""


def release(body=RELEASE):
    """The spec is on line 6."""
    return manifest("HelmRelease", "web", body=body, api_version="helm.toolkit.fluxcd.io/v2")


def repo(text, **options):
    charts = manifest("HelmRepository", "charts", body="spec: {url: https://example.com}\n", api_version=SOURCES)
    return cluster(**options) | {"apps/web.yaml": text, "apps/charts.yaml": charts}


def changed(text, old, new):
    assert old in text
    return text.replace(old, new, 1)


@pytest.mark.parametrize(
    ("old", "new", "line"),
    [
        ("    cpu: 500m\n    memory: 256Mi", "  cpu: 500m\n  memory: 256Mi", 18),
        ("    memory: 256Mi", "  memory: 256Mi", 19),
        ("    cpu: 100m\n    memory: 128Mi", "  cpu: 100m\n  memory: 128Mi", 21),
        ("    memory: 128Mi", "memory: 128Mi", 22),
        ("  requests:\n    cpu: 100m\n    memory: 128Mi", "requests:\n  cpu: 100m\n  memory: 128Mi", 20),
    ],
)
def test_resources_that_slipped_out_get_their_indentation_back(old, new, line):
    files = repo(deployment(container=changed(RESOURCES, old, new)))
    assert found(files) == [f"warning unknown-field apps/web.yaml:{line}"]
    assert fixed(files) == {"apps/web.yaml": deployment(container=RESOURCES)}


def test_a_slip_says_where_the_line_belongs():
    (finding,) = check(repo(deployment(container="resources:\n  limits:\n  cpu: 1\n"))).findings
    assert str(finding.label) == "`cpu` belongs under `spec.template.spec.containers[0].resources.limits`"


def test_a_block_that_slipped_into_a_map_of_quantities_is_one_error():
    slipped = changed(
        RESOURCES, "  requests:\n    cpu: 100m\n    memory", "    requests:\n      cpu: 100m\n      memory"
    )
    files = repo(deployment(container=slipped))
    assert found(files) == ["error invalid-field apps/web.yaml:20"]
    assert fixed(files) == {"apps/web.yaml": deployment(container=RESOURCES)}


@pytest.mark.parametrize(
    ("old", "new", "line"),
    [
        ("  interval:", "  intervall:", 7),
        ("      sourceRef:", "      source_ref:", 11),
        ("        name:", "        nmae:", 13),
        ("        kind:", "        type:", 12),
        ("        name:", "      name:", 13),
        ("  chart:", "  Chart:", 8),
    ],
)
def test_a_stray_and_the_field_that_it_leaves_missing_are_one_error(old, new, line):
    files = repo(release(changed(RELEASE, old, new)))
    assert found(files) == [f"error unknown-field apps/web.yaml:{line}"]
    assert fixed(files) == {"apps/web.yaml": release()}
    assert fixed(files, unsafe=False) == {}


def test_a_required_field_that_slipped_into_open_values_comes_back():
    good = changed(RELEASE, "  interval: 10m\n", "") + "  interval: 5m\n"
    files = repo(release(changed(good, "  interval", "    interval")))
    assert found(files) == ["error invalid-field apps/web.yaml:15"]
    assert fixed(files) == {"apps/web.yaml": release(good)}


def test_a_dropped_field_is_an_error_if_the_server_needs_it():
    files = repo(changed(deployment(), "image:", "imgae:"))
    assert found(files) == ["error unknown-field apps/web.yaml:15"]
    assert fixed(files) == {"apps/web.yaml": deployment()}


def test_a_field_far_from_its_level_is_moved():
    files = repo(release(RELEASE + "  version: 1.2.3 # pinned\n"))
    meant = changed(RELEASE, "charts\n", "charts\n      version: 1.2.3 # pinned\n")
    assert fixed(files) == {"apps/web.yaml": release(meant)}


def test_fields_whose_parent_line_was_lost_are_one_finding():
    good = deployment(container="securityContext:\n  runAsUser: 1\n  runAsGroup: 2\n")
    files = repo(deployment(container="runAsUser: 1\nrunAsGroup: 2\n"))
    assert found(files) == ["warning unknown-field apps/web.yaml:16"]
    assert fixed(files) == {"apps/web.yaml": good}


def test_a_field_that_belongs_nowhere_is_removed():
    files = repo(release(changed(RELEASE, "  interval", "  colour: blue\n  interval")), flux="2.9.0")
    assert found(files) == ["error unknown-field apps/web.yaml:7"]
    assert fixed(files) == {"apps/web.yaml": release()}


@pytest.mark.parametrize(
    ("path", "meant"), [("/spec/version", "/spec/chart/spec/version"), ("/spec/timeot", "/spec/timeout")]
)
def test_the_path_of_a_json_patch_is_corrected(path, meant):
    patches = """\
patches:
  - target: {kind: HelmRelease}
    patch: |
      - op: add
        path: %s
        value: 1m
"""
    files = repo(release(), spec=patches % path)
    assert found(files) == ["error unknown-field clusters/prod/apps.yaml:15"]
    assert fixed(files) == {"clusters/prod/apps.yaml": flux_kustomization(spec=patches % meant)}


def test_a_slip_inside_an_inline_patch_is_repaired_there():
    patch = """\
patches:
  - patch: |
      apiVersion: helm.toolkit.fluxcd.io/v2
      kind: HelmRelease
      metadata: {name: web, namespace: default}
      spec:
        install:
          crds: Skip
          createNamespace: true
"""
    files = repo(release(), spec=changed(patch, "  createNamespace", "createNamespace"))
    assert found(files) == ["error unknown-field clusters/prod/apps.yaml:19"]
    assert fixed(files) == {"clusters/prod/apps.yaml": flux_kustomization(spec=patch)}


@pytest.mark.parametrize(
    ("flux", "field", "severities"),
    [
        ("2.7.0", "waitStrategy: {name: poller}", ["error"]),
        ("2.8.0", "waitStrategy: {name: poller}", []),
        (None, "waitStrategy: {name: poller}", []),
        ("2.9.0", "hologram: true", ["error"]),
        ("2.10.0", "hologram: true", ["error"]),
        ("2.99.0", "hologram: true", ["warning"]),
        (None, "hologram: true", ["warning"]),
    ],
)
def test_fields_follow_the_clusters_flux(flux, field, severities):
    findings = check(repo(release(f"{RELEASE}  {field}\n"), flux=flux)).findings
    assert [each.severity for each in findings] == severities


@pytest.mark.parametrize("wrong", ["  namepsace:", "namespace:"])
def test_a_stray_namespace_is_the_one_error(wrong):
    good = manifest("ServiceAccount", "web", "shop")
    files = repo(changed(good, "  namespace:", wrong))
    assert found(files) == ["error unknown-field apps/web.yaml:5"]
    assert fixed(files) == {"apps/web.yaml": good}


def test_clusters_that_share_a_file_share_the_search_for_wrong_indentation(monkeypatch):
    searched, repairs = [], search.repairs
    monkeypatch.setattr(search, "repairs", lambda *arguments: searched.append(arguments) or repairs(*arguments))
    files = cluster("one") | cluster("two") | {"apps/web.yaml": deployment(container="colour: blue")}
    assert found(files) == ["warning unknown-field apps/web.yaml:16"]
    assert len(searched) == 1
