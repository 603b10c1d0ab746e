"""Flux 2.10, and what a release after the shipped schemas may add."""

from copy import deepcopy

import pytest

from bot.core.kube.schemas import stock
from bot.core.kube.schemas.admission import schema_violations
from bot.core.kube.schemas.catalog import Catalog, Schema
from bot.core.kube.schemas.shape import MEMBERS_SINCE, SINCE, VARIANT, Shape
from bot.core.source.values import dotted
from tests.repos import cluster, deployment, flux_kustomization, found
from tests.repos import manifest as text_of
from tests.schemas.objects import UNKNOWN, manifest, stating

CHART = {"spec": {"chart": "a", "sourceRef": {"kind": "HelmRepository", "name": "a"}}}
INLINE = {"kind": "OCIRepository", "spec": {"url": "oci://example.com/a", "ref": {"tag": "1"}}}


def verdicts(data, flux=None):
    schema = Catalog.stock().schema(data["apiVersion"], data["kind"])
    return [
        dotted(each.field) + ("" if each.certain else "?") for each in schema_violations(schema, data, stating(flux))
    ]


def release(**spec):
    return manifest("helm.toolkit.fluxcd.io/v2", "HelmRelease", spec={"interval": "1h", "chart": CHART} | spec)


def provider(version="v1", **spec):
    return manifest(f"notification.toolkit.fluxcd.io/{version}", "Provider", spec={"type": "slack"} | spec)


def repository(**spec):
    return manifest("source.toolkit.fluxcd.io/v1", "GitRepository", spec={"interval": "1h"} | spec)


def test_an_inline_oci_chart():
    assert verdicts(release(chart=INLINE), (2, 10)) == []
    assert verdicts(release(chart=INLINE | {"kind": UNKNOWN}), (2, 10)) == []
    assert verdicts(release(chart=INLINE | {"spec": {}}), (2, 10)) == ["spec.chart.spec.url"]
    assert verdicts(release(chart={"spec": INLINE["spec"]})) == ["spec.chart.spec.chart", "spec.chart.spec.sourceRef"]
    assert "spec.chart.kind" in verdicts(release(chart=INLINE), (2, 9))


@pytest.mark.parametrize("sort", ["zoom", "incident.io", "mastodon"])
def test_providers_of_flux_2_10(sort):
    assert verdicts(provider(type=sort), (2, 10)) == []
    assert verdicts(provider("v1beta3", type=sort), (2, 9)) == ["spec.type"]


@pytest.mark.parametrize("flux", [None, (2, 99)])
@pytest.mark.parametrize(
    ("data", "field"),
    [
        (release(releasName="a"), "spec.releasName"),
        (release(release_name="a"), "spec.release_name"),
        (release(createNamespace=True), "spec.createNamespace"),
        (release(version="1"), "spec.version"),
        (release(upgrade={"createNamespace": True}), "spec.upgrade.createNamespace"),
        (release(install={"releaseName": "a"}), "spec.install.releaseName"),
        (release(namespace="a"), "spec.namespace"),
        (release(replicaCount=2), "spec.replicaCount"),
        (release(values=None, colour="blue"), "spec.colour"),
        (release() | {"colour": "blue"}, "colour"),
        (release(interval="1d", colour="blue"), "spec.interval"),
        (release(install={"crds": "Replace"}), "spec.install.crds"),
        (
            release(chart={"spec": {"chart": "a", "sourceRef": {"kind": "OCIRepository", "name": "a"}}}),
            "spec.chart.spec.sourceRef.kind",
        ),
        (provider(type="Slack"), "spec.type"),
        (provider(type="teams"), "spec.type"),
        (provider(type=""), "spec.type"),
        (provider(interval="1h"), "spec.interval"),
        (repository(repository="https://example.com/a"), "spec.repository"),
    ],
)
def test_a_slip_is_an_error_on_any_release(data, field, flux):
    assert field in verdicts(data, flux)


@pytest.mark.parametrize(
    "data",
    [
        release(hibernation={"after": "1h"}),
        release(install={"parallel": True}),
        release(chart={"kind": "Bundle", "spec": {"checksum": "a"}}),
        release(chart={"spec": {"chart": "a", "sourceRef": {"kind": "Registry", "name": "a"}}}),
        provider(type="pigeon", commitStatusExpr="'a'"),
        repository(urlFrom={"name": "a"}),
        repository(provider="forgejo", url="git://example.com/a", serviceAccountName="a"),
        manifest("helm.toolkit.fluxcd.io/v2", "HelmRelease", spec={"interval": "1h", "bundle": {"name": "a"}}),
    ],
)
def test_what_may_be_new_is_no_error_and_neither_are_the_old_demands_around_it(data):
    for flux in (None, (2, 99)):
        assert {each[-1] for each in verdicts(data, flux)} == {"?"}
    assert any(each[-1] != "?" for each in verdicts(data, (2, 10)))


def test_an_addition_excuses_nothing_elsewhere():
    assert verdicts(repository(ref={"bookmark": "a"})) == ["spec.ref.bookmark?", "spec.url"]


def _additions(node, path=()):
    """Each later field or member: its path, a value for it, and its release."""
    for name, child in node.get("properties", {}).items():
        if SINCE in child:
            empty = {"object": {}, "array": [], "boolean": True, "string": "1h"}[child["type"]]
            yield (*path, name), empty, child[SINCE]
            continue
        yield from (((*path, name), member, since) for member, since in child.get(MEMBERS_SINCE, {}).items())
        yield from (
            _additions(child["items"], (*path, name, 0)) if "items" in child else _additions(child, (*path, name))
        )


def _before(node, release):
    fields = {
        name: _before(each, release)
        for name, each in node.get("properties", {}).items()
        if each.get(SINCE, 0) < release
    }
    members = [each for each in node.get("enum", ()) if node.get(MEMBERS_SINCE, {}).get(each, 0) < release]
    older = {
        "required": [],
        "properties": fields,
        "enum": members,
        "items": "items" in node and _before(node["items"], release),
    }
    return deepcopy(node) | {keyword: value for keyword, value in older.items() if keyword in node}


def test_nearly_all_that_flux_has_added_would_have_passed_with_the_schemas_of_the_release_before():
    taken_for_slips, count = set(), 0
    for api_version, kinds in stock._read("flux").items():
        for kind, node in kinds.items():
            for path, value, since in _additions(node):
                for step in reversed(path):
                    value = [value] if step == 0 else {step: value}
                # Under another name, so that the kind's other versions do not give the field away.
                schema, count = Schema("future.fluxcd.io/v1", kind, Shape(_before(node, since))), count + 1
                refused = schema_violations(schema, manifest(api_version, kind, **value), stating())
                taken_for_slips |= {f"{kind} {dotted(path)}" for each in refused if each.field == path and each.certain}
    assert count > 100
    # Each alone has a name that the kind already used at another level, or names a kind that preflux knows today.
    inline = [f"chart.spec.{name}" for name in ("provider", "secretRef", "serviceAccountName", "suspend", "timeout")]
    assert taken_for_slips == {
        *(f"HelmRelease spec.{path}" for path in (*inline, "chart.kind", "chartRef.kind")),
        *(f"Kustomization spec.{path}" for path in ("decryption.serviceAccountName", "sourceRef.kind")),
    }


def test_the_inline_chart_would_have_passed_with_the_schemas_of_flux_2_9():
    node = stock._read("flux")["helm.toolkit.fluxcd.io/v2"]["HelmRelease"]
    older = _before(node, 10)
    chart = older["properties"]["spec"]["properties"]["chart"]
    del chart[VARIANT]
    chart["properties"]["spec"]["required"] = ["chart", "sourceRef"]
    data = release(chart=INLINE | {"spec": INLINE["spec"] | {"timeout": "1m", "secretRef": {"name": "a"}}})
    refused = schema_violations(Schema("future.fluxcd.io/v1", "HelmRelease", Shape(older)), data, stating())
    assert len(refused) == 7
    assert not any(each.certain for each in refused)


def service(spec):
    return {"apps/a.yaml": text_of("Service", "a", body=f"spec: {{ports: [{{port: 80}}], {spec}}}\n")}


def test_a_newer_kubernetes_may_have_more_members():
    newer = cluster() | {".preflux.yaml": "versions: {kubernetes: '1.99'}"}
    assert found(newer | service("type: Mesh")) == ["warning invalid-field apps/a.yaml:6"]
    assert found(newer | service("type: Loadbalancer")) == ["error invalid-field apps/a.yaml:6"]
    assert found(cluster() | service("type: Mesh")) == ["error invalid-field apps/a.yaml:6"]


def test_a_newer_kubernetes_may_have_more_alternatives():
    files = cluster() | {"apps/a.yaml": deployment(container="livenessProbe: {websocket: {path: /}}")}
    assert [each.split()[0] for each in found(files | {".preflux.yaml": "versions: {kubernetes: '1.99'}"})] == [
        "warning"
    ]


def test_an_empty_string_gets_the_default():
    assert found(cluster() | service("type: '', sessionAffinity: ''")) == []
    assert found(cluster() | service("internalTrafficPolicy: ''")) == ["error invalid-field apps/a.yaml:6"]


GENERATOR = """\
spec:
  sources: [{alias: repo, kind: GitRepository, name: flux-system}]
  pathPattern: "@repo/tenants/{tenant}"
  managedNamespaces: {allowedNames: ["true"]}
  artifacts:
    - name: apps
      namespace: "{tenant}"
      copy:
        - {from: "@repo/tenants/{tenant}/**", to: "@artifact/"}
        - {from: "@repo/extras/{tenant}/**", to: "@artifact/", optional: true}
"""


def test_an_artifact_in_another_namespace_is_built():
    generator = text_of("ArtifactGenerator", "a", "flux-system", GENERATOR, "source.extensions.fluxcd.io/v1beta1")
    user = flux_kustomization("blue", "./", source="{kind: ExternalArtifact, name: apps}").replace(
        "flux-system", "blue"
    )
    files = cluster(flux="2.10.0") | {"apps/generator.yaml": generator, "apps/blue.yaml": user}
    assert found(files | {"tenants/Blue/a.yaml": text_of("ConfigMap", "a", "blue")}) == []
    broken = files | {"tenants/Blue/a.yaml": text_of("ConfigMap", "a", None)}
    assert found(broken) == ["error missing-namespace tenants/Blue/a.yaml:4"]
