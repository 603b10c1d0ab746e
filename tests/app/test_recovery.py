import os
import signal
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest

from bot.server.queue import Queue
from standin.faults import Fault
from tests.app.fleet import FAULT


@contextmanager
def held_at_review(github, server, author):
    """A pull request whose review GitHub has stored and, until the block ends, not answered."""
    reached, release = threading.Event(), threading.Event()

    def hold():
        reached.set()
        release.wait()

    github.state.faults.append(Fault("POST .*/reviews", hold, after=True))
    try:
        pull = author.open_pull(FAULT)
        server.wait_for(reached.is_set, "the review")
        yield pull
    finally:
        release.set()


def outcome(author, pull):
    return [run["conclusion"] for run in author.repository.check_runs], len(pull.reviews), len(pull.comments)


def test_a_forged_delivery_is_refused(github, server):
    assert github.send("ping", b"{}", "forged").status_code == 401
    assert github.send("ping", b"{}", github.app.webhook_secret).status_code == 200


def test_the_queue_tries_again_after_a_rate_limit_and_a_502(github, server, author):
    github.state.faults.append(Fault("POST .*/check-runs", lambda: ("", 429, {"Retry-After": "1"})))
    github.state.faults.append(Fault("POST .*/reviews", lambda: ("<html>", 502), after=True))
    server.verdict(author, pull := author.open_pull(FAULT))
    assert (outcome(author, pull), github.state.faults) == ((["failure"], 1, 1), [])


def test_a_restart_finishes_what_a_kill_broke_off(github, server, author):
    with held_at_review(github, server, author) as pull:
        server.kill()
    server.start()
    server.verdict(author, pull)
    assert outcome(author, pull) == (["failure"], 1, 1)
    server.wait_for(lambda: not Queue(server.data_dir).ledger.job_keys(), "the job to end")


def test_one_worker_has_a_pull_request_while_another_goes_on(github, server, author):
    with held_at_review(github, server, author) as pull:
        author.push(pull, {"NOTES.md": "Notes\n"})
        assert server.verdict(author, author.open_pull({"OTHER.md": "Other\n"}))["conclusion"] == "success"
        assert author.latest_run(pull) is None
    assert (server.verdict(author, pull)["conclusion"], len(pull.reviews)) == ("failure", 1)


def test_sigterm_lets_the_job_in_hand_finish(github, server, author):
    with held_at_review(github, server, author) as pull:
        os.kill(server.process.pid, signal.SIGTERM)
    assert (server.process.wait(), outcome(author, pull)) == (0, (["failure"], 1, 1))
    assert "Traceback" not in server.log
    server.start()


def test_sighup_leaves_a_process_that_takes_webhooks(server, author):
    children = Path(f"/proc/{server.process.pid}/task/{server.process.pid}/children")
    if not children.exists():
        pytest.skip("this system does not list a process's children")
    old = server.wait_for(lambda: len(pids := set(children.read_text().split())) == 3 and pids, "the processes")
    os.kill(server.process.pid, signal.SIGHUP)
    server.wait_for(lambda: old.isdisjoint(children.read_text().split()), "the old processes to stop")
    assert server.verdict(author, author.open_pull(FAULT))["conclusion"] == "failure"


def test_ctrl_c_stops_at_once_and_the_job_resumes(github, server, author):
    with held_at_review(github, server, author) as pull:
        os.killpg(server.process.pid, signal.SIGINT)
        assert (server.process.wait(), "Traceback" in server.log) == (0, False)
    server.start()
    server.verdict(author, pull)
    assert outcome(author, pull) == (["failure"], 1, 1)
