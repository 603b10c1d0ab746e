"""How long an ignore comment counts, and when preflux offers to remove it."""

import pytest

from tests.repos import check, cluster, deployment, flux_kustomization, found, manifest, places

SELECTOR = "    matchLabels: {app: %s}"
OLD = "  # preflux: ignore[immutable-field] it is recreated by hand"
PLACED = "  # preflux: ignore[missing-namespace] a webhook adds it"


def web(app, comment="", path="apps/web.yaml"):
    text = deployment().replace("app: web", f"app: {app}").replace(SELECTOR % app, SELECTOR % app + comment)
    return cluster() | {path: text}


def account(comment, more=""):
    return manifest("ServiceAccount", f"job{comment}") + more


def test_a_comment_for_a_rule_of_changes_excuses_only_the_change_that_writes_it():
    written = check(web("b", OLD), web("a"))
    assert (written.findings, len(written.ignored)) == ((), 1)
    for head in (web("c", OLD), web("c", OLD, "apps/moved.yaml")):
        (finding,) = check(head, web("b", OLD)).findings
        assert (finding.severity, finding.rule) == ("error", "immutable-field")
        assert "excused an earlier change" in str(finding.notes[-1])
    assert found(web("c", OLD + " again"), web("b", OLD)) == []


def test_the_same_words_may_be_written_again_for_another_object():
    def both(first, second, comment):
        other = web(second, comment)["apps/web.yaml"].replace("name: web", "name: other")
        return cluster() | {"apps/web.yaml": f"{other}---\n{web(first, OLD)['apps/web.yaml']}"}

    report = check(both("a", "y", OLD), both("a", "x", ""))
    assert (places(report.findings), len(report.ignored)) == (["warning unused-ignore apps/web.yaml:24"], 1)


def test_a_spent_comment_is_reported_only_when_its_file_is_touched():
    base = web("b", OLD)
    assert found(base | {"apps/a.yaml": account("")}, base) == []
    (finding,) = check(base | {"apps/web.yaml": base["apps/web.yaml"].replace("main:1", "main:2")}, base).findings
    assert (finding.severity, finding.rule, finding.line) == ("warning", "unused-ignore", 8)
    assert finding.fix.hunks[0].new == (SELECTOR % "b",)


@pytest.mark.parametrize(
    ("comment", "left"),
    [
        (PLACED, ""),
        (f"\n{PLACED}", ""),
        ("  # preflux: ignore[missing-namespace, future-rule] why", "  # preflux: ignore[future-rule] why"),
    ],
)
def test_a_comment_whose_fault_is_gone_is_removed(comment, left):
    head = account(comment, "# new\n")
    (finding,) = check(cluster() | {"apps/a.yaml": head}, cluster() | {"apps/a.yaml": account(comment)}).findings
    (hunk,), lines = finding.fix.hunks, head.splitlines()
    lines[hunk.line - 1 : hunk.end_line] = hunk.new
    assert lines == account(left, "# new\n").splitlines()


@pytest.mark.parametrize(
    ("text", "more", "options"),
    [
        (manifest("ServiceAccount", f"job{PLACED}", None), {}, {}),
        (manifest("ServiceAccount", f"job{PLACED}", None), {".preflux.yaml": "rules: {missing-namespace: 'off'}"}, {}),
        (manifest("Plan", f"job{PLACED}", None, api_version="example.com/v1"), {}, {}),
        (account(PLACED), {"apps/broken.yaml": "a: ["}, {}),
        (
            account(PLACED),
            {
                "clusters/prod/more.yaml": flux_kustomization(
                    "more", "./${DIRECTORY}", "kubeConfig: {secretRef: {name: a}}", "{kind: GitRepository, name: other}"
                )
            },
            {},
        ),
        (account(PLACED), {}, {"entries": ["clusters/prod"]}),
        (account(PLACED), {"apps/kustomization.yaml": "resources: [a.yaml, 'github.com/team/more?ref=v1']"}, {}),
    ],
    ids=["in use", "rule off", "no schema", "broken build", "not built", "other clusters left out", "remote base"],
)
def test_a_comment_that_may_be_needed_is_left_alone(text, more, options):
    base = cluster() | more | {"apps/a.yaml": text}
    assert found(base | {"apps/a.yaml": "# new\n" + text}, base, **options) == []


def test_an_unused_comment_does_not_cost_another_finding_its_fix():
    base = cluster() | {
        "apps/kustomization.yaml": "namespace: default\nresources: [a.yaml]\n",
        "apps/a.yaml": account(PLACED) + "---\n" + manifest("ServiceAccount", "other", None),
    }
    (finding,) = check(base | {"apps/kustomization.yaml": "resources: [a.yaml]\n"}, base).findings
    assert (finding.rule, bool(finding.fix)) == ("missing-namespace", True)
