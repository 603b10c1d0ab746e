import pytest

from bot.github.client.api import UnavailableError
from tests.app.fleet import FAULT

NOTES = {"NOTES.md": "Notes\n"}
STAGING = {".preflux.yaml": "branches: [staging]\n"}


def test_each_push_is_checked_against_the_commit_before(world, bench, author):
    broken, later = author.push_to("main", FAULT), author.push_to("main", NOTES)
    assert (bench.checks(broken), bench.checks(later)) == ([("preflux", "failure")], [("preflux", "success")])
    assert (len(author.runs_on(broken)[0]["annotations"]), world.state.refusals) == (1, [])


def test_a_feature_branch_costs_two_requests_and_gets_no_check(world, bench, author):
    assert bench.checks(author.push_to("feature/x", FAULT)) == []
    assert sum("/api/v3/" in asked and "/app/" not in asked for asked, _ in world.state.requests) == 2


@pytest.mark.parametrize("named_on", ["main", "staging"])
def test_a_followed_branch_is_checked_under_a_name_that_passes_no_pull_request(bench, author, named_on):
    author.repository.git.commit("staging", {}, "main")
    author.repository.git.commit(named_on, STAGING, named_on)
    assert bench.checks(author.push_to("staging", FAULT)) == [("preflux (push)", "failure")]


def test_a_push_never_greens_a_promotion(bench, author):
    author.repository.git.commit("staging", {}, author.commit_to_main(STAGING))
    author.commit_to_main(FAULT)
    head = author.push_to("main", NOTES)
    assert bench.checks(head) == [("preflux (push)", "success")]
    pull = author.propose("main", "staging")
    author.rerun(author.runs_on(head)[0])
    assert bench.verdict(pull)["conclusion"] == "failure"


def test_a_push_leaves_the_verdict_of_a_pull_request_into_any_branch(bench, author):
    author.repository.git.commit("other", {}, "main")
    before, head = author.commit_to_main(FAULT), author.commit_to_main(NOTES)
    author.propose("main", "other")
    author.announce_push("refs/heads/main", before, head)
    assert bench.checks(head) == [("preflux", "failure"), ("preflux (push)", "success")]


def test_a_pull_request_whose_run_began_just_before_gets_the_last_word(world, bench, author):
    author.repository.git.commit("other", {}, "main")
    before, head = author.commit_to_main(FAULT), author.commit_to_main(NOTES)
    bench.verdict(pull := author.propose("main", "other"))
    world.fail("GET .*/check-runs", {"check_runs": []}, 200)
    author.announce_push("refs/heads/main", before, head)
    assert bench.checks(pull.head) == [("preflux", "failure"), ("preflux", "success"), ("preflux", "failure")]


def test_a_force_push_is_compared_with_what_it_replaced(bench, author):
    root = author.repository.git.resolve("main")
    author.commit_to_main(FAULT)
    assert bench.checks(author.push_to("main", FAULT | NOTES, parent=root)) == [("preflux", "success")]


@pytest.mark.parametrize("before", [None, "1" * 40], ids=["new branch", "gone"])
def test_with_no_commit_before_every_fault_counts(bench, author, before):
    author.commit_to_main(FAULT)
    author.announce_push("refs/heads/main", before, head := author.commit_to_main(NOTES))
    assert bench.checks(head) == [("preflux", "failure")]
    assert "no commit before" in author.runs_on(head)[0]["output"]["summary"]


def test_a_fetch_that_merely_fails_is_not_taken_for_a_commit_that_is_gone(world, bench, author):
    author.commit_to_main(FAULT)
    head, bench.before_analysis = author.push_to("main", NOTES), [lambda _: world.fail("info/refs", "", 502)]
    with pytest.raises(UnavailableError):
        bench.run()
    assert bench.checks(head) == [("preflux", "success")]


@pytest.mark.parametrize(("branch", "name"), [("main", "preflux"), ("feature", "preflux (push)")])
def test_a_push_that_preflux_cannot_read_fails_its_check_and_blocks_no_pull_request(bench, author, branch, name):
    bench.break_analysis()
    assert bench.checks(author.push_to(branch, NOTES)) == [(name, "failure")]


@pytest.mark.parametrize(("files", "conclusion"), [(NOTES, "success"), (FAULT, "failure")])
def test_a_merge_group_gets_the_required_check_and_no_review(bench, author, files, conclusion):
    pull = author.open_pull(files)
    bench.waiting.clear()
    assert (bench.checks(author.enqueue(pull)["head_sha"]), pull.reviews) == ([("preflux", conclusion)], [])


def test_a_group_that_is_destroyed_keeps_no_running_check(world, bench, author):
    pull = author.open_pull(NOTES)
    bench.waiting.clear()
    group = author.enqueue(pull)
    world.fail("info/refs", "", 502)
    with pytest.raises(UnavailableError):
        bench.run()
    author.dequeue(group)
    assert bench.checks(group["head_sha"]) == [("preflux", "cancelled")]


@pytest.mark.parametrize("event", ["check_run", "check_suite"])
@pytest.mark.parametrize("kind", ["push", "group"])
def test_every_kind_of_run_can_be_run_again(bench, author, event, kind):
    author.commit_to_main(FAULT)
    commit = author.push_to("main", NOTES) if kind == "push" else author.enqueue(author.open_pull(NOTES))["head_sha"]
    bench.run()
    author.rerun(author.runs_on(commit)[0], event)
    assert bench.checks(commit) == [("preflux", "success")] * 2
