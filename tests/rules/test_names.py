import pytest

from tests.repos import check, cluster, deployment, fixed, found, manifest

RBAC = "rbac.authorization.k8s.io/v1"


def name_rules(files):
    return [f"{each.severity} {each.rule}" for each in check(files).findings if each.rule.endswith("-name")]


@pytest.mark.parametrize(
    ("api_version", "kind", "good", "bad"),
    [
        ("v1", "ConfigMap", "a.b-c", "a_b"),
        ("v1", "Secret", "a" * 253, "a" * 254),
        ("v1", "Service", "a-b", "a.b"),
        ("v1", "Namespace", "a" * 63, "a" * 64),
        ("batch/v1", "CronJob", "a" * 52, "a" * 53),
        ("example.com/v1", "Plan", "nightly", "Nightly"),
        (RBAC, "Role", "system:Log Reader", "logs/reader"),
    ],
)
def test_each_kind_has_its_own_rule(api_version, kind, good, bad):
    verdicts = [
        name_rules(cluster() | {"apps/a.yaml": manifest(kind, name, api_version=api_version)}) for name in (good, bad)
    ]
    assert verdicts == [[], ["error invalid-name"]]


def test_references_follow_a_rename_and_other_text_does_not():
    web = deployment(container="envFrom: [{configMapRef: {name: '%s'}}]\nenv: [{name: app_env, value: app_env}]")
    other = deployment("other", "elsewhere", "envFrom: [{configMapRef: {name: app_env, optional: true}}]")
    files = cluster() | {
        "apps/env.yaml": manifest("ConfigMap", "app_env"),
        "apps/web.yaml": web % "app_env",
        "apps/other.yaml": other,
    }
    assert [hunk.path for hunk in check(files).findings[0].fix.hunks] == ["apps/env.yaml", "apps/web.yaml"]
    assert fixed(files)["apps/web.yaml"] == web % "app-env"


def test_a_generated_name_is_renamed_without_its_prefix_and_hash():
    listing = "namespace: default\nnamePrefix: x-\nresources: [web.yaml]\nconfigMapGenerator: [{name: %s}]"
    web = deployment(container="envFrom: [{configMapRef: {name: %s}}]")
    files = cluster() | {"apps/kustomization.yaml": listing % "app_env", "apps/web.yaml": web % "app_env"}
    assert fixed(files) == {"apps/kustomization.yaml": listing % "app-env", "apps/web.yaml": web % "app-env"}


def test_a_bad_namespace_is_one_finding_and_its_members_follow():
    files = cluster() | {
        "apps/space.yaml": manifest("Namespace", "my_shop", None),
        "apps/web.yaml": deployment(namespace="my_shop"),
    }
    assert found(files) == ["error invalid-name apps/space.yaml:4"]
    assert fixed(files)["apps/web.yaml"] == deployment(namespace="my-shop")


def test_no_rename_onto_a_name_that_is_taken():
    files = cluster() | {"apps/a.yaml": manifest("ConfigMap", "a_b"), "apps/b.yaml": manifest("ConfigMap", "a-b")}
    assert [each.fix for each in check(files).errors] == [None]


def test_two_renames_to_one_name_are_not_both_made():
    files = cluster() | {"apps/a.yaml": manifest("ConfigMap", "a_b"), "apps/b.yaml": manifest("ConfigMap", "A-b")}
    assert list(fixed(files)) == ["apps/a.yaml"]


@pytest.mark.parametrize(
    ("flux", "name", "expected"),
    [
        ("2.8.8", "log_reader", ["error unreadable-name"]),
        ("2.8.8", "a___b", ["error unreadable-name"]),
        ("2.8.8", "a_:b", ["error unreadable-name"]),
        ("2.8.8", "a__b:c", []),
        ("2.9.0", "log_reader", []),
        (None, "log_reader", ["warning unreadable-name"]),
    ],
)
def test_an_rbac_underscore_depends_on_the_flux_version(flux, name, expected):
    assert (
        name_rules(cluster(flux=flux) | {"apps/a.yaml": manifest("ClusterRole", name, None, api_version=RBAC)})
        == expected
    )


def test_a_binding_follows_its_role():
    binding = (
        "roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: %s}\n"
        "subjects: [{kind: Group, name: log_reader}]"
    )
    files = cluster(flux="2.7.0") | {
        "apps/role.yaml": manifest("ClusterRole", "log_reader", None, api_version=RBAC),
        "apps/binding.yaml": manifest("RoleBinding", "logs", body=binding % "log_reader", api_version=RBAC),
    }
    assert fixed(files)["apps/binding.yaml"].endswith(binding % "log-reader")


OWN_SOURCE = "spec: {interval: 1h, url: 'oci://example.com/fluxcd/flux-manifests', ref: {tag: v2.8.1}}"


@pytest.mark.parametrize(
    "install",
    [
        {"flux.yaml": manifest("OCIRepository", "flux", body=OWN_SOURCE, api_version="source.toolkit.fluxcd.io/v1")},
        {"flux/kustomization.yaml": "resources: ['github.com/fluxcd/flux2/manifests/install?ref=v2.8.1']"},
        {"flux/kustomization.yaml": "resources: [https://github.com/fluxcd/flux2/releases/download/v2.8.1/a.yaml]"},
    ],
)
def test_the_version_is_read_from_what_installs_flux(install):
    files = cluster() | {f"clusters/prod/{path}": text for path, text in install.items()}
    files["apps/a.yaml"] = manifest("ClusterRole", "log_reader", None, api_version=RBAC)
    assert name_rules(files) == ["error unreadable-name"]


@pytest.mark.parametrize(
    ("versions", "warnings"), [("{}", 1), ("{kubernetes: '1.35'}", 1), ("{kubernetes: '1.36'}", 0)]
)
def test_a_service_may_start_with_a_digit_on_a_kubernetes_that_allows_it(versions, warnings):
    service = manifest("Service", "1st", body="spec: {ports: [{port: 80}]}\n")
    files = cluster() | {".preflux.yaml": f"versions: {versions}\n", "apps/a.yaml": service}
    assert found(files) == ["warning invalid-name apps/a.yaml:4"] * warnings
