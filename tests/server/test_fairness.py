"""Whose job is next, on SQLite and on a real Redis."""

import json
import sqlite3
from contextlib import closing
from dataclasses import replace
from unittest.mock import Mock

import pytest

from bot.github.client.api import PostponedError, UnavailableError
from bot.github.job import Job
from bot.github.reviewer import Reviewer
from bot.server.jobs.dispatch import Dispatcher
from bot.server.jobs.fairness import OVERDUE_SECONDS, Role
from bot.server.jobs.metrics import beat
from bot.server.jobs.queue import Queue
from bot.server.workers.retries import show_run
from tests.server.test_job_store import jobs_run

LABELLED, UNLABELLED = {"relabelled": True, "head": "abc"}, {"relabelled": True}


def job(number, **fields):
    """Pull request 123 is of installation 1, and of its repository 12."""
    return Job(number // 100, number // 10, "example/fleet", number, **fields)


@pytest.fixture
def queue(connect, monkeypatch):
    monkeypatch.setattr("bot.server.jobs.dispatch.UNCLAIMED_SECONDS", 0)
    beat((queue := connect()).storage, "", 1)
    return queue


def add(queue, *numbers, **fields):
    for number in numbers:
        queue.add(job(number, **fields))


def while_running(queue, action):
    """What the action gives while a worker has the next job."""
    results = []
    assert Dispatcher(queue).run_next(lambda entry: results.append(action()) or entry.end())
    return results[0]


def shown(queue, failure=None):
    numbers, reviewer = [], Mock(Reviewer)
    reviewer.show_run.side_effect = failure

    def work(entry):
        numbers.append(entry.job.subject)
        show_run(entry, reviewer, queue.storage.now())

    while Dispatcher(queue, role=Role.API_ONLY).run_next(work):
        pass
    return numbers


def test_installations_take_turns_and_so_do_the_repositories_of_each(queue):
    add(queue, 111, 112, 113, 121, 131, 211, 212, 213)
    assert jobs_run(queue) == [111, 211, 121, 212, 131, 213, 112, 113]


@pytest.mark.parametrize("other", [211, 121])
def test_who_has_a_slow_job_running_goes_after_who_has_none(queue, other):
    add(queue, 111, 112, other, other + 1)
    assert while_running(queue, lambda: jobs_run(queue)) == [other, other + 1, 112]


def test_urgent_work_goes_first_and_rechecks_last(queue):
    add(queue, 111, recheck=True)
    add(queue, 112, quiet=True)
    add(queue, 113)
    add(queue, 114, kind="group")
    add(queue, 115, **UNLABELLED)
    add(queue, 116, **LABELLED)
    assert jobs_run(queue) == [116, 114, 115, 113, 111, 112]


def test_a_fresh_request_upgrades_a_recheck_and_a_late_webhook_does_not_demote_a_label(queue):
    add(queue, 111, 112, recheck=True)
    add(queue, 113, **LABELLED)
    add(queue, 112, 113)
    assert queue.entry(job(113).key).job == job(113, **LABELLED)
    assert jobs_run(queue) == [113, 112, 111]


def test_an_overdue_recheck_gets_a_turn_among_fresh_jobs(queue):
    queue.add(job(111, recheck=True), delay=-OVERDUE_SECONDS - 1)
    add(queue, *range(112, 119))
    assert jobs_run(queue).index(111) == 4


def test_a_reserve_runs_only_its_own_jobs_and_only_while_no_worker_is_free(queue):
    def in_reserve():
        return jobs_run(queue, Role.URGENT_RESERVE), jobs_run(queue, Role.INSTALLATION_RESERVE)

    add(queue, 111, **LABELLED)
    add(queue, 112, 121, 211)
    add(queue, 311, recheck=True)
    add(queue, 113, kind="group")
    add(queue, 114, **UNLABELLED)
    add(queue, 115, **LABELLED)
    assert in_reserve() == ([], [])
    assert while_running(queue, in_reserve) == ([113, 114], [211, 311])


@pytest.mark.parametrize(("fields", "in_reserve"), [({}, [211]), ({"recheck": True}, [])])
def test_a_recheck_gets_the_reserve_if_the_fresh_jobs_of_another_installation_keep_it_waiting(
    queue, fields, in_reserve
):
    add(queue, 111, 112, **fields)
    add(queue, 211, recheck=True)
    assert while_running(queue, lambda: jobs_run(queue, Role.INSTALLATION_RESERVE)) == in_reserve


@pytest.mark.parametrize("fields", [{}, LABELLED, UNLABELLED])
def test_a_run_is_shown_after_all_if_the_worker_that_took_its_job_failed(queue, fields):
    add(queue, 111, **fields)
    assert Dispatcher(queue).run_next(lambda entry: entry.put_off(entry.progress, 0))
    assert (shown(queue), shown(queue)) == ([111], [])


def test_a_run_is_shown_once_for_each_job_that_someone_awaits_and_labels_go_first(queue):
    add(queue, 111, 112, 211)
    add(queue, 113, recheck=True)
    add(queue, 114, quiet=True)
    add(queue, 115, kind="push")
    add(queue, 116, kind="group")
    add(queue, 117, **LABELLED)
    assert (shown(queue), shown(queue), len(queue.job_keys())) == ([117, 116, 211, 111, 112], [], 8)


def test_a_job_in_hand_needs_no_run_shown_but_a_label_on_it_does(queue):
    def label():
        before = shown(queue)
        add(queue, 111, **LABELLED)
        return before, shown(queue)

    add(queue, 111)
    assert (while_running(queue, label), jobs_run(queue)) == (([], [111]), [111])


def test_no_worker_takes_a_job_while_its_run_is_being_shown(queue):
    taken = []
    add(queue, 111, 112)
    Dispatcher(queue, role=Role.API_ONLY).run_next(lambda _: taken.extend(jobs_run(queue)))
    assert taken == [112]


def test_a_run_that_cannot_be_shown_waits_and_its_job_does_not(queue):
    add(queue, 111, 112)
    assert shown(queue, UnavailableError("502"))[:2] == [111, 112]
    assert (queue.entry(job(111).key).lacks_run_since > 0, jobs_run(queue)) == (True, [111, 112])


def test_a_rate_limit_stops_the_showing_of_runs_for_its_installation(queue):
    add(queue, 111, 112, 211)
    assert shown(queue, [PostponedError("limit", 300), None]) == [111, 211]


def test_choosing_reads_no_more_for_a_long_queue(queue, monkeypatch):
    for number in range(300):
        queue.add(replace(job(111), subject=number))
    add(queue, 211, **UNLABELLED)
    listed, oldest_keys = [], queue.storage.oldest_keys
    monkeypatch.setattr(queue.storage, "oldest_keys", lambda *asked: listed.extend(keys := oldest_keys(*asked)) or keys)
    monkeypatch.setattr(queue.storage, "read", read := Mock(wraps=queue.storage.read))
    while_running(queue, lambda: while_running(queue, lambda: None))
    assert (len(listed) < 50, read.call_count) == (True, 2)


def stored_without_flows(number):
    """The text that format 2 had for a job before there were flows."""
    fields = {"installation_id": number // 100, "repository_id": number // 10, "repository": "example/fleet"}
    fields |= {"subject": number, "quiet": False, "kind": "review", "branch": "", "base": "", "withdrawn": False}
    progress = {"heads": [], "failures": 0, "trouble": "", "repeats": 0, "interruptions": 0, "not_before": 0}
    fields |= {"head": "", "sender": "", "run_id": 0}
    return json.dumps({"job": fields, "request_id": "1", "delivery": "", "progress": progress, "pushed": ""})


def store_as_an_older_machine(redis, number):
    redis.client.hset(f"preflux:job:{job(number).key}", mapping={"text": stored_without_flows(number), "due": number})
    redis.client.zadd("preflux:due", {job(number).key: number})


@pytest.mark.parametrize("in_redis", [False, True])
def test_jobs_from_before_there_were_flows_are_served_fairly_after_a_start(redis, tmp_path, in_redis):
    Queue.prepare(tmp_path, url := redis.url if in_redis else None)
    for number in (111, 112, 211):
        if in_redis:
            store_as_an_older_machine(redis, number)
        else:
            with closing(sqlite3.connect(tmp_path / "queue.sqlite3", isolation_level=None)) as database:
                row = job(number).key, stored_without_flows(number), number
                database.execute("replace into jobs values (?, ?, ?)", row)
    Queue.prepare(tmp_path, url)
    assert jobs_run(Queue(tmp_path, url)) == [111, 211, 112]


def test_a_machine_of_an_older_release_may_add_and_end_jobs_meanwhile(redis, tmp_path):
    add(queue := Queue(tmp_path, redis.url), 111)
    assert json.loads(queue.storage.read(job(111).key).text)["job"] == json.loads(stored_without_flows(111))["job"]
    redis.client.pipeline().delete(f"preflux:job:{job(111).key}").zrem("preflux:due", job(111).key).execute()
    store_as_an_older_machine(redis, 112)
    assert (jobs_run(queue), redis.client.keys("preflux:flow*")) == ([112], [])
