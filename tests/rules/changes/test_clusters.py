"""Clusters that come, go or are renamed, and what Markdown says where no edited line accounts for a loss."""

from bot.report.markdown.summary import summary
from tests.repos import check, cluster, deployment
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
