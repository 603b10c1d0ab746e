import pytest

from bot.github.client.api import UnavailableError
from bot.github.clones.kept import locked
from standin.state import INSTALLATION_ID
from tests.app.fleet import FAULT

LABEL = "preflux-emergency"
NOTES = {"NOTES.md": "Notes\n"}


@pytest.fixture
def pull(bench, author):
    bench.verdict(pull := author.open_pull(FAULT))
    bench.let_time_pass()
    return pull


def test_the_label_passes_the_head_and_its_removal_restores_the_verdict(bench, author, pull):
    author.set_label(pull, LABEL)
    run = bench.verdict(pull)
    assert (run["conclusion"], len(run["annotations"]), len(pull.comments)) == ("neutral", 1, 1)
    assert run["output"]["title"].startswith("Emergency pass by author · 1 error")
    assert "has no namespace" in run["output"]["summary"]
    author.set_label(pull, LABEL, on=False)
    assert bench.verdict(pull)["conclusion"] == "failure"


@pytest.mark.parametrize("is_queued", [False, True])
def test_the_pass_does_not_wait_for_the_analysis_and_a_later_try_adds_the_findings(
    world, bench, author, pull, is_queued
):
    author.set_label(pull, LABEL)
    if is_queued:
        bench.run()
        author.enqueue(pull)
    world.fail("info/refs", "", 502)
    author.commit_to_main(NOTES)  # so that there is something to fetch
    with pytest.raises(UnavailableError):
        bench.run()
    run = author.repository.check_runs[-1]
    assert (run["conclusion"], run["output"]["title"]) == ("neutral", "Emergency pass by author · not examined yet")
    bench.run()
    assert (author.repository.check_runs[-1] is run, run["conclusion"], len(run["annotations"])) == (True, "neutral", 1)


def test_a_label_that_does_not_count_passes_nothing_meanwhile(bench, author, pull):
    meanwhile = []
    bench.before_analysis.append(lambda _: meanwhile.append(author.latest_run(pull)["conclusion"]))
    author.set_label(pull, LABEL, by="stranger")
    assert (bench.verdict(pull)["conclusion"], meanwhile) == ("failure", [None])


def test_it_passes_no_later_push_until_it_is_set_again(bench, author, pull):
    author.set_label(pull, LABEL)
    bench.run()
    author.push(pull, NOTES)
    author.rerun(bench.verdict(pull))
    run = bench.verdict(pull)
    assert (run["conclusion"], "set it again" in run["output"]["summary"]) == ("failure", True)
    author.set_label(pull, LABEL, on=False)
    author.set_label(pull, LABEL)
    author.rerun(bench.verdict(pull))
    assert bench.verdict(pull)["conclusion"] == "neutral"


def test_a_push_whose_webhook_overtakes_the_labels_does_not_pass(world, bench, author, pull):
    with world.github.disordered():
        author.set_label(pull, LABEL)
        author.push(pull, NOTES)
    assert bench.verdict(pull)["conclusion"] == "failure"


@pytest.mark.parametrize("is_forced", [True, False])
def test_it_passes_no_earlier_head_that_comes_back(bench, author, pull, is_forced):
    earlier = pull.head
    if is_forced:
        author.push(pull, NOTES)
    else:
        author.force_push(pull, author.repository.git.resolve("main"))
    bench.let_time_pass()
    author.set_label(pull, LABEL)
    bench.run()
    if is_forced:
        author.force_push(pull, earlier)
    else:
        pull.head = earlier
        author.announce(pull, "synchronize")
    assert bench.verdict(pull)["conclusion"] == "failure"


def test_it_needs_no_webhook_once_the_head_has_had_a_run(bench, author, pull):
    author.set_label(pull, LABEL)
    bench.waiting.clear()
    author.rerun(author.latest_run(pull))
    assert bench.verdict(pull)["conclusion"] == "neutral"


def test_a_pull_request_can_be_opened_with_it(bench, author):
    author.set_label(pull := author.open_pull(FAULT), LABEL)
    author.announce(pull, "opened")
    assert bench.verdict(pull)["conclusion"] == "neutral"


@pytest.mark.parametrize(("role", "conclusion"), [("maintain", "neutral"), ("triage", "failure"), (None, "failure")])
def test_it_takes_write_access(bench, author, pull, role, conclusion):
    author.repository.roles |= {"helper": role} if role else {}
    author.set_label(pull, LABEL, by="helper")
    run = bench.verdict(pull)
    assert (run["conclusion"], "`helper`" in run["output"]["summary"]) == (conclusion, True)


def test_a_label_that_nobody_set_does_not_count(bench, author, pull):
    pull.labels.append(LABEL)  # as when another label is renamed
    author.rerun(author.latest_run(pull))
    assert bench.verdict(pull)["conclusion"] == "failure"


def test_a_refusal_to_show_who_set_it_still_leaves_a_verdict(world, bench, author, pull):
    world.fail("GET .*/events", {"message": "Resource not accessible by integration"}, 403)
    author.set_label(pull, LABEL)
    run = bench.verdict(pull)
    assert (run["conclusion"], "does not show who" in run["output"]["summary"]) == ("failure", True)


def test_it_passes_when_preflux_itself_fails(bench, author, pull):
    bench.break_analysis()
    author.set_label(pull, LABEL)
    run = bench.verdict(pull)
    assert (run["conclusion"], run["output"]["title"]) == (
        "neutral",
        "Emergency pass by author · preflux could not finish",
    )


@pytest.mark.parametrize("failures", [0, 1])
def test_it_holds_in_the_merge_queue(bench, author, pull, failures):
    author.set_label(pull, LABEL)
    bench.run()
    bench.break_analysis(failures)
    assert bench.checks(author.enqueue(pull)["head_sha"]) == [("preflux", "neutral")]


def test_a_removal_and_a_merge_group_do_not_wait_for_the_fetch_of_another_job(world, bench, author, pull, monkeypatch):
    monkeypatch.setattr("bot.github.analysis.runner._URGENT_WAIT_SECONDS", 0.05)
    author.set_label(pull, LABEL)
    bench.run()
    with locked(bench.directory / f"repositories/{INSTALLATION_ID}/{world.repository.id}.lock"):
        author.set_label(pull, LABEL, on=False)
        assert bench.verdict(pull)["conclusion"] == "failure"
        group = author.enqueue(pull)
        bench.run()
    assert bench.checks(group["head_sha"]) == [("preflux", "failure")]
