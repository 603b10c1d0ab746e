"""A change that nothing examined is counted, listed, and never called free of faults."""

import pytest

from bot.core.analysis.report import Coverage
from bot.report.markdown.summary import title
from bot.report.text.summary import as_text
from tests.charts.releases import gaps, local, published
from tests.repos import check, cluster, deployment, manifest

GOOD = manifest("ConfigMap", "good")
ATTIC = {
    "attic/kustomization.yaml": "resources: [a.yaml]\nconfigMapGenerator: [{name: a, envs: [conf/a.env]}]\n",
    "attic/a.yaml": GOOD,
    "attic/conf/a.env": "A=1\n",
}
BASE = cluster() | ATTIC | {"apps/web.yaml": deployment()}


@pytest.mark.parametrize(
    "change",
    [
        {"attic/a.yaml": GOOD + "data: [\n"},
        {"attic/a.yaml": None},
        {"attic/a.yaml": "broken: [\n"},
        {"attic/kustomization.yaml": "resources: [b.yaml]\n"},
        {"attic/conf/a.env": "A=2\n"},
        {"elsewhere.yml": GOOD.replace("good", "other")},
        {"apps/a.json": '{\n  "apiVersion": "v1",\n  "kind": "ConfigMap"\n}\n'},
    ],
)
def test_a_manifest_that_no_build_reads_is_changed_and_not_checked(change):
    report = check(BASE | change, BASE)

    assert report.coverage == Coverage(1, 0)
    assert [each.path for each in report.unchecked if "no cluster that uses" in str(each.reason)] == list(change)
    assert title(report) == "Not checked · 0 of 1 changed object checked"
    assert as_text(report).splitlines()[-1].startswith("Not checked.")


def test_a_change_that_is_partly_checked_says_so():
    report = check(BASE | {"attic/a.yaml": GOOD + "data: {}\n", "apps/a.yaml": GOOD}, BASE)

    assert title(report) == "Partly checked · 1 of 2 changed objects checked"
    assert "No errors" not in as_text(report)


def test_many_unread_files_share_a_line():
    report = check(BASE | {f"attic/{at:02}.yaml": GOOD for at in range(25)}, BASE)

    assert report.coverage == Coverage(25, 0)
    assert gaps(report)[9] == "this file changes, but preflux found no cluster that uses it, and 15 more"


def test_other_files_and_a_manifest_that_is_retired_are_no_gap():
    other = {"README.md": GOOD, ".github/workflows/ci.yaml": "on: push\n", "attic/notes.txt": "Old\n"}
    other["schema.json"] = '{"properties": {"apiVersion": {}, "kind": {}}}'
    assert title(check(BASE | other, BASE)) == "No new faults · no object changed"
    base = BASE | {"apps/a.yaml": GOOD}
    assert check(BASE | {"old/a.yaml": GOOD}, base).coverage == Coverage(1, 1)


@pytest.mark.parametrize("version", ["kind.x-k8s.io/v1alpha4", "backstage.io/v1alpha1", "skaffold/v4", "v1alpha1"])
def test_the_configuration_of_another_tool_is_no_manifest(version):
    config = manifest("Config", "a", None, api_version=version)
    assert check(BASE | {"tool.yaml": config}, BASE).coverage == Coverage(0, 0)
    assert check(BASE | {"tool.yaml": f"{config}---\n{GOOD}"}, BASE).coverage == Coverage(1, 0)


def test_an_unread_manifest_counts_when_the_change_makes_it_look_like_none():
    assert check(BASE | {"old.yaml": GOOD.replace("kind", " kind")}, BASE | {"old.yaml": GOOD}).coverage == Coverage(
        1, 0
    )


def test_an_edit_of_a_file_that_stays_broken_is_not_checked():
    base = BASE | {"apps/a.yaml": GOOD + "data:\n  a: b\n  c: [\n"}
    report = check(base | {"apps/a.yaml": GOOD + "data:\n  a: other\n  c: [\n"}, base)

    assert (report.findings, report.coverage) == ((), Coverage(1, 0))


def test_a_chart_s_templates_count_only_as_its_release():
    chart = {"templates/a.yaml": manifest("ConfigMap", "a")}
    assert check(local(chart=chart), local()).coverage == Coverage(1, 1)


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        ("  type: oci\n", Coverage(2, 1)),
        ("  secretRef: {name: other}\n", Coverage(2, 1)),
        ("  timeout: 2m\n", Coverage(1, 1)),
    ],
)
def test_a_release_whose_source_changes_is_not_checked_unless_it_is_rendered(edit, expected):
    url = "https://charts.example.com"
    assert check(published(url, "1.0.0", login=edit), published(url, "1.0.0")).coverage == expected


def test_the_last_line_names_the_base_for_a_fix_that_needs_one():
    commented = GOOD.replace("good", "good  # preflux: ignore[deleted-data] retired")
    report = check(BASE | {"apps/a.yaml": commented + "data: {}\n"}, BASE | {"apps/a.yaml": commented})

    assert report.findings[0].fix
    assert "`preflux fix --base BASE --unsafe`" in as_text(report)
