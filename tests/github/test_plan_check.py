import pytest

from bot.core.analysis.report import Coverage
from bot.github.check_runs import CheckRun
from bot.github.plan.check import MOST_ANNOTATIONS, plan_failure, plan_verdict
from tests.github.reports import finding, fix, report


@pytest.mark.parametrize(
    ("made", "conclusion"),
    [
        (report(), "success"),
        (report(coverage=Coverage(0, 0)), "success"),
        (report(coverage=Coverage(2, 1)), "success"),
        (report(finding(severity="warning")), "success"),
        (report(existing=(finding(),)), "success"),
        (report(coverage=Coverage(2, 0)), "neutral"),
        (report(finding()), "failure"),
        (report(finding(), coverage=Coverage(2, 0)), "failure"),
    ],
)
def test_conclusion(made, conclusion):
    assert [update.conclusion for update in plan_verdict(made, CheckRun(1))] == [conclusion]


def test_annotations_go_in_fifties_and_only_the_last_completes():
    updates = plan_verdict(report(*(finding(line=line) for line in range(1, 121))), CheckRun(1))
    assert [(len(update.annotations), update.conclusion) for update in updates] == [
        (50, None),
        (50, None),
        (20, "failure"),
    ]


def test_annotations_that_github_has_are_not_sent_again():
    [update] = plan_verdict(report(*(finding(line=line) for line in range(1, 53))), CheckRun(1, annotation_count=50))
    assert [annotation.start_line for annotation in update.annotations] == [51, 52]


def test_the_summary_says_when_annotations_stop():
    updates = plan_verdict(report(*[finding()] * (MOST_ANNOTATIONS + 1)), CheckRun(1))
    assert sum(len(update.annotations) for update in updates) == MOST_ANNOTATIONS
    assert f"Only the first {MOST_ANNOTATIONS}" in updates[-1].summary


def test_an_annotation_is_plain_and_visible():
    [update] = plan_verdict(report(finding("a\nb", path="\udcff.yaml", fix=fix(), flux_says="no\x1b")), CheckRun(1))
    [annotation] = update.annotations
    assert annotation.path == "\\udcff.yaml"
    assert (
        annotation.message == "ServiceAccount `a\\nb` has no namespace.\nAdd the namespace.\nFlux would report: no\\x1b"
    )


def test_a_failure_of_preflux_blocks_and_quotes_its_reason():
    update = plan_failure("cannot read @someone ```", CheckRun(1))
    assert update.conclusion == "failure"
    assert "````text\ncannot read @someone ```\n````" in update.summary
