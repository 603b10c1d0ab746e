import pytest

from tests.repos import check, cluster, flux_kustomization, found, manifest, places

SYNC = "clusters/prod/flux-system/gotk-sync.yaml"
BASE = cluster() | cluster("staging") | {"apps/job.yaml": manifest("ServiceAccount", "job")}
SOURCE, ROOT = BASE[SYNC].split("---\n")
INSTANCE = """\
apiVersion: fluxcd.controlplane.io/v1
kind: FluxInstance
metadata: {name: flux, namespace: flux-system}
spec:
  distribution: {version: 2.x, registry: ghcr.io/fluxcd}
  sync:
    kind: GitRepository
    url: https://example.com/team/fleet
    ref: refs/heads/main
    path: clusters/prod
"""


def edited(old, new, base=BASE):
    assert old in base[SYNC]
    return base | {SYNC: base[SYNC].replace(old, new)}


@pytest.mark.parametrize(
    ("old", "new", "wanted"),
    [
        ("branch: main", "branch: mian", f"warning lost-cluster {SYNC}:4"),
        ("branch: main", "tag: v1.0.0", f"warning lost-cluster {SYNC}:4"),
        (", ref: {branch: main}", "", f"warning lost-cluster {SYNC}:4"),
        ("team/fleet", "team/other", f"warning lost-cluster {SYNC}:4"),
        ("interval: 1m", "interval: 1m, suspend: true", f"warning lost-cluster {SYNC}:4"),
        ("prune: true", "suspend: true\n  prune: true", f"warning lost-cluster {SYNC}:12"),
        ("clusters/prod", "clusters/staging", f"warning lost-cluster {SYNC}:11"),
        ("clusters/prod", "clusters/prd", f"error lost-cluster {SYNC}:11"),
        (f"{SOURCE}---\n", "", f"error lost-cluster {SYNC}:8"),
        (SOURCE, SOURCE.replace("name: flux-system", "name: fleet"), f"error lost-cluster {SYNC}:13"),
        ("name: flux-system}", "name: flux-sytem}", f"error missing-reference {SYNC}:13"),
        ("{kind: GitRepository", "{kind: OCIRepository", f"error missing-reference {SYNC}:13"),
    ],
)
def test_a_change_cuts_the_root_off(old, new, wanted):
    assert found(edited(old, new), BASE) == [wanted]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("interval: 1m", "interval: 5m"),
        ("ssh://git@example.com/team/fleet", "https://example.com/team/fleet.git"),
        ("branch: main", "name: refs/heads/main"),
    ],
)
def test_an_edit_that_leaves_it_reading_the_same_branch(old, new):
    assert found(edited(old, new), BASE) == []


@pytest.mark.parametrize(("old", "new"), [("tag: v1.0.0", "tag: v1.1.0"), ("branch: trial", "branch: main")])
def test_the_next_release_and_the_way_back_to_main_are_ordinary(old, new):
    assert found(edited("branch: main", new), edited("branch: main", old)) == []


def test_a_root_that_now_reads_a_source_from_outside_git_is_only_a_warning():
    head = BASE | {SYNC: ROOT.replace("name: flux-system}", "name: by-hand}")}
    (finding,) = (each for each in check(head, BASE).findings if each.rule == "lost-cluster")
    assert (finding.severity, "which it does not define" in str(finding.message)) == ("warning", True)


def test_the_source_loses_its_credentials():
    base = edited("interval: 1m", "interval: 1m, secretRef: {name: deploy-key}")
    assert found(BASE, base) == [f"warning lost-cluster {SYNC}:4"]


def test_a_source_that_is_not_pruned_stays():
    base = edited("prune: true", "prune: false")
    assert found(edited(f"{SOURCE}---\n", "", base), base) == []


def test_the_sync_file_goes_and_the_cluster_stays():
    assert found(BASE | {SYNC: None}, BASE) == ["warning lost-cluster clusters/prod/apps.yaml:1"]


def test_the_operator_takes_over_from_bootstrap():
    assert found(BASE | {SYNC: None, "clusters/prod/flux.yaml": INSTANCE}, BASE) == []


def test_an_instance_follows_another_branch():
    base = BASE | {SYNC: None, "clusters/prod/flux.yaml": INSTANCE}
    head = base | {"clusters/prod/flux.yaml": INSTANCE.replace("heads/main", "heads/next")}
    assert found(head, base) == ["warning lost-cluster clusters/prod/flux.yaml:9"]


def test_a_running_root_still_builds_the_directory_that_moved():
    head = BASE | dict.fromkeys(cluster()) | cluster("production")
    assert found(head, BASE) == ["warning lost-cluster clusters/production/flux-system/gotk-sync.yaml:11"]


def test_a_cluster_that_moves_keeps_its_old_faults_old():
    faulty = {"apps/job.yaml": manifest("ServiceAccount", "job", None)}
    assert found(cluster("live") | faulty, cluster() | faulty) == [
        "warning lost-cluster clusters/live/flux-system/gotk-sync.yaml:11"
    ]


def test_a_root_that_is_kept_elsewhere_does_not_follow_a_move_either():
    base = {"clusters/prod/apps.yaml": flux_kustomization(), "apps/job.yaml": BASE["apps/job.yaml"]}
    head = {f"fleet/{path}": text for path, text in base.items()}
    assert found(head, base) == ["warning lost-cluster fleet/clusters/prod/apps.yaml:1"]


def test_an_instance_that_a_child_applies_follows_the_move():
    def fleet(name):
        return {f"clusters/{name}/apps.yaml": flux_kustomization(), "apps/flux.yaml": INSTANCE.replace("prod", name)}

    assert found(fleet("production"), fleet("prod")) == []


def test_a_misspelt_source_is_found_with_no_base_and_fixed():
    (error,) = check(edited("name: flux-system}", "name: flux-sytem}")).findings
    assert error.fix.hunks[0].new == ("  sourceRef: {kind: GitRepository, name: flux-system}",)


OWN = "clusters/prod/sync.yaml"
SELF_APPLIED = {
    OWN: BASE[SYNC].replace("name: flux-system", "name: fleet"),
    "clusters/prod/apps.yaml": flux_kustomization(source="{kind: GitRepository, name: fleet}"),
    "apps/job.yaml": BASE["apps/job.yaml"],
}


@pytest.mark.parametrize(
    ("old", "new", "wanted"),
    [
        ("name: fleet}", "name: flet}", f"error missing-reference {OWN}:13"),
        ("clusters/prod", "clusters/prd", f"error missing-path {OWN}:11"),
    ],
)
def test_a_slip_in_a_root_that_bootstrap_did_not_write(old, new, wanted):
    head = SELF_APPLIED | {OWN: SELF_APPLIED[OWN].replace(old, new)}
    report = check(head, SELF_APPLIED)
    assert (places(report.findings), report.findings[0].fix is not None) == ([wanted], True)


def test_a_misspelt_source_that_has_a_file_of_its_own():
    base = BASE | {SYNC: ROOT, "clusters/prod/source.yaml": SOURCE}
    assert found(edited("name: flux-system}", "name: flux-sytem}", base), base) == [f"error missing-reference {SYNC}:8"]


@pytest.mark.parametrize(("new", "line"), [("", 4), (ROOT.replace("{name: flux-system", "{name: root"), 8)])
def test_the_root_prunes_itself(new, line):
    assert found(edited(ROOT, new), BASE) == [f"warning lost-cluster {SYNC}:{line}"]


def test_a_patch_gives_the_root_another_directory():
    listing = "clusters/prod/flux-system/kustomization.yaml"
    base = BASE | {listing: "resources: [gotk-sync.yaml]\n", "other/job.yaml": manifest("ServiceAccount", "other")}
    patch = "patches:\n- target: {kind: Kustomization}\n  patch: |\n    - {op: add, path: /spec/path, value: other}\n"
    assert found(base | {listing: base[listing] + patch}, base) == [f"warning lost-cluster {listing}:5"]


PUSHED = INSTANCE.replace("GitRepository", "OCIRepository").replace("https", "oci")


@pytest.mark.parametrize(
    ("old", "new", "wanted"),
    [
        (INSTANCE, None, ["apps.yaml:1"]),
        (INSTANCE, INSTANCE.partition("  sync")[0] + "  cluster: {}\n", ["flux.yaml:4"]),
        (INSTANCE + "    pullSecret: key\n", INSTANCE, ["flux.yaml:6"]),
        (PUSHED.replace("refs/heads/main", "latest"), PUSHED.replace("refs/heads/main", "lastest"), ["flux.yaml:9"]),
        (PUSHED.replace("refs/heads/main", "v1.0.0"), PUSHED.replace("refs/heads/main", "v1.1.0"), []),
    ],
)
def test_a_change_to_an_instance_cuts_the_root_off(old, new, wanted):
    kind = "OCIRepository" if "oci:" in old else "GitRepository"
    apps = flux_kustomization(source=f"{{kind: {kind}, name: flux-system}}")
    base = {"clusters/prod/flux.yaml": old, "clusters/prod/apps.yaml": apps, "apps/job.yaml": BASE["apps/job.yaml"]}
    assert found(base | {"clusters/prod/flux.yaml": new}, base) == [
        f"warning lost-cluster clusters/prod/{each}" for each in wanted
    ]


def test_a_source_that_a_broken_build_hides_is_not_said_to_be_pruned():
    sync, listing = "clusters/prod/flux-system/gotk-sync.yaml", "apps/kustomization.yaml"
    source, root = cluster()[sync].split("---\n")
    base = cluster() | {sync: root, "apps/source.yaml": source, listing: "resources: [source.yaml]\n"}
    assert [each.rule for each in check(base | {listing: "resources: [sorce.yaml]\n"}, base).errors] == ["missing-file"]
