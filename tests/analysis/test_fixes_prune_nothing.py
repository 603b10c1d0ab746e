"""A fix follows a rename, brings no finding, and deletes nothing that is live."""

import subprocess
from functools import partial

import pytest

from bot.core.analysis.context import Context
from bot.core.commands.fix import fixed_files, repair
from bot.core.source.git import Repository
from bot.core.source.history import last_tree_with
from tests.charts.releases import local
from tests.repos import check, cluster, fixed, flux_kustomization, manifest, tree

LISTING = "apps/kustomization.yaml"
CLAIM = manifest(
    "PersistentVolumeClaim",
    "data",
    body="spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}\n",
)
SETTINGS, OTHER = manifest("ConfigMap", "settings", body="data:\n  a: b\n"), manifest("ServiceAccount", "other")
NEAR = {"apps/wiki2.yaml": SETTINGS}


def listing(*entries):
    return "resources:\n" + "".join(f"  - {each}\n" for each in entries)


def repository(entry, files, prune=True):
    made = cluster() | {LISTING: listing("other.yaml", entry), "apps/other.yaml": OTHER} | files
    made["clusters/prod/apps.yaml"] = made["clusters/prod/apps.yaml"].replace("true", str(prune).lower())
    return made


def directory(path, text=CLAIM):
    return {f"{path}/kustomization.yaml": listing("it.yaml"), f"{path}/it.yaml": text}


def fixes(head, base):
    return {path: data.decode() for path, data in fixed_files(tree(head), tree(base)).items()}


@pytest.mark.parametrize(
    ("entry", "old", "new", "meant"),
    [
        ("../base/wiki", directory("base/wiki"), directory("base/docs"), "../base/docs"),
        ("./wiki/", directory("apps/wiki"), directory("apps/team/docs"), "./team/docs/"),
        ("wiki", directory("apps/wiki"), directory("base/docs", CLAIM + "# moved\n"), "../base/docs"),
        ("wiki.yaml", {"apps/wiki.yaml": CLAIM} | NEAR, {"apps/z.yaml": CLAIM} | NEAR, "z.yaml"),
    ],
)
def test_an_entry_follows_the_rename(entry, old, new, meant):
    assert fixes(repository(entry, new), repository(entry, old)) == {LISTING: listing("other.yaml", meant)}


def test_a_path_follows_the_rename():
    changed = fixes(cluster() | directory("workloads"), cluster() | directory("apps"))
    assert changed == {"clusters/prod/apps.yaml": flux_kustomization(path="./workloads")}


@pytest.mark.parametrize(
    ("entry", "files"),
    [
        ("it.yaml", {}),
        ("it.yaml", {"apps/its.yaml": manifest("Role", "r", api_version="rbac.authorization.k8s.io/v1")}),
        ("it.yaml", {"apps/moved.yaml": SETTINGS.replace("settings", "renamed")}),
        ("elsewhere/unlike", {"apps/it.yaml": SETTINGS}),
    ],
)
def test_no_fix_prunes_what_the_base_applies(entry, files):
    (error,) = check(repository(entry, files), repository("it.yaml", {"apps/it.yaml": SETTINGS})).errors
    assert (error.rule, error.fix) == ("missing-file", None)


@pytest.mark.parametrize(
    "base",
    [
        repository("it.yaml", {"apps/it.yaml": "# nothing\n"}),
        repository("it.yaml", {"apps/it.yaml": SETTINGS}, prune=False),
    ],
)
def test_the_entry_goes_where_nothing_is_pruned(base):
    assert fixes(base | {"apps/it.yaml": None}, base) == {LISTING: listing("other.yaml")}


def test_what_the_author_deletes_does_not_cost_another_fix():
    base = cluster() | {"apps/a.yaml": SETTINGS, "apps/b.yaml": OTHER}
    head = cluster() | {"apps/a.yaml": SETTINGS + "   c: d\n"}
    assert fixes(head, base) == {"apps/a.yaml": SETTINGS + "  c: d\n"}


def test_no_fix_sets_off_a_deletion_of_data_that_the_fault_holds_back():
    base = cluster() | {"apps/a.yaml": SETTINGS, "apps/b.yaml": CLAIM}
    assert fixes(cluster() | {"apps/a.yaml": SETTINGS + "   c: d\n"}, base) == {}


def test_with_no_base_an_entry_that_may_be_renamed_stays():
    assert fixed(repository("../base/wiki", directory("base/docs"))) == {}


@pytest.mark.parametrize("is_committed", [False, True])
@pytest.mark.parametrize(
    ("new", "changed"), [(directory("elsewhere/docs"), listing("other.yaml", "../elsewhere/docs")), ({}, None)]
)
def test_with_no_base_history_tells(tmp_path, is_committed, new, changed):
    def git(*arguments):
        subprocess.run(["git", "-C", tmp_path, "-c", "user.name=a", "-c", "user.email=a@b", *arguments], check=True)

    git("init", "-q")
    for path, text in repository("wiki", directory("apps/wiki")).items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(text)
    git("add", ".")
    git("commit", "-qm", "first")
    if is_committed:
        git("rm", "-qr", "apps/wiki")
        git("commit", "-qm", "second")
        git("commit", "-qm", "third", "--allow-empty")
    head = repository("wiki", new)
    context = Context(history=partial(last_tree_with, Repository(tmp_path)))
    assert repair(tree(head), context, unsafe=True).tree.files[LISTING].text.chars == (changed or head[LISTING])


def test_a_live_object_keeps_its_name():
    spec = "postBuild: {substitute: {STAGE: prod}}"
    files = cluster(spec=spec, flux="2.8.1") | {"apps/a.yaml": CLAIM.replace("name: data", "name: data${STAEG}")}
    (warning,) = check(files).findings
    assert (warning.rule, warning.fix) == ("unset-variable", None)
    assert "${STAGE}" in fixes(files, files | {"apps/a.yaml": OTHER})["apps/a.yaml"]


def test_a_respelt_value_does_not_turn_off_a_live_claim():
    chart = {
        "values.yaml": "persistence: {enabled: true}\n",
        "templates/claim.yaml": "{{ if .Values.persistence.enabled }}\n" + CLAIM + "{{ end }}\n",
        "templates/other.yaml": OTHER,
    }
    (warning,) = check(local("values:\n  persistance: {enabled: false}", chart)).findings
    assert (warning.rule, warning.fix) == ("unused-value", None)


def test_of_two_fixes_that_clash_only_one_is_shown():
    files = cluster() | {"apps/a.yaml": manifest("ConfigMap", "a_b"), "apps/b.yaml": manifest("ConfigMap", "a_B")}
    assert [each.fix is not None for each in check(files).errors] == [True, False]


@pytest.mark.parametrize(("name", "has_fix"), [("fine", True), ("not_valid", False)])
def test_no_fix_adds_a_kustomization_that_fails(name, has_fix):
    base = repository("it.yaml", {"apps/it.yaml": SETTINGS, "more/it.yaml": manifest("ConfigMap", name)})
    (warning,) = check(base | {"apps/more.yaml": flux_kustomization("more", "./more")}, base).findings
    assert (warning.rule, warning.fix is not None) == ("undeployed-manifest", has_fix)
