import pytest

from bot.core.analysis.report import Coverage, Stats
from bot.github.plan.check import MOST_ANNOTATIONS, CheckPolicy, not_applied, plan_answer, plan_failure, plan_verdict
from bot.github.state.check_runs import CheckRun
from bot.github.state.pulls import Label
from bot.report.markdown.summary import summary
from tests.github.reports import finding, fix, hunk, report


@pytest.mark.parametrize(
    ("made", "conclusion"),
    [
        (report(), "success"),
        (report(coverage=Coverage(0, 0)), "success"),
        (report(coverage=Coverage(2, 1)), "success"),
        (report(finding(severity="warning")), "success"),
        (report(existing=(finding(),)), "success"),
        (report(coverage=Coverage(2, 0)), "neutral"),
        (report(is_base_unseen=True), "neutral"),
        (report(coverage=Coverage(0, 0), stats=Stats(0, 0, 0)), "success"),
        (report(stats=Stats(0, 0, 0), had_clusters=True), "failure"),
        (report(finding()), "failure"),
        (report(finding(), coverage=Coverage(2, 0)), "failure"),
    ],
)
def test_conclusion(made, conclusion):
    assert [update.conclusion for update in plan_verdict(made, CheckRun(1), CheckPolicy())] == [conclusion]


def test_annotations_go_in_fifties_and_only_the_last_completes():
    updates = plan_verdict(report(*(finding(line=line) for line in range(1, 121))), CheckRun(1), CheckPolicy())
    assert [(len(update.annotations), update.conclusion) for update in updates] == [
        (50, None),
        (50, None),
        (20, "failure"),
    ]


def test_annotations_that_github_has_are_not_sent_again():
    [update] = plan_verdict(
        report(*(finding(line=line) for line in range(1, 53))), CheckRun(1, annotations_count=50), CheckPolicy()
    )
    assert [annotation.start_line for annotation in update.annotations] == [51, 52]


def test_the_summary_says_when_annotations_stop():
    updates = plan_verdict(report(*[finding()] * (MOST_ANNOTATIONS + 1)), CheckRun(1), CheckPolicy())
    assert sum(len(update.annotations) for update in updates) == MOST_ANNOTATIONS
    assert f"Only the first {MOST_ANNOTATIONS}" in updates[-1].summary


def test_an_annotation_is_plain_and_visible():
    [update] = plan_verdict(
        report(finding("a\nb", path="\udcff.yaml", fix=fix(), flux_says="no\x1b")), CheckRun(1), CheckPolicy()
    )
    [annotation] = update.annotations
    assert annotation.path == "\\udcff.yaml"
    assert annotation.message.splitlines() == [
        "ServiceAccount `a\\nb` has no namespace.",
        "Add the namespace.",
        "Flux would report: no\\x1b",
        "If preflux is wrong, add this comment above the line: # preflux: ignore[missing-namespace] YOUR REASON",
    ]


def test_a_failure_of_preflux_blocks_and_quotes_its_reason():
    update = plan_failure("cannot read @someone ```", CheckRun(1), CheckPolicy())
    assert update.conclusion == "failure"
    assert "````text\ncannot read @someone ```\n````" in update.summary


@pytest.mark.parametrize(("path", "offered"), [("apps/a.yaml", True), (".github/workflows/ci.yaml", False)])
def test_the_button_needs_a_fix_that_the_app_may_write(path, offered):
    [update] = plan_verdict(report(finding(fix=fix(hunk(path)))), CheckRun(1), CheckPolicy(may_commit=True))
    assert (bool(update.buttons), "good guess for 1" in update.summary) == (offered, offered)


@pytest.mark.parametrize("flaw", [None, "no access", "other head"])
def test_all_that_the_app_adds_fits_beside_the_longest_summary(flaw):
    made = report(*[finding(fix=fix())] * (MOST_ANNOTATIONS + 1), coverage=None)
    text = plan_verdict(made, CheckRun(1), CheckPolicy(True, Label(1, "n" * 100, flaw), 10**9, True))[-1].summary
    answered = plan_answer(not_applied("\U0001f600" * 400), CheckRun(1, summary=text)).summary
    assert len(answered.encode()) - len(summary(made).encode()) < 3000
