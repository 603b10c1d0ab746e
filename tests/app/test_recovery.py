import json
import os
import signal
from pathlib import Path

import pytest

from benchmarks.soak.machines import workers_of
from bot.server.jobs.queue import Queue
from standin.faults import Fault
from tests.app.fleet import FAULT
from tests.app.holding import held, outcome


def test_a_forged_delivery_is_refused(github, server):
    assert github.send("ping", b"{}", "forged").status_code == 401
    assert github.send("ping", b"{}", github.app.webhook_secret).status_code == 200


def test_the_queue_tries_again_after_a_rate_limit_and_a_502(github, server, author):
    github.state.faults.append(Fault("POST .*/check-runs", lambda: ("", 429, {"Retry-After": "1"})))
    github.state.faults.append(Fault("POST .*/reviews", lambda: ("<html>", 502), after=True))
    server.verdict(author, pull := author.open_pull(FAULT))
    assert (outcome(author, pull), github.state.faults) == ((["failure"], 1, 1), [])


def test_a_restart_finishes_what_a_kill_broke_off(github, server, author):
    with held(github, server, author) as pull:
        server.kill()
    server.start()
    server.verdict(author, pull)
    assert outcome(author, pull) == (["failure"], 1, 1)
    server.wait_for(lambda: not Queue(server.data_dir).job_keys(), "the job to end")


def test_one_worker_has_a_pull_request_while_another_goes_on(github, server, author):
    with held(github, server, author) as pull:
        author.push(pull, {"NOTES.md": "Notes\n"})
        assert server.verdict(author, author.open_pull({"OTHER.md": "Other\n"}))["conclusion"] == "success"
        assert server.wait_for(lambda: author.latest_run(pull), "the new head's run")["status"] == "queued"
    assert (server.verdict(author, pull)["conclusion"], len(pull.reviews)) == ("failure", 1)


def test_sigterm_lets_the_job_in_hand_finish(github, server, author):
    with held(github, server, author) as pull:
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
    assert (server.verdict(author, pull := author.open_pull(FAULT))["conclusion"], len(pull.comments)) == ("failure", 1)


def test_ctrl_c_stops_at_once_and_the_job_resumes(github, server, author):
    with held(github, server, author) as pull:
        os.killpg(server.process.pid, signal.SIGINT)
        assert (server.process.wait(), "Traceback" in server.log) == (0, False)
    server.start()
    server.verdict(author, pull)
    assert outcome(author, pull) == (["failure"], 1, 1)


def test_a_job_outlives_its_worker(github, server, author):
    with held(github, server, author) as pull:
        for worker in workers_of(server.process.pid):
            worker.kill()
    server.verdict(author, pull)
    assert outcome(author, pull) == (["failure"], 1, 1)


def test_what_happened_while_the_server_was_down_is_found_at_its_start(github, server, author, monkeypatch):
    server.kill()
    monkeypatch.setattr(github, "deliver_to", "")
    old, new = author.open_pull(FAULT), author.open_pull(FAULT | {"NOTES.md": "Notes\n"})
    old.updated_at = 1e9
    server.start()
    for pull in (old, new):
        server.verdict(author, pull)
    assert (outcome(author, old), outcome(author, new)) == ((["failure"], 0, 0), (["failure"], 1, 1))


def test_the_log_is_json_and_each_line_of_a_job_names_its_delivery(server, author):
    def lines():
        whole = [json.loads(line) for line in server.log.rpartition("\n")[0].split("\n")]
        return [line for line in whole if line.get("repository") == author.repository.full_name]

    pull = author.open_pull(FAULT)
    server.wait_for(lambda: any(line.get("outcome") == "done" for line in lines()), "the job to end")
    [(delivery, number)] = {(line["delivery"], line["pull"]) for line in lines()}
    assert (len(delivery), number, len({line["pid"] for line in lines()})) == (36, pull.number, 2)
    assert "kustomize and helm run" in server.log
