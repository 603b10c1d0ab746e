"""What charts and ResourceSets make."""

import pytest

from tests.diff.shown import shown
from tests.repos import cluster, deployment, flux_kustomization, manifest
from tests.rules.changes.pieces import ACCOUNT, KEPT, claim, said, words

FILE = "apps/release.yaml"
KEEP = "  annotations: {helm.sh/resource-policy: keep}\n"
HOOK = "  annotations: {helm.sh/hook: pre-install}\n"


def release(values="persistence: true", spec=""):
    """`values` start on line 13."""
    body = f"""\
spec:
  interval: 1h
  chart:
    spec:
      chart: ./charts/shop
      sourceRef: {{kind: GitRepository, name: flux-system, namespace: flux-system}}
  values:
    {values}
  {spec}
"""
    return manifest("HelmRelease", "shop", body=body, api_version="helm.toolkit.fluxcd.io/v2")


def shop(metadata="", spec=""):
    return cluster() | {
        FILE: release(spec=spec),
        "apps/account.yaml": ACCOUNT,
        "charts/shop/Chart.yaml": "apiVersion: v2\nname: shop\nversion: 1.0.0\n",
        "charts/shop/values.yaml": "persistence: false\napp: web\nsize: 10Gi\n",
        "charts/shop/templates/web.yaml": deployment().replace("app: web", "app: {{ .Values.app }} "),
        "charts/shop/templates/claim.yaml": "{{ if .Values.persistence }}\n"
        + claim(metadata=metadata, size="{{ .Values.size }} ")
        + "{{ end }}\n",
    }


@pytest.mark.parametrize(
    ("edited", "place"),
    [
        (None, "clusters/prod/apps.yaml:8"),
        (release("persistence: false"), f"{FILE}:13"),
        (release(spec="releaseName: store"), f"{FILE}:14"),
        (release(spec="targetNamespace: flux-system"), f"{FILE}:14"),
        (release(spec="storageNamespace: flux-system"), f"{FILE}:14"),
    ],
)
def test_helm_deletes_a_claim_unless_it_is_kept(edited, place):
    assert said(shop(), {FILE: edited}) == [f"warning deleted-data {place}"]
    assert "PersistentVolumeClaim `data`" in words(shop(), {FILE: edited})
    assert said(shop(KEEP), {FILE: edited}) == []


def test_what_does_not_uninstall_or_holds_nothing_is_not_reported():
    assert said(shop(), {FILE: release(spec="releaseName: shop")}) == []
    assert said(shop() | {FILE: release("persistence: false")}, {FILE: None}) == []
    assert said(shop(), {"charts/shop/templates/claim.yaml": "{{ fail }}"}) == []


def test_an_upgrade_fails_at_the_value_even_with_force():
    edited = "persistence: true\n    app: site"
    assert said(shop(), {FILE: release(edited)}) == [f"error immutable-field {FILE}:14"]
    assert said(shop(), {FILE: release(edited, "upgrade: {force: true}")}) == [f"error immutable-field {FILE}:14"]
    remedied = release(edited, "upgrade: {remediation: {retries: 1, strategy: uninstall}}")
    assert "Flux will delete PersistentVolumeClaim `data`" in words(shop(), {FILE: remedied})


def test_a_claim_of_a_chart_shrinks_unless_it_is_a_hook():
    edits = {FILE: release("persistence: true\n    size: 1Gi")}
    assert said(shop(), edits) == [f"warning shrunk-claim {FILE}:14"]
    assert said(shop(HOOK), edits) == []


def resource_set(*tenants, metadata=""):
    inputs = "".join(f"    - name: {name}\n" for name in tenants)
    made = claim("<< inputs.name >>", metadata=metadata).replace("\n", "\n      ")
    body = f"spec:\n  inputs:\n{inputs}  resources:\n    - {made}\n"
    return {"apps/set.yaml": manifest("ResourceSet", "tenants", body=body, api_version="fluxcd.controlplane.io/v1")}


def test_a_resource_set_prunes_what_a_removed_input_made():
    base = cluster() | {"apps/account.yaml": ACCOUNT} | resource_set("red", "blue")
    assert said(base, resource_set("red")) == ["warning deleted-data apps/set.yaml:8"]
    assert "PersistentVolumeClaim `blue`" in words(base, resource_set("red"))
    assert "`red` and PersistentVolumeClaim `blue`" in words(base, {"apps/set.yaml": None})
    kept = KEPT.replace("kustomize.toolkit.fluxcd.io", "fluxcd.controlplane.io")
    assert said(base | resource_set("red", "blue", metadata=kept), resource_set("red")) == []


def test_another_chart_is_installed_anew_and_so_changes_no_field():
    renamed = {"charts/shop/Chart.yaml": "apiVersion: v2\nname: store\nversion: 1.0.0\n"}
    relabelled = "persistence: true\n    app: site"
    assert said(shop(), renamed | {FILE: release(relabelled)}) == [f"warning deleted-data {FILE}:10"]
    in_place = release(relabelled, "upgrade: {chartNameChangeStrategy: InPlaceUpdate}")
    assert said(shop(), renamed | {FILE: in_place}) == [f"error immutable-field {FILE}:14"]


@pytest.mark.parametrize(
    "edits",
    [
        {FILE: release("persistence: false"), "apps/claim.yaml": claim()},
        {"charts/shop/templates/claim.yaml": claim(metadata=HOOK)},
    ],
    ids=["to Git", "to a hook"],
)
def test_helm_deletes_a_claim_that_moves_out_of_the_release(edits):
    assert "this deletes PersistentVolumeClaim `data`" in words(shop(), edits)
    assert said(shop(KEEP), edits) == []


def test_a_kustomization_that_moves_from_a_chart_to_git_is_deleted_with_its_objects():
    team, template = flux_kustomization("team", "./team"), "charts/shop/templates/team.yaml"
    base = shop() | {template: team, "team/claim.yaml": claim("reports")}
    assert "this deletes PersistentVolumeClaim `reports`" in words(base, {template: None, "apps/team.yaml": team})


def set_of(spec):
    return manifest("ResourceSet", "tenants", body=f"spec: {spec}\n", api_version="fluxcd.controlplane.io/v1")


def test_a_resource_set_that_now_makes_nothing_prunes_all():
    base = cluster() | resource_set("red")
    assert "this deletes PersistentVolumeClaim `red`" in words(base, {"apps/set.yaml": set_of("{resources: []}")})
    assert said(base, {"apps/set.yaml": set_of("{resourcesTemplate: '<< nonsense >>'}")}) == []


def test_a_resource_set_that_makes_itself_can_be_removed():
    inner = resource_set("red")["apps/set.yaml"].replace("<< inputs.name >>", "red").replace("\n", "\n      ")
    base = cluster() | {"apps/account.yaml": ACCOUNT, "apps/set.yaml": set_of(f"\n  resources:\n    - {inner}")}
    assert "this deletes PersistentVolumeClaim `red`" in words(base, {"apps/set.yaml": None})


def test_a_failing_resource_set_does_not_keep_its_kustomization_from_pruning():
    base = cluster() | {"apps/set.yaml": set_of("{resourcesTemplate: '<< nonsense >>'}"), "apps/claim.yaml": claim()}
    assert "this deletes PersistentVolumeClaim `data`" in words(base, {"apps/claim.yaml": None})


def test_the_diff_shows_that_a_resource_set_takes_an_object_over():
    base = cluster() | {"apps/claim.yaml": claim("red")}
    assert (
        "ResourceSet default/tenants"
        in shown(base, resource_set("red") | {"apps/claim.yaml": None}).split("applied by")[1]
    )


def test_a_release_that_is_sent_to_another_cluster_changes_no_field():
    one, other = (f"kubeConfig: {{secretRef: {{name: {name}}}}}" for name in ("eu", "us"))
    assert said(shop(spec=one), {FILE: release("persistence: true\n    app: site", other)}) == []
