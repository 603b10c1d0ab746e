"""The diff, the coverage, the baseline and the rules read one pairing of base and head, and so agree."""

from bot.core.analysis.analyser import Analyser
from bot.core.analysis.context import Context
from bot.core.model.change import cluster_changes
from tests.charts.releases import local, release
from tests.diff.shown import actions, shown
from tests.repos import check, cluster, deployment, flux_kustomization, found, manifest, places, tree
from tests.rules.changes.pieces import ACCOUNT, claim, said, words

FAULTY = manifest("ServiceAccount", "job", None)
BASE = cluster() | {"apps/account.yaml": ACCOUNT}


def renamed_clusters(head, base):
    fleets = [Analyser(Context()).walk(tree(files)) for files in (head, base)]
    return {name: each.before.cluster.name for name, each in cluster_changes(*fleets).items()}


def remote(namespace):
    spec, source = (
        "kubeConfig: {secretRef: {name: kubeconfig}}",
        "{kind: GitRepository, name: flux-system, namespace: flux-system}",
    )
    text = flux_kustomization("apps", f"./{namespace}", spec, source)
    return {
        f"clusters/prod/{namespace}.yaml": text.replace("  namespace: flux-system\n", f"  namespace: {namespace}\n"),
        f"{namespace}/account.yaml": ACCOUNT,
    }


def test_each_renamed_cluster_is_paired_with_the_one_that_it_is_most_like():
    shared = {f"apps/{name}.yaml": manifest("ConfigMap", name) for name in "abcdef"}

    def fleet(*names):
        own = [{f"clusters/{name}/own.yaml": manifest("ConfigMap", f"own-{at}")} for at, name in enumerate(names)]
        return shared | cluster(names[0]) | cluster(names[1]) | own[0] | own[1]

    assert renamed_clusters(fleet("west", "east"), fleet("a", "b")) == {
        "clusters/west": "clusters/a",
        "clusters/east": "clusters/b",
    }


def test_a_kubeconfig_of_one_name_in_two_namespaces_is_two_clusters():
    base, edits = (
        BASE | remote("eu") | remote("us") | {"eu/data.yaml": claim()},
        {"eu/data.yaml": None, "us/data.yaml": claim()},
    )
    assert [each.split()[1] for each in said(base, edits)] == ["deleted-data"]
    assert actions(base, edits) == [
        "added PersistentVolumeClaim default/data",
        "removed PersistentVolumeClaim default/data",
    ]


def test_a_namespace_on_a_cluster_scoped_object_does_not_make_it_another():
    def role(namespace):
        return {
            "apps/role.yaml": manifest("ClusterRole", "reader", namespace, api_version="rbac.authorization.k8s.io/v1")
        }

    assert actions(BASE | role("default"), role(None)) == ["changed ClusterRole reader"]


def test_an_object_that_may_have_moved_into_a_broken_build_is_not_said_to_be_deleted():
    base = BASE | {
        "apps/data.yaml": claim(),
        "clusters/prod/db.yaml": flux_kustomization("db", "./db"),
        "db/a.yaml": deployment(),
    }
    edits = {"apps/data.yaml": None, "db/data.yaml": claim() + "  oops: [\n"}
    assert said(base, edits) == []
    assert actions(base, edits) == []
    assert "objects may have moved to Kustomization `flux-system/db`" in shown(base, edits)


def test_a_variable_that_only_one_side_knows_does_not_hide_a_removal():
    def substituted(more):
        return cluster(
            spec=f"postBuild: {{substituteFrom: [{{kind: Secret, name: outside}}], substitute: {{a: b{more}}}}}"
        )

    base, edits = (
        BASE | substituted(", SIZE: 1Gi") | {"apps/data.yaml": claim(size='"${SIZE}"')},
        substituted("") | {"apps/data.yaml": None},
    )
    assert "this deletes PersistentVolumeClaim `data`" in words(base, edits)
    assert "removed PersistentVolumeClaim default/data" in actions(base, edits)


def test_an_object_that_moves_counts_once():
    base = BASE | {"apps/web.yaml": deployment()}
    coverage = check(base | {"apps/web.yaml": None, "clusters/prod/web.yaml": deployment()}, base).coverage
    assert (coverage.changed, coverage.checked) == (1, 1)


def test_only_what_differs_counts_in_a_renamed_cluster():
    files = {"apps/account.yaml": ACCOUNT, "apps/web.yaml": deployment()}
    assert check(cluster("production") | files, cluster() | files).coverage.changed == 1  # the root's path


def test_a_fault_that_is_rewritten_in_a_renamed_cluster_is_new():
    def pulled(name, policy):
        return cluster(name) | {"apps/web.yaml": deployment(container=f"imagePullPolicy: {policy}")}

    assert not check(pulled("production", "Sometimes"), pulled("prod", "Sometimes")).errors
    assert [each.path for each in check(pulled("production", "Seldom"), pulled("prod", "Sometimes")).errors] == [
        "apps/web.yaml"
    ]


def test_a_repair_in_a_renamed_cluster_is_not_blamed_for_what_it_uncovers():
    files = {"apps/a.yaml": FAULTY, "apps/b.yaml": ACCOUNT}
    report = check(cluster("production") | files, cluster(path="./aps") | files)
    assert not report.errors
    assert places(report.existing) == ["error missing-namespace apps/a.yaml:4"]


def test_a_fault_stays_old_when_its_file_is_split():
    broken = manifest("ConfigMap", "settings", body="data:\n  a: x\n  a: y\n")
    other = manifest("ConfigMap", "other", body="data:\n  colour: blue\n  shape: round\n")
    base = BASE | {"apps/all.yaml": f"{other}---\n{broken}"}
    assert found(BASE | {"apps/other.yaml": other, "apps/settings.yaml": broken}, base) == []


def test_one_of_many_claims_that_get_a_prefix_is_told_its_own_new_name():
    claims = {"apps/claims.yaml": "---\n".join(claim(f"data-{number}") for number in range(60))}
    edits = {"apps/claims.yaml": "---\n".join(claim(f"web-data-{number}") for number in range(60))}
    said = [(str(each.notes[0]), each.label) for each in check(BASE | edits, BASE | claims).findings]
    assert said == [(f"this change replaces `data-{it}` with `web-data-{it}`", None) for it in range(60)]


def test_objects_behind_a_source_that_goes_out_of_sight_are_not_counted_as_checked():
    base = BASE | {"clusters/prod/odd.yaml": manifest("ConfigMap", "odd", body="data:\n  a: x\n  a: y\n")}
    private = flux_kustomization(source="{kind: Bucket, name: private}")
    coverage = check(base | {"clusters/prod/apps.yaml": private}, base).coverage
    assert (coverage.changed, coverage.checked) == (1, 0)


def test_a_kustomization_that_a_chart_takes_over_moves_from_its_parent_to_the_release():
    team = flux_kustomization("team", "./team")
    base = local("", {"templates/config.yaml": ""}) | {"apps/team.yaml": team, "team/data.yaml": claim()}
    edits = {"apps/team.yaml": None, "charts/web/templates/config.yaml": team}
    assert "on the way from Kustomization `flux-system/apps` to HelmRelease `web`" in words(base, edits)


def test_the_objects_of_a_chart_that_is_installed_in_another_namespace_are_removed_and_added():
    base = local("targetNamespace: one", {"templates/config.yaml": manifest("ConfigMap", "c", None)})
    shown_actions = actions(base, {"apps/web.yaml": release("targetNamespace: two")})
    assert [each for each in shown_actions if "ConfigMap" in each] == [
        "added ConfigMap two/c",
        "removed ConfigMap one/c",
    ]


def test_a_selector_of_a_chart_that_another_chart_releases_cannot_change():
    inner = {"charts/inner/Chart.yaml": "apiVersion: v2\nname: inner\nversion: 1.0.0\n"}
    template = "charts/inner/templates/web.yaml"
    base = (
        local("", {"templates/config.yaml": release(chart="charts/inner", name="inner")})
        | inner
        | {template: deployment()}
    )
    found = said(base, {template: deployment().replace("{app: web}", "{app: site}")})
    assert [each.split()[:2] for each in found] == [["error", "immutable-field"]]
