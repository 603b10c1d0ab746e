"""A fix keeps every value and object that the author meant."""

import pytest

from tests.repos import check, deployment, fixed, manifest, rendered
from tests.shorthand import (
    COMPONENT,
    HEADER,
    LISTING,
    RBAC,
    RESOURCES,
    SETTINGS,
    errors,
    variables,
    with_listing,
    with_manifest,
)


@pytest.mark.parametrize(
    "entries",
    ["  - d.yaml\n   - c.yaml\n", "  - d.yaml\n    - c.yaml\n", "- d.yaml\n  - c.yaml\n", "  - d.yaml\n    c.yaml\n"],
)
def test_slipped_resources_entry(entries):
    files = with_listing("resources:\n" + entries, {"apps/c.yaml": SETTINGS})
    assert {"Deployment/web", "ConfigMap/c"} <= rendered(files | fixed(files)).keys()


def test_slipped_resources_entry_line():
    (error,) = check(with_listing(RESOURCES + "   - c.yaml\n", {"apps/c.yaml": SETTINGS})).errors
    assert error.line <= 5 <= error.end_line


def test_glob_is_not_removed():
    assert "resources: []" not in fixed(with_listing('resources:\n  - "*.yaml"\n')).get(LISTING, "")


def test_two_components_under_resources():
    parts = {f"{n}/kustomization.yaml": COMPONENT + "resources: [c.yaml]\n" for n in "ab"}
    parts |= {f"{n}/c.yaml": manifest("ConfigMap", n) for n in "ab"}
    assert (
        fixed(with_listing(RESOURCES + "  - ../a\n  - ../b\n", parts))[LISTING]
        == HEADER + RESOURCES + "components:\n  - ../a\n  - ../b\n"
    )


LOST_DASH = "env:\n  - name: A\n    value: a\n    name: B\n    value: a\n"
LIMITS = "  limits:\n    cpu: 1\n    memory: 1Gi\n"


@pytest.mark.parametrize("container", [LOST_DASH, "resources:\n" + LIMITS + "    cpu: 1\n    memory: 2Gi\n"])
def test_safe_fix_deletes_a_value(container):
    assert "".join(fixed(with_manifest(deployment(container=container)), unsafe=False).values()).count("\n") in (
        0,
        *range(deployment(container=container).count("\n"), 99),
    )


def test_lost_dash_is_one_finding_with_a_fix():
    good = deployment(container="env:\n  - name: A\n    value: a\n  - name: B\n    value: b\n")
    files = with_manifest(good.replace("- name: B", "  name: B"))
    assert (len(errors(files)), fixed(files)) == (1, {"apps/d.yaml": good})


def test_helm_release_beside_its_namespace_and_repository():
    spec = "spec:\n  interval: 1h\n  chart:\n    spec:\n      chart: c\n"
    spec += "      sourceRef: {kind: HelmRepository, name: r, namespace: flux-system}\n"
    source = manifest(
        "HelmRepository", "r", "flux-system", 'spec: {url: "https://example.com"}\n', "source.toolkit.fluxcd.io/v1"
    )
    files = with_manifest(manifest("HelmRelease", "h", None, spec, "helm.toolkit.fluxcd.io/v2"))
    files |= {"apps/r.yaml": source, "apps/n.yaml": manifest("Namespace", "shop", None)}
    assert "name: h\n  namespace: shop\n" in fixed(files)["apps/d.yaml"]


def test_service_goes_with_the_pods_that_it_selects():
    files = with_manifest(manifest("Service", "s", None, "spec:\n  selector: {app: web}\n  ports: [{port: 80}]\n"))
    files |= {"apps/w.yaml": deployment(namespace="shop"), "apps/c.yaml": manifest("ConfigMap", "c", "monitoring")}
    assert "namespace: shop" in fixed(files)["apps/d.yaml"]


def test_role_binding_goes_with_its_subject():
    body = "roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}\n"
    body += "subjects:\n- {kind: ServiceAccount, name: s, namespace: shop}\n"
    assert (
        "name: b\n  namespace: shop\n"
        in fixed(with_manifest(manifest("RoleBinding", "b", None, body, RBAC)))["apps/d.yaml"]
    )


def test_rename_follows_into_a_patch_target():
    patch = "patches:\n- target: {kind: ConfigMap, name: a_b}\n  patch: |\n    - {op: add, path: /data/x, value: z}\n"
    files = with_manifest(SETTINGS.replace("name: c", "name: a_b")) | {LISTING: HEADER + RESOURCES + patch}
    assert rendered(files | fixed(files))["ConfigMap/a-b"]["data"] == {"a": "b", "x": "z"}


def test_variable_rename_follows_into_its_uses():
    files = with_manifest(SETTINGS + "  s: ${cluster-name}\n", variables("cluster-name: prod"))
    assert rendered(files | fixed(files))["ConfigMap/c"]["data"]["s"] == "prod"


def test_dash_for_underscore_is_respelt_not_escaped():
    files = with_manifest(SETTINGS + "  s: ${cluster-name}\n", variables("cluster_name: prod"))
    assert fixed(files) == {"apps/d.yaml": SETTINGS + "  s: ${cluster_name}\n"}


def test_shell_variable_that_the_script_sets_is_escaped():
    script = "  s: |\n    domain=$(hostname)\n    echo ${domain}\n"
    assert "$${domain}" in fixed(with_manifest(SETTINGS + script, variables("DOMAIN: a"), "2.9.0"))["apps/d.yaml"]


def test_quotes_in_an_env_file():
    generator = (
        "configMapGenerator:\n- {name: g, namespace: default, envs: [a.env], options: {disableNameSuffixHash: true}}\n"
    )
    files = with_listing(generator, {"apps/a.env": "PORT=${X}\n"}, variables('X: "80"'))
    assert rendered(files | fixed(files))["ConfigMap/g"]["data"]["PORT"] in ("80", 80)
