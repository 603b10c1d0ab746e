"""How a cluster's versions are found, and what rests on them."""

import json

import pytest

from bot.core.analysis.analyser import Analyser
from bot.core.analysis.context import Context
from bot.core.flux import schema_locations
from bot.core.kube.schemas.releases import FLUX, KUBERNETES
from tests.repos import check, cluster, fixed, flux_kustomization, found, manifest, tree
from tests.schemas.objects import crd

SOURCE = "source.toolkit.fluxcd.io"
COMPONENTS = "clusters/prod/flux-system/gotk-components.yaml"
CONFIG = {"apps/config.yaml": manifest("ConfigMap", "a")}


def source(kind, version, name="a", more=""):
    url = "oci://example.com/a" if kind == "OCIRepository" else "https://example.com/a"
    return manifest(kind, name, body=f"spec:\n  interval: 1h\n  url: {url}\n{more}", api_version=f"{SOURCE}/{version}")


def provider(version, name="a", sort="slack"):
    api_version = f"notification.toolkit.fluxcd.io/{version}"
    return manifest("Provider", name, body=f"spec:\n  type: {sort}\n", api_version=api_version)


def several(make):
    return "---\n".join(make(name) for name in "abc")


def operated(version, **spec):
    sync = {
        "kind": "GitRepository",
        "url": "https://example.com/fleet",
        "ref": "refs/heads/main",
        "path": "clusters/prod",
    }
    spec = {"distribution": {"version": version, "registry": "ghcr.io/fluxcd"}, "sync": sync} | spec
    instance = manifest(
        "FluxInstance", "flux", "flux-system", f"spec: {json.dumps(spec)}\n", "fluxcd.controlplane.io/v1"
    )
    return {"clusters/prod/flux.yaml": instance, "clusters/prod/apps.yaml": flux_kustomization()} | CONFIG


def unlisted(version, *definitions):
    components = f"# Flux Version: v{version}\n" + "".join(f"---\n{json.dumps(each)}\n" for each in definitions)
    return cluster() | CONFIG | {COMPONENTS: components, "clusters/prod/kustomization.yaml": "resources: [apps.yaml]\n"}


def installation(files):
    (only,) = Analyser(Context()).analyse_tree(tree(files)).fleet.affected
    return only.installation


def runs(files, product=FLUX):
    releases = installation(files).releases.of(product)
    return f"{releases.named}: {releases.certainty.name.lower()}"


def severities(files, base=None, **options):
    return [each.split()[0] for each in found(files, base, **options)]


def operator_chart(tag):
    spec = f"spec: {{interval: 1h, url: 'oci://example.com/charts/flux-operator', ref: {{tag: {tag}}}}}\n"
    return {"apps/operator.yaml": manifest("OCIRepository", "operator", body=spec, api_version=f"{SOURCE}/v1")}


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (cluster() | CONFIG, "any release of Flux: assumed"),
        (cluster(flux="2.6.4") | CONFIG, "Flux 2.6: stated"),
        (cluster(flux="2.6.4") | CONFIG | {".preflux.yaml": "versions: {flux: '2.7'}"}, "Flux 2.7: stated"),
        (cluster() | {"apps/a.yaml": source("OCIRepository", "v1")}, "Flux 2.6 or later: inferred"),
        (unlisted("2.6.0"), "Flux 2.6: inferred"),
        (operated("v2.10.1"), "Flux 2.10: stated"),
        (operated("~2.7.3"), "Flux 2.7: stated"),
        (operated(">=2.4.0 <2.7.0"), "Flux 2.6: inferred"),
        (operated("2.x"), "Flux 2.8 or later: inferred"),
        (operated(">=2.9.0"), "Flux 2.9 or later: stated"),
        (operated("2.x") | operator_chart("0.24.0"), "Flux 2.6 or later: inferred"),
        (operated("2.x") | {"apps/a.yaml": provider("v1")}, "Flux 2.10 or later: inferred"),
        (operated("${VERSION}"), "any release of Flux: assumed"),
    ],
)
def test_evidence_for_flux(files, expected):
    assert runs(files) == expected


@pytest.mark.parametrize(
    ("path", "expected"), [("install", "Flux 2.5: stated"), ("monitoring", "any release of Flux: assumed")]
)
def test_flux_s_own_repository_shows_the_version_only_where_it_installs_flux(path, expected):
    upstream = source("GitRepository", "v1", more="  ref: {tag: v2.5.1}\n").replace("com/a", "com/fluxcd/flux2")
    user = flux_kustomization(
        "flux", f"./manifests/{path}", source="{kind: GitRepository, name: a, namespace: default}"
    )
    assert runs(cluster() | {"apps/a.yaml": upstream, "apps/b.yaml": user}) == expected
    base = f"resources: ['https://example.com/fluxcd/flux2/manifests/{path}?ref=v2.5.1', config.yaml]\n"
    assert runs(cluster() | CONFIG | {"apps/kustomization.yaml": base}) == expected


def test_an_overlay_may_patch_the_instance():
    patch = "{target: {kind: FluxInstance}, patch: '- {op: replace, path: /spec/distribution/version, value: 2.7.x}'}"
    overlay = f"resources: [flux.yaml, apps.yaml]\npatches: [{patch}]\n"
    assert runs(operated("2.9.x") | {"clusters/prod/kustomization.yaml": overlay}) == "Flux 2.7: stated"


def test_the_flux_that_is_sent_to_another_cluster_is_not_this_ones():
    files = cluster(spec="kubeConfig: {secretRef: {name: other}}") | {
        "apps/gotk-components.yaml": "# Flux Version: v2.3.0\n"
    }
    assert runs(files | CONFIG) == "any release of Flux: assumed"


def test_kubernetes_may_lag_behind_what_its_flux_supports():
    assert runs(cluster() | CONFIG, KUBERNETES) == "any release of Kubernetes: assumed"
    assert runs(cluster(flux="2.8.0") | CONFIG, KUBERNETES) == "Kubernetes 1.28 or later: inferred"
    level = manifest("FlowSchema", "a", None, api_version="flowcontrol.apiserver.k8s.io/v1beta3")
    assert "error unserved-api apps/a.yaml:1" not in found(cluster(flux="2.8.0") | {"apps/a.yaml": level})


@pytest.mark.parametrize(("version", "controller"), [("2.8.5", (1, 5, 3)), ("2.8.8", (1, 5, 5)), ("2.8.x", None)])
def test_helm_controller_follows_the_patch_release(version, controller):
    assert installation(operated(version)).helm_controller == controller


def test_a_removed_api_under_an_assumed_version_is_a_warning_with_no_fix():
    files = cluster() | {"apps/a.yaml": source("HelmRepository", "v1beta2")}
    (finding,) = check(files).findings
    assert finding.severity == "warning"
    assert "assumed" in str(finding.notes[0])
    assert fixed(files) == {}


def test_a_successor_that_the_cluster_is_seen_to_serve_is_offered():
    files = cluster() | {
        "apps/a.yaml": source("HelmRepository", "v1beta2"),
        "apps/b.yaml": source("OCIRepository", "v1"),
    }
    assert found(files) == ["warning unserved-api apps/a.yaml:1"]
    assert fixed(files) == {"apps/a.yaml": source("HelmRepository", "v1")}


def test_of_two_apis_that_no_release_serves_together_the_rarer_is_the_error():
    old, new = {"apps/old.yaml": source("GitRepository", "v1beta2")}, {"apps/new.yaml": provider("v1")}
    assert found(cluster() | old | new) == ["error unserved-api apps/old.yaml:1"]
    old = {"apps/old.yaml": several(lambda name: source("GitRepository", "v1beta2", name))}
    assert [each for each in found(cluster() | old | new) if "error" in each] == ["error unserved-api apps/new.yaml:1"]


def test_what_the_base_runs_outweighs_what_the_change_brings():
    old, new = {"apps/old.yaml": source("GitRepository", "v1beta2")}, {"apps/new.yaml": provider("v1")}
    assert found(cluster() | old | new, cluster() | old) == ["error unserved-api apps/new.yaml:1"]
    old = {"apps/old.yaml": several(lambda name: source("GitRepository", "v1beta2", name))}
    assert severities(cluster() | old | new, cluster() | new) == ["error"] * 3


def test_a_change_may_migrate_to_a_release_that_the_base_did_not_fit():
    base = cluster() | {"apps/a.yaml": provider("v1beta2")}
    assert found(cluster() | {"apps/a.yaml": provider("v1")}, base) == []


def test_a_range_has_moved_on_unless_the_cluster_is_seen_to_lag():
    one, other = ({f"apps/{name}.yaml": source("OCIRepository", "v1beta2", name)} for name in "ab")
    assert found(operated("2.x") | one) == ["error unserved-api apps/a.yaml:1"]
    assert found(operated("2.x") | one | other, operated("2.x") | one) == ["warning unserved-api apps/b.yaml:1"]
    assert found(operated("2.x") | one, operated("2.6.x") | one) == ["error unserved-api apps/a.yaml:1"]


def test_an_unlisted_file_gives_the_version():
    old = {"apps/a.yaml": source("HelmRepository", "v1beta2")}
    assert found(unlisted("2.6.0") | old) == []
    assert found(unlisted("2.8.0") | old) == ["error unserved-api apps/a.yaml:1"]


def provider_crd(*types):
    spec = {"type": "object", "properties": {"type": {"type": "string", "enum": list(types)}}}
    return crd(spec, "notification.toolkit.fluxcd.io", "Provider") | {"kind": "CustomResourceDefinition"}


def test_an_unlisted_file_gives_the_crds():
    files = unlisted("2.99.0", provider_crd("pigeon"))
    assert found(files | {"apps/a.yaml": provider("v1", sort="pigeon")}) == []
    assert found(files | {"apps/a.yaml": provider("v1", sort="raven")}) == ["error invalid-field apps/a.yaml:7"]


@pytest.mark.parametrize(
    "make",
    [
        lambda name: source("OCIRepository", "v1", name),
        lambda name: source("GitRepository", "v1", name, "  sparseCheckout: [a]\n"),
    ],
)
def test_an_unlisted_file_may_be_out_of_date(make):
    files, one = unlisted("2.4.0"), {"apps/one.yaml": make("one")}
    assert severities(files | one) == ["error"]
    assert found(files | {"apps/a.yaml": several(make)}) == []
    assert found(files | one | {"apps/a.yaml": make("a")}, files | one) == []


def test_a_change_to_an_unlisted_file_wakes_its_cluster(tmp_path):
    base = unlisted("2.6.0") | {"apps/a.yaml": source("HelmRepository", "v1beta2")}
    assert found(base, cache=tmp_path) == []
    assert severities(base | {COMPONENTS: "# Flux Version: v2.8.0\n"}, base, cache=tmp_path) == ["error"]


@pytest.mark.parametrize(("version", "expected"), [("2.x", ["warning"]), ("<2.9.0", ["error"]), (">=2.9.0", [])])
def test_an_unreadable_name_is_an_error_only_if_every_release_in_the_range_fails(version, expected):
    role = manifest("ClusterRole", "log_reader", None, api_version="rbac.authorization.k8s.io/v1")
    assert severities(operated(version) | {"apps/role.yaml": role}) == expected


@pytest.mark.parametrize(
    ("version", "folder"), [("2.99.x", "download/v2.99.0"), ("2.x", "latest/download"), ("2.10.1", "download/v2.10.0")]
)
def test_the_crds_of_a_newer_flux_are_fetched(hosts, monkeypatch, version, folder):
    web = hosts.web()
    monkeypatch.setattr(schema_locations, "RELEASES", web.url)
    good, bad = (operated(version) | {"apps/a.yaml": provider("v1", sort=sort)} for sort in ("pigeon", "raven"))
    without = found(bad)
    assert found(bad, access=hosts.access()) == without
    web.add_file(f"{folder}/install.yaml", json.dumps(provider_crd("pigeon")))
    assert found(good, access=hosts.access()) == []
    assert found(bad, access=hosts.access()) == ["error invalid-field apps/a.yaml:7"]


def test_nothing_is_fetched_while_the_shipped_schemas_fit(hosts, monkeypatch):
    web = hosts.web()
    monkeypatch.setattr(schema_locations, "RELEASES", web.url)
    assert found(operated("2.x") | {"apps/a.yaml": provider("v1")}, access=hosts.access()) == []
    assert not web.requests


FLAG = "no-cross-namespace-refs"
ARGS = "/spec/template/spec/containers/0/args"
ADD = f"- {{op: add, path: {ARGS}/-, value: --{FLAG}=true}}"
MERGE = manifest(
    "Deployment",
    "helm-controller",
    None,
    f"spec: {{template: {{spec: {{containers: [{{name: manager, args: [--{FLAG}]}}]}}}}}}",
    "apps/v1",
)


@pytest.mark.parametrize(
    ("target", "patch", "controllers"),
    [
        ({"kind": "Deployment"}, ADD, "kustomize helm"),
        ({"kind": "Deployment", "labelSelector": "app.kubernetes.io/component=helm-controller"}, ADD, "helm"),
        ({"kind": "Deployment", "labelSelector": "app.kubernetes.io/component!=helm-controller"}, ADD, "kustomize"),
        ({"kind": "Deployment", "name": "(kustomize|source)-controller"}, ADD, "kustomize"),
        ({"kind": "Deployment", "name": "helm-.*"}, ADD, "helm"),
        ({"name": "kustomize-controller-shard"}, ADD, ""),
        ({"annotationSelector": "sharding.fluxcd.io/role=shard"}, ADD, ""),
        ({"kind": "Service"}, ADD, ""),
        ({"name": "helm-controller"}, ADD, ""),  # it fails on the ServiceAccount of that name
        ({"kind": "Deployment"}, f"# {ADD}\n- {{op: add, path: {ARGS}/-, value: --concurrent=2}}", ""),
        ({"kind": "Deployment"}, f"- {{op: add, path: /metadata/labels/note, value: --{FLAG}}}", ""),
        (
            {"kind": "Deployment", "name": "helm-controller"},
            f"- {{op: remove, path: /spec/template/spec/volumes/0}}\n{ADD}",
            "helm",
        ),
        ({"kind": "Deployment", "name": "helm-controller"}, f"- {{op: remove, path: {ARGS}/20}}\n{ADD}", "helm"),
        (None, MERGE, "helm"),
        ({"kind": "Deployment"}, "--: [", ""),
    ],
)
def test_a_patch_sets_flags_only_where_it_applies(target, patch, controllers):
    patches = [{"patch": patch} | ({"target": target} if target else {})]
    flux = installation(operated("2.9.x", kustomize={"patches": patches}))
    assert [name for name in ("kustomize", "helm") if flux.is_on(f"{name}-controller", FLAG)] == controllers.split()


def test_patches_come_after_the_lockdown_and_gates_add_up():
    values = [f"--{FLAG}=false", "--feature-gates=A=true,B=true", "--feature-gates", "B=false"]
    patch = json.dumps([{"op": "add", "path": f"{ARGS}/-", "value": each} for each in values])
    patches = [{"patch": patch, "target": {"kind": "Deployment", "name": "helm-controller"}}]
    flux = installation(operated("2.9.x", cluster={"multitenant": True}, kustomize={"patches": patches}))
    assert (flux.is_on("kustomize-controller", FLAG), flux.is_on("helm-controller", FLAG)) == (True, False)
    assert [flux.gate("helm-controller", name) for name in "ABC"] == [True, False, None]


@pytest.mark.parametrize(("flux", "expected"), [("2.6", []), ("2.9", ["error unserved-api apps/source.yaml:1"])])
def test_a_stated_upgrade_removes_what_the_crds_in_git_still_serve(flux, expected):
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    versions = [{"name": it, "served": True, "storage": it == "v1", "schema": schema} for it in ("v1beta2", "v1")]
    names = {"kind": "GitRepository", "plural": "gitrepositories"}
    definition = {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"gitrepositories.{SOURCE}"},
        "spec": {"group": SOURCE, "scope": "Namespaced", "names": names, "versions": versions},
    }
    base = cluster(flux="2.5.1") | {"apps/source.yaml": source("GitRepository", "v1beta2")}
    base[COMPONENTS] += "---\n" + json.dumps(definition)
    head = base | {".preflux.yaml": f'versions: {{flux: "{flux}"}}\n'}
    assert (found(base), found(head, base)) == ([], expected)
    assert fixed(head) == ({"apps/source.yaml": source("GitRepository", "v1")} if expected else {})
