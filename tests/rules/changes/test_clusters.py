"""Clusters that come, go or are renamed, and what Markdown says where no edited line accounts for a loss."""

from bot.report.markdown.summary import summary
from tests.repos import check, cluster, deployment, flux_kustomization, found, manifest
from tests.rules.changes.pieces import ACCOUNT, claim, said, words

APPS = {"apps/claim.yaml": claim(), "apps/web.yaml": deployment(), "apps/account.yaml": ACCOUNT}
BASE = cluster() | APPS
RENAMED = dict.fromkeys(cluster()) | cluster("live")
DOUBT = "that is if `clusters/live` is the cluster that was `clusters/prod`"


def test_a_renamed_cluster_is_no_danger_by_itself():
    assert said(BASE, RENAMED) == []


def test_a_renamed_cluster_does_not_hide_a_renamed_claim():
    edits = RENAMED | {"apps/claim.yaml": claim("uploads")}
    assert said(BASE, edits) == ["warning deleted-data apps/claim.yaml:4"]
    assert DOUBT in words(BASE, edits)


def test_an_immutable_field_only_warns_in_a_cluster_that_may_be_a_new_one():
    edits = RENAMED | {"apps/web.yaml": deployment().replace("{app: web}", "{app: site}")}
    assert said(BASE, edits) == ["warning immutable-field apps/web.yaml:8"]
    assert DOUBT in words(BASE, edits)


def test_a_removed_cluster_prunes_nothing():
    assert said(BASE | cluster("test"), dict.fromkeys(cluster())) == []


def test_the_summary_names_the_deleted_file_since_the_line_is_in_another():
    assert "This change deletes `apps/claim.yaml`" in summary(check(BASE | {"apps/claim.yaml": None}, BASE))


def test_only_an_object_that_the_stated_kubernetes_refuses_casts_doubt_on_its_neighbours():
    base = BASE | {"apps/odd.yaml": deployment("odd", container="restartPolicy: Sometimes")}
    edits = {"apps/web.yaml": deployment().replace("{app: web}", "{app: site}")}
    assert said(base, edits) == ["warning immutable-field apps/web.yaml:8"]
    stated = {".preflux.yaml": "versions: {kubernetes: '1.34'}\n"}
    assert said(base | stated, edits) == ["error immutable-field apps/web.yaml:8"]


def test_a_readme_that_stays_behind_does_not_make_a_renamed_cluster_a_new_one():
    base = BASE | {"clusters/prod/README.md": "prod\n", "apps/job.yaml": manifest("ServiceAccount", "job", None)}
    assert [each.split()[:2] for each in found(base | RENAMED, base)] == [["warning", "lost-cluster"]]


def moved_with_another_selector(namespace="default", spec=""):
    web = deployment(namespace=namespace)
    base = BASE | cluster(spec=spec) | {"apps/web.yaml": web}
    other = {"clusters/prod/site.yaml": flux_kustomization("site", "./site", spec), "apps/web.yaml": None}
    return base, other | {"site/web.yaml": web.replace("{app: web}", "{app: site}")}


def without_pruning(base):
    return base | {"clusters/prod/apps.yaml": base["clusters/prod/apps.yaml"].replace("prune: true", "prune: false")}


def test_an_immutable_field_only_warns_if_the_old_owner_deletes_the_object():
    base, edits = moved_with_another_selector()
    assert "warning immutable-field site/web.yaml:8" in said(base, edits)
    assert said(without_pruning(base), edits) == ["error immutable-field site/web.yaml:8"]


def test_an_unknown_namespace_may_be_another_one_in_another_kustomization():
    base, edits = moved_with_another_selector("${TEAM}", "postBuild: {substituteFrom: [{kind: Secret, name: team}]}")
    assert said(without_pruning(base), edits) == ["warning immutable-field site/web.yaml:8"]


def test_a_cluster_whose_directory_keeps_only_a_readme_prunes_everything():
    base, readme = BASE | cluster("test"), {"clusters/prod/README.md": "prod\n"}
    gone = dict.fromkeys(cluster())
    assert found(base | readme | gone, base | readme) == ["warning lost-cluster clusters/prod/README.md:1"]
    assert found(base | gone, base | readme) == []
