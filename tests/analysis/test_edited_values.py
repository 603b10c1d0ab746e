"""A finding says what the change did at its place, and what will or may follow."""

import pytest

from tests.repos import check, cluster, deployment, flux_kustomization, manifest


def only_finding(before, after, path="apps/a.yaml", more=None):
    files = cluster() | (more or {})
    (finding,) = check(files | {path: after}, files | {path: before}).findings
    return finding


def edits(finding):
    return [str(each) for each in finding.notes if str(each).startswith("this change re")]


def service(ports):
    return manifest("Service", "web", body=f"spec:\n  ports:\n{ports}")


@pytest.mark.parametrize(
    ("before", "after", "note"),
    [
        ("    - port: 80\n", "    - port: 80000\n", "`80` with `80000`"),
        ("    - port: 80 # old\n", "    - port: 80000  # new\n", "`80` with `80000`"),
        ("    - {port: 80, name: web}\n", "    - {port: 80000, name: web}\n", "`80` with `80000`"),
        ("    - port: 80\n", "    - port: 80000\n      name: web\n", "`80` with `80000`"),
        ("    - port: 80\n", '    - port: "80"\n', '`80` with `"80"`'),
        ("    - port: 80\n      name: web\n", "    - port: 80\n      nmae: web\n", "`name` with `nmae`"),
    ],
)
def test_rewritten_value_is_shown_old_and_new(before, after, note):
    assert edits(only_finding(service(before), service(after))) == [f"this change replaces {note}"]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("    - {port: 80, name: web}\n", "    - {port: 80, name: web}\n    - {port: 80000, name: api}\n"),
        ("    - {port: 80, name: web}\n", "    - {port: 80000, name: api}\n"),
    ],
)
def test_added_item_replaces_nothing(before, after):
    assert edits(only_finding(service(before), service(after))) == []


def test_removed_field_is_shown_in_place_of_its_neighbour():
    before = deployment(container="tty: true\nimagePullPolicy: Always")
    after = deployment(container="tty: true").replace("          image: example.com/main:1\n", "")
    assert only_finding(before, after).deletion.lines == ("          image: example.com/main:1",)


def test_key_that_lost_a_field_stays_marked():
    finding = only_finding(flux_kustomization("db"), flux_kustomization("db").replace("  prune: true\n", ""))
    assert (edits(finding), finding.deletion) == (["this change removes `prune: true`"], None)


def test_field_removed_from_another_object_is_not_shown():
    before = (
        manifest("ConfigMap", "a") + "---\n" + manifest("ClusterRole", "b", "x", "", "rbac.authorization.k8s.io/v1")
    )
    after = before.replace("  namespace: default\n", "").replace("  namespace: x\n", "")
    assert only_finding(before, after).deletion.lines == ("  namespace: default",)


@pytest.mark.parametrize(("kind", "new"), [("Secret", "not base64!"), ("ConfigMap", "4")])
def test_old_value_of_a_secret_is_not_shown(kind, new):
    before = manifest("Secret", "login", body="data:\n  pin: MTIzNA==\n")
    finding = only_finding(before, manifest(kind, "login", body=f"data:\n  pin: {new}\n"))
    assert "MTIzNA" not in repr(finding)


def test_warning_says_what_may_happen():
    budget = manifest("PodDisruptionBudget", "web", body="spec: {minAvailable: 1}\n", api_version="policy/v1beta1")
    (finding,) = check(cluster() | {"apps/a.yaml": budget}).findings
    assert str(finding.impact) == "Flux may fail to apply Kustomization `flux-system/apps` on `clusters/prod`"
