"""What a change brings is new, also beside a repair. What the repair merely uncovers is old."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.core.analysis import minimal_repair
from bot.core.source.partial_change import PartialChange
from bot.report.markdown.summary import title
from tests.repos import check, cluster, deployment, flux_kustomization, found, manifest, places, tree

UNPLACED = manifest("ServiceAccount", "job", None)
GOOD = manifest("ConfigMap", "good")
WORDY = deployment().replace("spec:\n", "spec:\n  replicas: two\n", 1)
LISTING = "apps/kustomization.yaml"
APPS = {LISTING: "namespace: default\nresources:\n- a.yaml\n- b.yaml\n", "apps/a.yaml": UNPLACED, "apps/b.yaml": GOOD}
OLD_FAULT = APPS | {"apps/b.yaml": WORDY}
MISSPELT = cluster(path="./aps")
MISINDENTED = cluster() | {"clusters/prod/apps.yaml": flux_kustomization().replace("  prune", "   prune")}
NO_SOURCE = cluster() | {
    "clusters/prod/apps.yaml": flux_kustomization(source="{kind: GitRepository, name: flux-sytem}")
}
STRANDED = cluster() | {
    path: text.replace("./clusters/prod", "./clusters/prd") for path, text in cluster().items() if "sync" in path
}
OTHER = cluster("staging", "./staging") | {"staging/a.yaml": GOOD}
BROKEN_BASES = pytest.mark.parametrize(
    "broken", [MISSPELT, MISINDENTED, NO_SOURCE, STRANDED], ids=["path", "syntax", "source", "root"]
)


@BROKEN_BASES
def test_a_repair_is_not_blocked_by_what_it_uncovers_whatever_else_it_does(broken):
    harmless = {"apps/a.yaml": "# note\n" + UNPLACED, "README.md": "", LISTING: APPS[LISTING] + "# note\n"}
    for more in ({}, harmless):
        report = check(cluster() | OTHER | OLD_FAULT | more, broken | OTHER | OLD_FAULT)
        assert (places(report.findings), places(report.existing)) == ([], ["error invalid-field apps/b.yaml:7"])


@BROKEN_BASES
@pytest.mark.parametrize(
    ("more", "expected"),
    [
        ({"apps/a.yaml": None}, f"error missing-file {LISTING}:3"),
        ({"apps/a.yaml": None, "apps/renamed.yaml": UNPLACED}, f"error missing-file {LISTING}:3"),
        ({LISTING: "resources:\n- a.yaml\n- b.yaml\n"}, "error missing-namespace apps/a.yaml:4"),
        ({LISTING: APPS[LISTING] + "- c.yaml\n"}, "error invalid-field apps/c.yaml:7"),
    ],
    ids=["deletes", "renames", "unsets", "lists"],
)
def test_a_fault_on_untouched_lines_is_new_if_the_rest_of_the_change_brings_it(broken, more, expected):
    apps = OTHER | OLD_FAULT | {"apps/c.yaml": WORDY.replace("web", "other")}
    assert places(check(cluster() | apps | more, broken | apps).errors) == [expected]


def test_the_line_next_to_the_repair_is_no_part_of_it():
    def declared(text):
        return cluster(path=text) | {"apps/a.yaml": UNPLACED}

    assert found(declared("./apps"), declared("./aps\n  targetNamespace: default")) == [
        "error missing-namespace apps/a.yaml:4"
    ]
    base = cluster() | APPS | {LISTING: "resources:\n- bb.yaml\n"}
    assert found(base | {LISTING: "resources:\n- a.yaml\n- b.yaml\n"}, base) == [
        "error missing-namespace apps/a.yaml:4"
    ]


@pytest.mark.parametrize("repaired", ["- a.yaml\n- c.yaml\n- web.yaml\n", "- web.yaml\n- a.yaml\n- c.yaml\n"])
def test_an_entry_that_is_corrected_in_its_place_or_elsewhere_uncovers_its_file(repaired):
    base = cluster() | {"apps/a.yaml": GOOD, "apps/c.yaml": GOOD.replace("good", "c"), "apps/web.yaml": WORDY}
    assert (
        found(*(base | {LISTING: f"resources:\n{it}"} for it in (repaired, "- a.yaml\n- c.yaml\n- wbe.yaml\n"))) == []
    )


def test_a_repair_may_move_the_directory():
    base = cluster() | {path.replace("apps/", "aps/"): text for path, text in OLD_FAULT.items()}
    assert found(cluster() | OLD_FAULT, base) == []
    assert found(cluster() | OLD_FAULT | {"apps/a.yaml": None}, base) == [f"error missing-file {LISTING}:3"]


def test_a_kustomization_that_comes_with_the_repair_brings_its_faults():
    attic = {"attic/a.yaml": WORDY, "apps/a.yaml": GOOD}
    head = cluster() | attic | {"apps/attic.yaml": flux_kustomization("attic", "./attic")}
    assert found(head, MISSPELT | attic) == ["error invalid-field attic/a.yaml:7"]


def test_a_fault_that_is_rewritten_and_stays_wrong_is_new():
    assert found(cluster(path="./appps") | APPS, MISSPELT | APPS) == ["error missing-path clusters/prod/apps.yaml:8"]
    assert found(cluster(path="./aps  # soon") | APPS, MISSPELT | APPS) == []
    base = cluster() | OLD_FAULT
    assert found(base | {"apps/b.yaml": WORDY.replace("two", "three")}, base) == ["error invalid-field apps/b.yaml:7"]
    assert found(base | {"apps/b.yaml": WORDY.replace("two", "'two'  # soon")}, base) == []


def test_a_line_that_is_indented_anew_and_stays_wrong_is_new():
    def with_data(text):
        return cluster() | {"apps/a.yaml": f"{GOOD}data:\n  a: b\n{text}\n"}

    assert found(with_data(" c: d"), with_data("   c: d")) == ["error yaml-syntax apps/a.yaml:8"]
    assert found(with_data("   c: d\n# soon"), with_data("   c: d")) == []


CLAIM = manifest(
    "PersistentVolumeClaim",
    "data",
    body="spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}\n",
)
RUNNING = {"apps/web.yaml": deployment(), "apps/claim.yaml": CLAIM}


@pytest.mark.parametrize("broken", [MISSPELT, MISINDENTED, NO_SOURCE], ids=["path", "syntax", "source"])
def test_the_rules_of_changes_see_what_comes_with_a_repair(broken):
    def rules(more):
        return [(each.severity, each.rule) for each in check(cluster() | RUNNING | more, broken | RUNNING).findings]

    relabelled = deployment().replace("app: web", "app: site")
    assert rules({"README.md": "", "apps/web.yaml": deployment().replace(":1", ":2")}) == []
    assert rules({"apps/claim.yaml": None}) == [("warning", "deleted-data")]
    assert rules({"apps/web.yaml": relabelled}) == [("warning", "immutable-field")]
    assert rules({"apps/web.yaml": relabelled.replace("}", "}  # preflux: ignore[immutable-field] meant", 1)}) == []


def test_no_fix_prunes_an_object_that_the_broken_base_hid():
    apps = RUNNING | {LISTING: "resources:\n- web.yaml\n- claim.yaml\n"}
    (error,) = check(cluster() | apps | {"apps/claim.yaml": None}, MISSPELT | apps).errors
    assert (error.rule, error.fix) == ("missing-file", None)


def test_many_repairs_of_other_builds_do_not_hide_a_new_fault():
    def others(prefix):
        declared = {f"clusters/prod/{at}.yaml": flux_kustomization(f"k{at}", f"./{prefix}{at}") for at in range(20)}
        return declared | {f"k{at}/a.yaml": manifest("ConfigMap", f"a{at}") for at in range(20)}

    head = cluster() | others("k") | APPS | {"apps/a.yaml": None}
    assert places(check(head, MISSPELT | others("kk") | APPS).errors) == [f"error missing-file {LISTING}:3"]


def test_a_repair_that_cannot_be_told_from_the_rest_is_not_called_free_of_faults(monkeypatch):
    monkeypatch.setattr(minimal_repair, "MAX_ANALYSES", 0)
    report = check(cluster() | OLD_FAULT | {"README.md": ""}, MISSPELT | OLD_FAULT)

    assert not report.findings
    assert title(report).startswith("Partly checked")
    assert [each.path for each in report.unchecked if "too large" in str(each.reason)] == ["apps/b.yaml"]


@pytest.mark.parametrize("fault", [WORDY, "a: [\n"], ids=["object", "file"])
def test_a_fault_that_moves_is_new_where_it_stops_what_was_applied(fault):
    def fleet(**directories):
        files = cluster() | {"apps/keep.yaml": manifest("ConfigMap", "keep")}
        for name, texts in directories.items():
            files |= {} if name == "apps" else {f"clusters/prod/{name}.yaml": flux_kustomization(name, f"./{name}")}
            files |= {f"{name}/{len(text)}.yaml": text for text in texts}
        return files

    def blocks(head, base):
        return bool(check(head, base).errors)

    assert blocks(fleet(apps=[fault], spare=[GOOD]), fleet(spare=[fault, GOOD]))
    assert blocks(fleet(joined=[fault, GOOD]), fleet(apps=[GOOD], spare=[fault]))
    assert not blocks(fleet(renamed=[fault, GOOD]), fleet(spare=[fault, GOOD]))
    assert not blocks(fleet(apps=[GOOD], apart=[fault]), fleet(apps=[fault, GOOD]))
    assert not blocks(fleet(apps=[fault, UNPLACED], spare=[GOOD]), fleet(apps=[UNPLACED], spare=[fault, GOOD]))


FILES = st.dictionaries(
    st.sampled_from(["a/x.yaml", "a/y.yaml", "b/x.yaml", "b/y.yaml", "x.yaml", "b/z.env"]),
    st.lists(st.sampled_from(["a: 1\n", "a: 2\n", "b: [\n", "- c\n", "long: line\n"]), max_size=5).map("".join),
)


@settings(derandomize=True, database=None, deadline=None)
@given(FILES, FILES)
def test_all_parts_of_a_change_give_the_head_and_none_the_base(before, after):
    change = PartialChange(tree(before), tree(after))
    for parts, files in ((set(), before), (set(change.parts()), after)):
        assert {path: file.text.chars for path, file in change.applied(parts).files.items()} == files
