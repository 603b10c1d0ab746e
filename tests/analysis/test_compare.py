"""Only the change is blamed."""

import pytest

from tests.repos import check, cluster, deployment, flux_kustomization, found, manifest, places
from tests.shorthand import (
    HEADER,
    LISTING,
    RESOURCES,
    SETTINGS,
    UNPLACED,
    errors,
)

FAULTY = manifest("ServiceAccount", "job", None)
BROKEN = manifest("ConfigMap", "settings", body="data:\n  a: x\n  a: y\n")
CLEAN = cluster() | {"apps/web.yaml": deployment()}


def test_an_old_fault_is_listed_and_does_not_block_although_it_moved():
    base = CLEAN | {"apps/a.yaml": FAULTY, "apps/b.yaml": BROKEN}
    head = CLEAN | {"apps/moved/a.yaml": "# note\n" + FAULTY, "apps/renamed.yaml": "# note\n" + BROKEN}
    report = check(head, base)
    assert not report.findings
    assert places(report.existing) == [
        "error missing-namespace apps/moved/a.yaml:5",
        "error duplicate-key apps/renamed.yaml:9",
    ]


def test_a_fingerprint_survives_a_move_of_its_line():
    prints = [check(CLEAN | {"apps/a.yaml": lead + FAULTY}).findings[0].fingerprint for lead in ("", "# note\n")]
    assert (
        prints[0] == prints[1] != check(CLEAN | {"apps/a.yaml": FAULTY.replace("job", "other")}).findings[0].fingerprint
    )


def test_a_second_fault_of_the_same_sort_is_new():
    base = CLEAN | {"apps/a.yaml": FAULTY}
    assert found(CLEAN | {"apps/a.yaml": FAULTY.replace("job", "new") + "---\n" + FAULTY}, base) == [
        "error missing-namespace apps/a.yaml:4"
    ]


def test_an_old_fault_that_reaches_a_new_cluster_is_new_and_still_gets_its_fix():
    base = CLEAN | {"apps/a.yaml": FAULTY}
    (finding,) = check(base | cluster("staging"), base).findings
    assert finding.clusters == ("clusters/staging",)
    assert finding.fix


def test_a_fault_in_an_untouched_file_is_new_if_the_change_causes_it():
    base = cluster() | {"apps/kustomization.yaml": "namespace: default\nresources: [a.yaml]", "apps/a.yaml": FAULTY}
    assert found(base | {"apps/kustomization.yaml": "resources: [a.yaml]"}, base) == [
        "error missing-namespace apps/a.yaml:4"
    ]
    assert found(base | {"apps/a.yaml": None}, base) == ["error missing-file apps/kustomization.yaml:2"]


def test_what_a_repair_uncovers_is_old_unless_the_change_edits_it():
    child = flux_kustomization("child", "./child")
    base = cluster() | {"apps/child.yaml": child.replace("  prune", "   prune"), "child/a.yaml": FAULTY}
    head = base | {"apps/child.yaml": child}
    assert found(head, base) == []
    assert found(head | {"child/b.yaml": FAULTY.replace("job", "new")}, base) == [
        "error missing-namespace child/b.yaml:4"
    ]


def test_a_standing_failure_excuses_nothing():
    base = CLEAN | {"clusters/prod/broken.yaml": "a: [", "attic/a.yaml": FAULTY}
    head = base | {"clusters/prod/attic.yaml": flux_kustomization("attic", "./attic")}
    assert found(head, base) == ["error missing-namespace attic/a.yaml:4"]


def test_a_warning_that_becomes_an_error_is_new():
    base = cluster(spec="suspend: true") | {"apps/a.yaml": FAULTY}
    assert found(base | cluster(), base) == ["error missing-namespace apps/a.yaml:4"]


def test_coverage_counts_the_changed_objects_and_those_that_could_be_checked():
    def coverage(change, base=CLEAN):
        counted = check(base | change, base).coverage
        return counted.checked, counted.changed

    plan = {"apps/plan.yaml": manifest("Plan", "nightly", api_version="example.com/v1")}
    remote = "resources: ['github.com/team/operator?ref=v%d']"
    assert coverage({"README.md": "hello"}) == (0, 0)
    assert coverage(plan) == (0, 1)
    assert coverage(plan | {"apps/web.yaml": deployment(container="imagePullPolicy: Always")}) == (1, 2)
    assert coverage({"apps/x/kustomization.yaml": remote % 2}, CLEAN | {"apps/x/kustomization.yaml": remote % 1}) == (
        0,
        1,
    )
    assert coverage({"loose.yaml": deployment()}, {"README.md": ""}) == (0, 1)


def test_a_change_that_strands_a_cluster_is_not_green():
    sync, base = "clusters/prod/flux-system/gotk-sync.yaml", CLEAN | cluster("staging")
    misspelt = {sync: base[sync].replace("./clusters/prod", "./clusters/prd")}
    moved = {path.replace("clusters/prod", "retired/prod"): text for path, text in base.items()}
    assert found(base | misspelt, base) == [f"error lost-cluster {sync}:11"]
    assert found(CLEAN | misspelt, CLEAN) == [f"error missing-path {sync}:11"]
    assert "warning lost-cluster retired/prod/flux-system/gotk-sync.yaml:11" in found(moved, base)
    assert found(base | misspelt, base | misspelt) == []


@pytest.mark.parametrize(
    ("base", "head"),
    [
        (  # drops a stale entry, and the namespace
            {LISTING: HEADER + "namespace: default\n" + RESOURCES + "  - gone.yaml\n", "apps/d.yaml": UNPLACED},
            {LISTING: HEADER + RESOURCES, "apps/d.yaml": UNPLACED},
        ),
        (
            {"apps/d.yaml": SETTINGS + "   x: y: z\n"},
            {"apps/d.yaml": UNPLACED},
        ),  # repairs the syntax, deletes the namespace
        (
            {"apps/d.yaml": SETTINGS + "  x: @a\n  z: b\n"},
            {"apps/d.yaml": SETTINGS + "  x: a\n  z: *b*\n"},
        ),  # one slip for another
    ],
)
def test_new_fault_beside_a_repair(base, head):
    assert errors(cluster() | head, cluster() | base)
