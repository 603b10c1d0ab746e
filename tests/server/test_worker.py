"""Tries of one job against the stand-in, with no queue to wait for and a report made by hand."""

import time
from dataclasses import replace
from unittest.mock import Mock

import pytest

from bot.core.errors import PrefluxError
from bot.github.job import Job
from bot.github.policy import Policy
from bot.github.reviewer import Reviewer
from bot.server.queue import Queue
from bot.server.worker import MOST_FAILURES, MOST_INTERRUPTIONS, work_on
from standin.state import INSTALLATION_ID
from tests.github.reports import finding, fix, report


class Bench:
    def __init__(self, world, directory):
        self.pull = world.author.open_pull({"apps/a.yaml": "1\n2\n3\n  name: web\n"})
        self.runs, self.ledger = world.repository.check_runs, Queue(directory).ledger
        self.job = Job(INSTALLATION_ID, world.repository.id, world.repository.full_name, self.pull.number)
        self.reviewer = Reviewer(world.app, directory / "repositories", self.ledger.add, Policy())
        self.analyse = Mock(return_value=report(finding(fix=fix())))
        self.ledger.add(self.job)

    def attempt(self):
        """The job's progress, or None if it has ended."""
        work_on(self.ledger.entry(self.job.key), self.reviewer)
        return (entry := self.ledger.entry(self.job.key)) and entry.progress

    def conclusions(self):
        return [run["conclusion"] for run in self.runs]


@pytest.fixture
def bench(world, tmp_path, monkeypatch):
    bench = Bench(world, tmp_path)
    monkeypatch.setattr("bot.github.reviewer.analyse", bench.analyse)
    return bench


def test_the_head_is_compared_with_the_merge_base(world, bench):
    world.author.commit_to_main({"before.yaml": ""})
    pull = world.author.open_pull({"own.yaml": ""})
    world.author.commit_to_main({"after.yaml": ""})
    bench.ledger.add(job := replace(bench.job, subject=pull.number))
    work_on(bench.ledger.entry(job.key), bench.reviewer)
    (head, base), options = bench.analyse.call_args
    assert (set(head.files) - set(base.files), set(base.files)) == ({"own.yaml"}, {"README.md", "before.yaml"})
    assert options == {"repository_urls": [world.repository.as_json()["clone_url"]]}


def test_the_review_is_posted_before_the_check_ends(world, bench):
    assert bench.attempt() is None
    assert [asked.split()[0] for asked, _ in world.state.requests[-2:]] == ["POST", "PATCH"]
    assert (bench.conclusions(), len(bench.pull.comments)) == (["failure"], 1)


@pytest.mark.parametrize("after", [False, True])
@pytest.mark.parametrize(
    "pattern", ["access_tokens", "POST .*/check-runs", "info/refs", "POST .*/reviews", "PATCH .*/check-runs"]
)
def test_a_502_anywhere_loses_nothing_and_repeats_nothing(world, bench, pattern, after):
    bench.analyse.return_value = report(*(finding(f"n{number}") for number in range(60)))
    world.fail(pattern, "<html>", 502, after=after)
    assert bench.attempt().failures == 1
    assert bench.attempt() is None
    assert (bench.conclusions(), len(bench.runs[0]["annotations"])) == (["failure"], 60)
    assert (len(bench.pull.reviews), len(bench.pull.comments), world.state.refusals) == (1, 30, [])


def test_a_completion_in_doubt_starts_no_second_run(world, bench):
    world.fail("PATCH .*/check-runs", "", 502, after=True)
    bench.attempt()
    assert (bench.attempt(), bench.conclusions(), bench.analyse.call_count) == (None, ["failure"], 1)


def test_a_rate_limit_puts_the_job_off_and_is_no_failure(world, bench):
    world.fail("POST .*/reviews", "", 429, {"Retry-After": "900"})
    began, progress = time.time(), bench.attempt()
    assert (progress.not_before >= began + 900, progress.failures, progress.interruptions) == (True, 0, 0)


def test_a_refused_review_is_sent_again_with_everything_in_its_body(world, bench):
    world.fail("POST .*/reviews", {"message": "Line could not be resolved"}, 422)
    assert bench.attempt() is None
    assert (bench.pull.comments, ["```diff" in review["body"] for review in bench.pull.reviews]) == ([], [True])


def test_a_diff_that_github_will_not_make_costs_only_the_inline_comments(world, bench):
    world.fail("GET .*/files", {"message": "Sorry, this diff is taking too long to generate."}, 422)
    assert (bench.attempt(), len(bench.pull.reviews), len(bench.runs[0]["annotations"])) == (None, 1, 1)


def test_a_locked_conversation_still_gets_its_verdict(world, bench):
    for _ in range(2):
        world.fail("POST .*/reviews", {"message": "lock prevents review"}, 422)
    assert (bench.attempt(), bench.pull.reviews, len(bench.runs[0]["annotations"])) == (None, [], 1)


def test_a_push_during_the_analysis_takes_over(world, bench):
    bench.analyse.side_effect = lambda *_, **__: world.author.push(bench.pull, {"b": "b"}) or report(finding())
    bench.attempt()
    bench.analyse.side_effect = None
    assert bench.attempt() is None
    assert bench.conclusions() == ["cancelled", "failure"]
    assert [review["commit_id"] for review in bench.pull.reviews] == [bench.pull.head]


def test_a_closed_pull_request_gets_no_review_and_keeps_no_running_check(world, bench):
    bench.analyse.side_effect = lambda *_, **__: world.author.close(bench.pull) or report(finding())
    bench.attempt()
    assert (bench.attempt(), bench.conclusions(), bench.pull.reviews) == (None, ["cancelled"], [])


@pytest.mark.parametrize(
    ("error", "said"),
    [
        (PrefluxError(f"too deep: ghs_{'a' * 40}"), "too deep: [token]\n"),
        (KeyError("a Secret's value"), "preflux crashed with KeyError\n"),
    ],
)
def test_when_preflux_fails_the_check_says_so(bench, error, said):
    bench.analyse.side_effect = error
    assert (bench.attempt(), bench.conclusions()) == (None, ["failure"])
    assert said in bench.runs[0]["output"]["summary"]


def test_a_failure_while_the_server_stops_is_left_for_the_restart(bench):
    bench.analyse.side_effect = PrefluxError("kustomize was ended by a signal")
    work_on(bench.ledger.entry(bench.job.key), bench.reviewer, keep_going=lambda: False)
    assert (bench.conclusions(), bench.ledger.job_keys()) == ([None], [bench.job.key])


def test_unrelated_histories_fail_the_check(world, bench):
    bench.pull.head = world.repository.git.commit("orphan", {"a": "a"}, parent=None)
    assert bench.attempt() is None
    assert "no history" in bench.runs[0]["output"]["summary"]


def test_a_job_that_keeps_failing_ends_as_a_failed_check(world, bench):
    for _ in range(MOST_FAILURES):
        world.fail("/compare/", "", 500)
        progress = bench.attempt()
    assert (progress, bench.conclusions()) == (None, ["failure"])
    assert "answered 500" in bench.runs[0]["output"]["summary"]


def test_a_job_outlasts_an_outage_of_any_length(world, bench):
    for _ in range(100):
        world.fail("", "", 503)
    for _ in range(MOST_FAILURES + 2):
        bench.attempt()
    world.state.faults.clear()
    assert (bench.attempt(), len(bench.pull.comments)) == (None, 1)


def test_a_change_that_keeps_killing_the_worker_fails_its_check(bench):
    bench.analyse.side_effect = SystemExit
    for _ in range(MOST_INTERRUPTIONS):
        with pytest.raises(SystemExit):
            bench.attempt()
    assert (bench.attempt(), bench.conclusions()) == (None, ["failure"])
    assert "the worker died" in bench.runs[0]["output"]["summary"]


def test_a_job_ends_when_its_repository_is_gone(world, bench):
    world.state.repositories.clear()
    assert [bench.attempt() is None for _ in range(2)] == [False, True]


def test_a_pull_request_that_the_api_does_not_know_yet_is_reviewed(world, bench):
    world.fail("GET .*/pulls/1$", {"message": "Not Found"}, 404)
    bench.attempt()
    assert (bench.attempt(), len(bench.pull.comments)) == (None, 1)
