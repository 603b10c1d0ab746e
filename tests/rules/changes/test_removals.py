import pytest

from tests.repos import check, cluster, flux_kustomization, manifest, places
from tests.rules.changes.pieces import ACCOUNT, KEPT, claim, said, words
from tests.rules.references.manifests import listed

SCANNED = cluster() | {"apps/account.yaml": ACCOUNT, "apps/data.yaml": claim()}
LISTED = SCANNED | {"apps/kustomization.yaml": listed("account.yaml", "data.yaml")}
APPS = "clusters/prod/apps.yaml"
AT_PATH = f"warning deleted-data {APPS}:8"
DELETION = """\
patches:
  - patch: '{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, namespace: default}, $patch: delete}'
"""


def without_prune(text):
    return text.replace("prune: true", "prune: false")


def test_renamed_claim_names_the_data_and_how_to_keep_it():
    edits = {"apps/data.yaml": claim("files")}
    assert said(SCANNED, edits) == ["warning deleted-data apps/data.yaml:4"]
    for part in ("PersistentVolumeClaim `data`", "10Gi", "first merge", "prune: disabled"):
        assert part in words(SCANNED, edits)


@pytest.mark.parametrize(
    ("base", "edits", "place"),
    [
        (LISTED, {"apps/kustomization.yaml": listed("account.yaml")}, "apps/kustomization.yaml:2"),
        (LISTED, {"apps/kustomization.yaml": listed("account.yaml") + "# - data.yaml\n"}, "apps/kustomization.yaml:3"),
        (
            LISTED,
            {"apps/kustomization.yaml": listed("account.yaml"), "apps/data.yaml": None},
            "apps/kustomization.yaml:2",
        ),
        (
            LISTED,
            {"apps/kustomization.yaml": listed("account.yaml", "data.yaml") + "namePrefix: a-\n"},
            "apps/kustomization.yaml:4",
        ),
        (SCANNED, cluster(spec="targetNamespace: shop"), f"{APPS}:11"),
        (SCANNED, cluster(path="./other") | {"other/account.yaml": ACCOUNT}, f"{APPS}:8"),
        (SCANNED, {"apps/data.yaml": None}, f"{APPS}:8"),
        (cluster() | {"apps/all.yaml": f"{ACCOUNT}---\n{claim()}"}, {"apps/all.yaml": ACCOUNT}, "apps/all.yaml:5"),
        (LISTED, {"apps/kustomization.yaml": "resources: []\n"}, "apps/kustomization.yaml:1"),
        (
            LISTED,
            {"apps/kustomization.yaml": LISTED["apps/kustomization.yaml"] + DELETION},
            "apps/kustomization.yaml:5",
        ),
        (SCANNED, cluster(spec=DELETION), f"{APPS}:11"),
    ],
)
def test_one_warning_stands_at_the_line_that_causes_it(base, edits, place):
    assert said(base, edits) == [f"warning deleted-data {place}"]


@pytest.mark.parametrize(
    ("api_version", "kind", "body", "holds_data"),
    [
        ("v1", "Namespace", "", True),
        ("v1", "PersistentVolume", "spec: {persistentVolumeReclaimPolicy: Delete}", True),
        ("v1", "PersistentVolume", "spec: {persistentVolumeReclaimPolicy: Retain}", False),
        ("apps/v1", "StatefulSet", "spec: {volumeClaimTemplates: [{metadata: {name: data}}]}", True),
        ("postgresql.cnpg.io/v1", "Cluster", "", True),
        ("acid.zalan.do/v1", "postgresql", "", True),
        ("s3.aws.upbound.io/v1beta1", "Bucket", "", True),
        ("example.com/v1", "Wiki", "spec: {storage: {size: 1Gi}}", True),
        ("apiextensions.crossplane.io/v1", "CompositeResourceDefinition", "spec: {names: {kind: XQueue}}", True),
        ("helm.toolkit.fluxcd.io/v2", "HelmRelease", "", True),
        ("helm.toolkit.fluxcd.io/v2", "HelmRelease", "spec: {suspend: true}", False),
        ("s3.aws.upbound.io/v1beta1", "Bucket", "spec: {deletionPolicy: Orphan}", False),
        ("source.toolkit.fluxcd.io/v1", "Bucket", "", False),
        ("postgresql.cnpg.io/v1", "ScheduledBackup", "", False),
        ("monitoring.coreos.com/v1", "ServiceMonitor", "", False),
        ("gateway.networking.k8s.io/v1", "HTTPRoute", "", False),
        ("v1", "ConfigMap", "", False),
    ],
)
def test_only_what_may_hold_data_is_reported(api_version, kind, body, holds_data):
    base = SCANNED | {
        "apps/it.yaml": manifest(kind, "it", None if kind == "Namespace" else "default", body, api_version)
    }
    assert said(base, {"apps/it.yaml": None}) == [AT_PATH] * holds_data


def test_a_namespace_takes_even_a_protected_claim():
    base = cluster() | {
        "apps/n.yaml": manifest("Namespace", "shop", None),
        "apps/c.yaml": claim("data", "shop", metadata=KEPT),
    }
    assert "such as PersistentVolumeClaim `data`" in words(base, {"apps/n.yaml": None})


def test_a_claim_on_a_retained_volume_loses_nothing():
    volume = manifest("PersistentVolume", "nas", None, "spec: {persistentVolumeReclaimPolicy: Retain}")
    base = SCANNED | {"apps/data.yaml": claim(spec="volumeName: nas"), "apps/nas.yaml": volume}
    assert said(base, {"apps/data.yaml": None}) == []
    assert said(base | {"apps/nas.yaml": volume.replace("Retain", "Delete")}, {"apps/data.yaml": None}) == [AT_PATH]


def test_the_annotation_counts_only_in_the_base():
    assert said(SCANNED | {"apps/data.yaml": claim(metadata=KEPT)}, {"apps/data.yaml": claim("files")}) == []
    assert len(said(SCANNED, {"apps/data.yaml": claim("files", metadata=KEPT)})) == 1


def test_prune_must_be_off_on_both_sides():
    off, gone = {APPS: without_prune(SCANNED[APPS])}, {"apps/data.yaml": None}
    assert said(SCANNED | off, gone) == []
    assert said(SCANNED | off, gone | cluster()) == [AT_PATH]
    assert "may delete before" in words(SCANNED, gone | off)


def test_suspension_only_delays_a_prune():
    assert "once it is resumed" in words(SCANNED | cluster(spec="suspend: true"), {"apps/data.yaml": None})


@pytest.mark.parametrize(
    ("child", "deletes"),
    [
        (flux_kustomization("db", "./db"), True),
        (without_prune(flux_kustomization("db", "./db")), False),
        (without_prune(flux_kustomization("db", "./db", "deletionPolicy: Delete")), True),
        (flux_kustomization("db", "./db", "deletionPolicy: Orphan"), False),
        (flux_kustomization("db", "./db", "suspend: true"), False),
    ],
)
def test_a_removed_kustomization_takes_its_children(child, deletes):
    base = cluster() | {"apps/db.yaml": child, "db/data.yaml": claim(), "db/logs.yaml": claim("logs")}
    assert said(base, {APPS: None}) == ["warning deleted-data clusters/prod/flux-system/gotk-sync.yaml:11"] * deletes
    assert not deletes or "`data` and PersistentVolumeClaim `logs`" in words(base, {APPS: None})


@pytest.mark.parametrize(
    "edits",
    [
        {"apps/data.yaml": claim() + "  bad: [\n"},
        {"apps/data.yaml": None},
        {"apps/data.yaml": claim(namespace=None)},
        {"apps/data.yaml": claim().replace("VolumeClaim", "VolumeClam")},
        {"apps/data.yaml": claim("${NAME}")} | cluster(spec="postBuild: {substituteFrom: [{kind: Secret, name: s}]}"),
        {"apps/kustomization.yaml": listed("account.yaml", "https://example.com/team/data//base?ref=v1")},
        cluster(path="./nowhere"),
        {APPS: flux_kustomization(source="{kind: GitRepository, name: elsewhere}")},
        dict.fromkeys(cluster()) | cluster("production"),
    ],
)
def test_what_is_unseen_or_fails_is_not_deleted(edits):
    assert said(LISTED, edits) == []


def test_another_api_version_is_no_removal():
    base = SCANNED | {"apps/db.yaml": manifest("Database", "db", api_version="example.com/v1alpha1")}
    assert said(base, {"apps/db.yaml": manifest("Database", "db", api_version="example.com/v1")}) == []


def test_a_claim_that_never_existed_is_not_deleted():
    assert said(SCANNED | {"apps/data.yaml": claim("my_data")}, {"apps/data.yaml": claim("my-data")}) == []


def test_no_fix_removes_the_entry_of_a_deleted_file_whose_objects_are_live():
    (finding,) = check(LISTED | {"apps/data.yaml": None}, LISTED).findings
    assert (finding.rule, finding.fix) == ("missing-file", None)


def test_one_line_of_a_shared_base_is_one_warning():
    base = SCANNED | cluster("staging")
    (finding,) = check(base | {"apps/data.yaml": claim("files")}, base).findings
    assert finding.clusters == ("clusters/prod", "clusters/staging")


def test_empty_build_says_whether_it_prunes():
    base, edits = cluster() | {"apps/a.yaml": ACCOUNT, "apps/README.md": ""}, {"apps/a.yaml": None}
    assert places(check(base | edits, base).findings) == [f"warning empty-build {APPS}:8"]
    assert "Flux will delete ServiceAccount `web`" in words(base, edits)
    assert "Flux will leave" in words(base | {APPS: without_prune(base[APPS])}, edits)


OTHER = {"clusters/prod/db.yaml": flux_kustomization("db", "./db"), "db/README.md": ""}
MOVE = {"apps/data.yaml": None, "db/data.yaml": claim()}


def test_a_move_is_a_race():
    assert said(SCANNED | OTHER, MOVE) == [f"warning moved-object {APPS}:8"]
    assert "that would lose PersistentVolumeClaim `data`" in words(SCANNED | OTHER, MOVE)


@pytest.mark.parametrize(
    "safeguard",
    [
        {"apps/data.yaml": claim(metadata=KEPT)},
        {APPS: without_prune(SCANNED[APPS])},
        cluster(spec="dependsOn: [{name: db}]"),
    ],
)
def test_a_safeguard_in_the_base_ends_the_race(safeguard):
    assert said(SCANNED | OTHER | safeguard, MOVE) == []


def test_a_renamed_kustomization_is_one_move():
    assert said(SCANNED, {APPS: flux_kustomization("workloads")}) == [f"warning moved-object {APPS}:4"]


def test_a_parent_takes_objects_over_before_it_prunes():
    assert said(SCANNED, {APPS: None, "clusters/prod/data.yaml": claim()}) == []
