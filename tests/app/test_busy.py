"""What a server still does while its only worker is held up."""

import pytest

from benchmarks.soak.machines import workers_of
from demo.server import Server
from standin.author import Author
from standin.faults import Fault
from standin.github import loopback_session
from tests.app.fleet import FAULT, MAIN
from tests.app.holding import held, unanswered

LABEL = "preflux-emergency"
BEFORE_THE_ANALYSIS = "GET .*/compare/"


@pytest.fixture(scope="module")
def server(github, tmp_path_factory):
    server = Server(github, tmp_path_factory.mktemp("server"))
    server.environment["PREFLUX_WORKERS"] = "1"
    with server:
        yield server


def states(author, commit):
    return [run["conclusion"] or run["status"] for run in author.runs_on(commit)]


def wait_for(server, author, commit, *wanted):
    server.wait_for(lambda: states(author, commit) == list(wanted), f"the runs to be {wanted}")


def test_a_waiting_pull_request_has_one_queued_run_that_goes_with_its_head(github, server, author):
    with held(github, server, author, BEFORE_THE_ANALYSIS):
        pull, closed = author.open_pull({"A.md": "A\n"}), author.open_pull({"B.md": "B\n"})
        wait_for(server, author, first_head := pull.head, "queued")
        wait_for(server, author, closed.head, "queued")
        author.push(pull, FAULT)
        author.close(closed)
        wait_for(server, author, pull.head, "queued")
        wait_for(server, author, closed.head, "cancelled")
        author.announce(pull, "synchronize")
    server.verdict(author, pull)
    assert (states(author, first_head), states(author, pull.head)) == (["cancelled"], ["failure"])
    assert len(workers_of(server.process.pid)) == 1


def test_the_label_and_its_removal_do_not_wait_for_the_pull_requests_own_try(github, server, author):
    with held(github, server, author, BEFORE_THE_ANALYSIS) as pull:
        github.state.faults.append(Fault("POST .*/check-runs", lambda: ("", 502)))
        author.set_label(pull, LABEL)
        wait_for(server, author, pull.head, "cancelled", "neutral")
        author.set_label(pull, LABEL, on=False)
        wait_for(server, author, pull.head, "cancelled", "neutral", "queued")
    server.verdict(author, pull)
    assert (states(author, pull.head)[1:], len(pull.reviews)) == (["neutral", "failure"], 1)


def test_a_merge_group_and_another_installation_get_their_verdicts(github, server, author):
    other = Author(github, github.create_repository(github.install().id))
    other.commit_to_main(MAIN)
    server.verdict(author, merging := author.open_pull({"A.md": "A\n"}))
    with held(github, server, author, BEFORE_THE_ANALYSIS):
        waiting = author.open_pull({"B.md": "B\n"})
        wait_for(server, author, author.enqueue(merging)["head_sha"], "success")
        assert server.verdict(other, other.open_pull(FAULT))["conclusion"] == "failure"
        wait_for(server, author, waiting.head, "queued")
    server.verdict(author, waiting)


def test_a_merge_group_does_not_wait_for_another(github, server, author):
    first, second = (author.open_pull({name: "Text\n"}) for name in ("A.md", "B.md"))
    server.verdict(author, first), server.verdict(author, second)
    with (
        held(github, server, author, BEFORE_THE_ANALYSIS),
        unanswered(github, author, "PATCH .*/check-runs") as is_stuck,
    ):
        ahead = author.enqueue(first)
        server.wait_for(is_stuck, "the first group to be held up")
        wait_for(server, author, author.enqueue(second, behind=ahead)["head_sha"], "success")


def test_health_fails_while_a_job_hangs_and_the_job_is_tried_again(github, server, author):
    def status():
        with loopback_session() as session:
            return session.get(f"{server.url}/healthz", timeout=30).text

    server.kill()
    server.environment["PREFLUX_HANG_SECONDS"] = "5"
    server.start()
    with held(github, server, author, BEFORE_THE_ANALYSIS) as pull:
        server.wait_for(lambda: "A job hangs in 1 of 1" in status(), "the hang to show")
        assert server.verdict(author, pull)["conclusion"] == "failure"
        server.wait_for(lambda: status() == "OK.\n", "health to return")
    assert (states(author, pull.head), "it hangs" in server.log) == (["failure"], True)
