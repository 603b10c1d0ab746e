"""What is no longer rendered is removed only if Flux deletes it."""

import pytest

from bot.report.markdown.summary import summary
from tests.diff.shown import actions, shown
from tests.repos import check, cluster, flux_kustomization, manifest

SETTINGS = manifest("ConfigMap", "a", "team")
KEPT = "  annotations: {kustomize.toolkit.fluxcd.io/prune: disabled}\n"
BASE = cluster() | {"apps/a.yaml": SETTINGS, "apps/b.yaml": manifest("ConfigMap", "b")}
APPS = "clusters/prod/apps.yaml"
DEFINITION = (
    "spec:\n  group: a.example\n  scope: Namespaced\n  names: {kind: A, plural: as}\n  versions:\n"
    "    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}\n"
)


def apps(spec="", prune="false"):
    return {APPS: flux_kustomization(spec=spec).replace("prune: true", f"prune: {prune}")}


def fate(base, edits, name="team/a"):
    (action,) = (each.split()[0] for each in actions(base, edits) if each.endswith(f" {name}"))
    return action


def test_a_removed_cluster_loses_nothing():
    text = shown(BASE | cluster("test"), dict.fromkeys(cluster()))
    assert text.startswith("orphaned ")
    assert text.endswith(
        "\nLeft in the cluster: removing a cluster's directory deletes nothing in it.\n\n"
        "5 objects orphaned on `clusters/prod`."
    )


def test_a_directory_that_is_applied_from_elsewhere_is_not_said_to_stay():
    one = {"apps/one/kustomization.yaml": "resources: [a.yaml]\n", "apps/one/a.yaml": SETTINGS}
    other = {"apps/two/kustomization.yaml": "resources: [b.yaml]\n", "apps/two/b.yaml": manifest("ConfigMap", "b")}
    assert fate(one | other, dict.fromkeys(one)) == "removed"


@pytest.mark.parametrize(
    ("base", "edits", "expected"),
    [
        (apps(), {}, "orphaned"),
        ({}, apps(), "removed"),
        (apps(), apps(prune="true"), "removed"),
        ({"apps/a.yaml": SETTINGS + KEPT}, {}, "orphaned"),
    ],
)
def test_an_object_that_leaves_a_build(base, edits, expected):
    assert fate(BASE | base, edits | {"apps/a.yaml": None}) == expected


@pytest.mark.parametrize(
    ("base", "expected"),
    [
        (apps(), "orphaned"),
        (apps("deletionPolicy: Delete"), "removed"),
        (apps("deletionPolicy: Orphan", "true"), "orphaned"),
        (apps("suspend: true", "true"), "orphaned"),
        ({APPS: flux_kustomization().replace("spec:\n", KEPT + "spec:\n")}, "orphaned"),
    ],
)
def test_the_objects_of_a_kustomization_that_goes(base, expected):
    assert fate(BASE | base, {APPS: None}) == expected


def test_what_a_nested_kustomization_applied_stays_with_it():
    base = BASE | {"apps/child.yaml": flux_kustomization("child", "./child"), "apps/a.yaml": None}
    base["child/a.yaml"] = SETTINGS
    assert (fate(base, {APPS: None}), fate(base | apps(), {APPS: None})) == ("removed", "orphaned")


def test_nothing_outlives_its_namespace_or_its_definition():
    holders = {
        "clusters/prod/team.yaml": manifest("Namespace", "team", None),
        "clusters/prod/crd.yaml": manifest(
            "CustomResourceDefinition", "as.a.example", None, DEFINITION, "apiextensions.k8s.io/v1"
        ),
    }
    base = BASE | apps() | holders | {"apps/c.yaml": manifest("A", "c", api_version="a.example/v1")}
    fates = [fate(base, dict.fromkeys([APPS, *holders]), name) for name in ("team/a", "default/c", "default/b")]
    assert fates == ["removed", "removed", "orphaned"]


def test_a_summary_tells_the_two_apart():
    assert (
        "**Removed** Kustomization `flux-system/apps`\n\n**Orphaned** ConfigMap `team/a` and ConfigMap `default/b`\n\n"
        "Left in the cluster: Kustomization `apps` does not prune when it is removed."
    ) in summary(check(BASE | {APPS: None}, BASE | apps()))
