import pytest

from tests.repos import check, cluster, flux_kustomization, found, manifest
from tests.rules.references.manifests import apps, listed, release, source

BASE = apps(account=manifest("ServiceAccount", "reporter"), kustomization=listed("account.yaml"))
SETTINGS = manifest("ConfigMap", "settings")


def test_a_new_file_that_is_not_listed_gets_a_proved_fix():
    [finding] = check(BASE | {"apps/settings.yaml": SETTINGS}, BASE).findings
    assert (finding.rule, finding.severity, finding.path) == ("undeployed-manifest", "warning", "apps/settings.yaml")
    assert finding.fix


def test_a_new_directory_is_one_finding():
    shop = {"a": SETTINGS, "b": manifest("ConfigMap", "other"), "kustomization": listed("a.yaml", "b.yaml")}
    head = BASE | {f"apps/shop/{name}.yaml": text for name, text in shop.items()}
    assert found(head, BASE) == ["warning undeployed-manifest apps/shop/a.yaml:2"]


@pytest.mark.parametrize(
    "added",
    [
        {"apps/values.yaml": "replicas: 2\n"},
        {"apps/examples/settings.yaml": SETTINGS},
        {"scratch/settings.yaml": SETTINGS},
        {"apps/settings.yaml": SETTINGS, ".sourceignore": "settings.yaml\n"},
    ],
)
def test_what_is_not_meant_for_flux_is_left_alone(added):
    assert found(BASE | added, BASE) == []


@pytest.mark.parametrize(
    ("spec", "is_reported"),
    [
        ("{source: {path: ./apps/shop/}}", False),
        ("{sources: [{chart: shop}, {path: apps/shop}]}", False),
        ("{source: {path: apps/blog}}", True),
        ("{source: {path: apps}}", True),
        ("{source: {path: .}}", True),
        ("{source: {chart: shop}}", True),
    ],
)
def test_a_directory_that_only_argo_cd_applies_is_left_alone(spec, is_reported):
    application = manifest("Application", "shop", body=f"spec: {spec}\n", api_version="argoproj.io/v1alpha1")
    base = BASE | {"argo/shop.yaml": application}
    expected = ["warning undeployed-manifest apps/shop/a.yaml:2"] if is_reported else []
    assert found(base | {"apps/shop/a.yaml": SETTINGS}, base) == expected


def test_a_moved_file_is_not_new():
    assert found(BASE | {"apps/new.yaml": SETTINGS}, BASE | {"apps/old.yaml": SETTINGS}) == []


def test_a_file_that_a_reference_needs_is_reported_once():
    head = BASE | apps(charts=source(), release=release(), kustomization=listed("account.yaml", "release.yaml"))
    assert found(head, BASE) == ["error missing-reference apps/release.yaml:11"]


def test_the_first_flux_kustomization_that_nothing_lists_is_not_taken_to_be_applied_by_hand():
    def with_team(name):
        return {
            f"clusters/shared/{name}.yaml": flux_kustomization(name, f"./{name}"),
            f"{name}/a.yaml": manifest("Secret", name),
        }

    base = cluster() | {"clusters/prod/apps.yaml": None}
    base["clusters/prod/kustomization.yaml"] = listed("flux-system/gotk-sync.yaml", "../shared/extras/settings.yaml")
    base["clusters/shared/extras/settings.yaml"] = manifest("ConfigMap", "extras")
    assert found(base | with_team("mail"), base) == ["warning undeployed-manifest clusters/shared/mail.yaml:2"]
    base |= with_team("mail")
    assert found(base | with_team("shop"), base) == []
