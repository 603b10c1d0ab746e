import json

import pytest

from bot.github.plan.check import CheckPolicy, plan_verdict
from bot.github.state.check_runs import CheckRun
from bot.report.markdown.summary import summary
from bot.report.text.summary import as_text
from bot.report.workflow import as_commands
from tests.cli.running import preflux, write
from tests.github.reports import finding, report
from tests.repos import check, cluster, manifest

ADVICE = [
    finding(path=f"apps/{number:02}.yaml", rule="deprecated-field", severity="warning", is_advice=True)
    for number in range(30)
]
LIKELY = finding("likely", path="apps/z.yaml", rule="missing-reference", severity="warning")
WHOLE = report(*ADVICE, LIKELY, coverage=None)
DEPRECATED = cluster() | {
    "apps/kustomization.yaml": "bases: [a]\ncommonLabels: {team: shop}\n",
    "apps/a/kustomization.yaml": "resources: [a.yaml]\n",
    "apps/a/a.yaml": manifest("ConfigMap", "a"),
}


def annotated(made):
    return [each for update in plan_verdict(made, CheckRun(1), CheckPolicy()) for each in update.annotations]


def test_the_text_shows_a_likely_breakage_first_and_counts_the_advice():
    text = as_text(WHOLE)
    assert text.startswith("\x1b[33m\x1b[1mwarning[missing-reference]")
    assert "advice in 30 places" in text
    assert ["apps/02.yaml:4" in text, "apps/03.yaml" in text, "and 27 more" in text] == [True, False, True]
    assert "31 warnings" in text


def test_the_summary_folds_the_advice_and_lists_each_place():
    before, _, advice = summary(WHOLE).partition("<details><summary>Advice: deprecated-field (30)</summary>")
    assert "apps/z.yaml" in before
    assert "deprecated-field" not in before
    assert all(f"`{each.path}:4`" in advice for each in ADVICE)


def test_one_annotation_stands_for_a_group():
    likely, advice = annotated(WHOLE)
    assert (likely.path, advice.path) == ("apps/z.yaml", "apps/00.yaml")
    assert "in 30 places" in advice.message
    assert [command.split(",")[0] for command in as_commands(WHOLE)] == [
        "::warning file=apps/z.yaml",
        "::warning file=apps/00.yaml",
    ]


def test_advice_that_a_change_brings_is_shown_in_full():
    change = report(*ADVICE[:5], existing=tuple(ADVICE[5:]))
    assert len(annotated(change)) == as_text(change).count("-->") == 5
    assert "advice from deprecated-field in 25 places" in as_text(change, show_existing=True)
    assert "apps/29.yaml:4" in as_text(change, show_advice=True)
    assert "Advice that the base branch has too: deprecated-field (25)" in summary(change)


def test_advice_in_one_place_is_no_group():
    assert "advice" not in as_text(report(ADVICE[0], coverage=None))


def test_the_summary_fits_a_check_run():
    many = [finding(line=line) for line in range(1, 2000)]
    assert len(summary(report(*many, *ADVICE * 200, coverage=None)).encode()) < 61_500


@pytest.mark.parametrize(("settings", "is_advice"), [(None, True), ("rules: {deprecated-field: error}\n", False)])
def test_an_error_is_no_advice(settings, is_advice):
    assert [each.is_advice for each in check(DEPRECATED | {".preflux.yaml": settings}).findings] == [is_advice] * 2


def test_each_place_can_still_be_found(tmp_path):
    root = write(tmp_path, DEPRECATED)
    assert preflux("check", root).stdout.count("-->") == 0
    assert preflux("check", root, "--show-advice").stdout.count("-->") == 2
    assert preflux("check", root, "--format", "github").stdout.count("-->") == 2
    findings = json.loads(preflux("check", root, "--format", "json").stdout)["findings"]
    assert [(each["line"], each["advice"]) for each in findings] == [(1, True), (2, True)]
