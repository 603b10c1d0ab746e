"""The job store and the queue, on SQLite and on a real Redis."""

import json
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest
from redis.lock import Lock

from bot.core.errors import PrefluxError
from bot.github.job import Job, Progress
from bot.server.jobs.dispatch import Dispatcher
from bot.server.jobs.fairness import Role
from bot.server.jobs.queue import Queue
from bot.server.jobs.storage.base import JobRow, LeaseLostError

JOB = Job(1, 2, "example/fleet", 3)


def jobs_run(queue, role=Role.WORKER):
    """The subjects of the jobs that a worker would get now, in order."""
    subjects, dispatcher = [], Dispatcher(queue, role=role)
    while dispatcher.run_next(lambda entry: subjects.append(entry.job.subject) or entry.end()):
        pass
    return subjects


def test_a_job_and_its_progress_outlive_the_process(connect):
    connect().add(job := replace(JOB, quiet=True), "guid")
    connect().entry(JOB.key).remember_head("abc")
    entry = connect().entry(JOB.key)
    assert (entry.job, entry.delivery, entry.progress.heads) == (job, "guid", ("abc",))


def test_a_pushed_head_is_stored_beside_the_keys_that_format_2_gives_a_job(connect):
    connect().add(job := replace(JOB, pushed="abc"))
    entry = connect().entry(JOB.key)
    assert entry.job == job
    assert "pushed" not in json.loads(connect().storage.read(JOB.key).text)["job"]


def test_requests_that_wait_are_one_job_and_a_later_one_stays(connect):
    jobs = connect()
    jobs.add(JOB)
    jobs.add(JOB)
    first = jobs.entry(JOB.key)
    assert not first.is_superseded()
    jobs.add(JOB)
    assert first.is_superseded()
    first.end()
    second = jobs.entry(JOB.key)
    assert second.request_id != first.request_id
    second.end()
    assert jobs.job_keys() == []


@pytest.mark.parametrize("push_comes_first", [False, True])
def test_a_newer_request_inherits_only_the_heads(connect, push_comes_first):
    queue = connect()
    queue.add(JOB)
    old = queue.entry(JOB.key)
    steps = [lambda: old.put_off(Progress(("abc",), 5, "x", 5, 2), 300), lambda: queue.add(JOB)]
    for step in reversed(steps) if push_comes_first else steps:
        step()
    assert queue.entry(JOB.key).progress == Progress(heads=("abc",))
    assert jobs_run(queue) == [3]


def test_a_recheck_gives_way_to_a_fresh_request_whichever_comes_first(connect):
    queue, fresh, recheck = connect(), replace(JOB, pushed="abc"), replace(JOB, recheck=True, quiet=True)
    for job in (recheck, fresh, recheck):
        queue.add(job)
    assert queue.entry(JOB.key).job == fresh
    assert jobs_run(queue) == [3]


def test_a_recheck_lets_a_try_end_and_follows_it(connect):
    queue = connect()
    queue.add(JOB)
    running = queue.entry(JOB.key)
    running.save(Progress(interruptions=1))
    queue.add(recheck := replace(JOB, recheck=True))
    assert not running.is_superseded()
    running.end()
    assert queue.entry(JOB.key).job == recheck


def test_moves_of_a_branch_are_one_job_and_one_during_a_try_waits_its_delay(connect):
    queue, moved = connect(), Job(1, 2, "example/fleet", "a", kind="moved", branch="main")
    queue.add(moved)
    queue.add(replace(moved, subject="b"), delay=300)
    running = queue.entry(moved.key)
    running.save(Progress(interruptions=1))
    running.add_job(replace(moved, subject="c"), 300)
    running.end()
    assert (running.job.subject, jobs_run(queue), queue.entry(moved.key).job.subject) == ("b", [], "c")


def test_a_text_is_kept_until_its_time(connect):
    connect().storage.keep("lasting", "text", 300)
    connect().storage.keep("brief", "text", 0)
    while connect().storage.recall("brief"):
        time.sleep(0.001)
    assert connect().storage.recall("lasting") == "text"


def test_jobs_go_oldest_first_and_one_that_waits_holds_up_none(connect):
    queue = connect()
    for number in (9, 3, 5, 9):
        queue.add(replace(JOB, subject=number))
    queue.add(replace(JOB, subject=1), delay=300)
    queue.entry(JOB.key).put_off(Progress(), 300)
    assert (jobs_run(queue), queue.job_keys()) == ([9, 5], ["2-1", "2-3"])


def test_a_rate_limit_holds_back_its_installation_alone(connect):
    queue = connect()
    queue.add(JOB)
    queue.entry(JOB.key).pause_installation(300)
    queue.add(Job(7, 8, "other/fleet", 9))
    assert jobs_run(queue) == [9]
    assert queue.entry(JOB.key).progress.not_before > time.time() + 200


def test_a_job_in_hand_goes_to_no_other_worker_however_many_there_are(connect):
    others = []

    def hold(number):
        connect().add(replace(JOB, subject=number))
        if number == 40:
            others.extend(jobs_run(connect()))
        else:
            assert Dispatcher(connect()).run_next(lambda entry: hold(entry.job.subject + 1))

    hold(1)
    assert others == [40]


def test_workers_that_race_do_each_job_once(connect):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda number: connect().add(replace(JOB, subject=number % 30)), range(60)))
        done = [subject for subjects in pool.map(lambda _: jobs_run(connect()), range(4)) for subject in subjects]
    assert sorted(done) == list(range(30))


def test_a_job_that_this_version_cannot_read_is_kept_and_blocks_nothing(connect):
    queue = connect()
    queue.add(JOB)
    queue.add(replace(JOB, subject=4))
    record = json.loads(queue.storage.read(JOB.key).text)
    record["job"]["of_a_later_version"] = 1
    queue.storage.update(JOB.key, lambda row: JobRow(json.dumps(record), row.due))
    assert (jobs_run(queue), queue.job_keys()) == ([4], [JOB.key])


def test_a_lease_is_renewed_while_it_is_held(redis, tmp_path, monkeypatch):
    monkeypatch.setattr("bot.server.jobs.storage.redis._RENEW_EVERY_SECONDS", 0.01)
    renewals, reacquire = threading.Semaphore(0), Lock.reacquire
    monkeypatch.setattr(Lock, "reacquire", lambda lock: (reacquire(lock), renewals.release()))
    one, other = (Queue(tmp_path, redis.url).storage for _ in range(2))
    with one.lease("job") as confirm:
        for _ in range(3):
            assert renewals.acquire(timeout=60)
        assert redis.client.ttl("preflux:lease:job") > 0
        with other.lease("job") as second:
            assert second is None
        confirm()
    with other.lease("job") as second:
        assert second is not None


def test_a_job_that_redis_evicted_blocks_nothing(redis, tmp_path):
    queue = Queue(tmp_path, redis.url)
    queue.add(JOB)
    redis.client.delete(f"preflux:job:{JOB.key}")
    Dispatcher(queue).run_next(pytest.fail)
    assert queue.job_keys() == []


def test_a_holder_that_has_lost_its_lease_changes_nothing(redis, tmp_path):
    queue = Queue(tmp_path, redis.url)
    queue.add(JOB)

    def work(entry):
        redis.client.set(f"preflux:lease:{JOB.key}", "another worker")
        for step in (entry.is_superseded, entry.end, lambda: entry.remember_head("abc")):
            with pytest.raises(LeaseLostError):
                step()
        entry.end()

    with pytest.raises(LeaseLostError):
        Dispatcher(queue).run_next(work)
    assert (queue.entry(JOB.key).progress.heads, redis.client.get(f"preflux:lease:{JOB.key}")) == ((), "another worker")


@pytest.fixture
def first_format(tmp_path):
    """A dump of the file that version wrote."""
    with closing(sqlite3.connect(tmp_path / "queue.sqlite3", isolation_level=None)) as database:
        database.executescript(Path(__file__).with_name("queue_format_1.sql").read_text())
        yield database


@pytest.mark.usefixtures("first_format")
@pytest.mark.parametrize("moves_to_redis", [False, True])
def test_a_queue_of_the_first_format_opens_with_its_jobs(redis, tmp_path, moves_to_redis):
    url = redis.url if moves_to_redis else None
    for _ in range(2):
        Queue.prepare(tmp_path, url)
    queue = Queue(tmp_path, url)
    entry = queue.entry(JOB.key)
    # The same id, so that its check run is found again.
    assert (entry.job, entry.request_id) == (JOB, "18f48a0626da910132fde2dc")
    assert entry.progress == Progress(("abc",), failures=2, interruptions=1, not_before=4102444800)
    assert jobs_run(queue) == ["a" * 40]
    assert Queue(tmp_path).job_keys() == ([] if moves_to_redis else [JOB.key])


def test_a_queue_of_a_later_format_is_left_alone(first_format, tmp_path):
    first_format.execute("update kv set value = '3' where key = 'format'")
    before = list(first_format.iterdump())
    with pytest.raises(PrefluxError, match="has format 3"):
        Queue.prepare(tmp_path)
    assert list(first_format.iterdump()) == before


def test_a_damaged_queue_gets_one_sentence(tmp_path):
    (tmp_path / "queue.sqlite3").write_text("not a database, " * 100)
    with pytest.raises(PrefluxError, match="cannot use the queue"):
        Queue.prepare(tmp_path)


def test_redis_of_a_later_format_or_with_another_password_is_refused(redis, tmp_path):
    redis.client.set("preflux:format", 3)
    with pytest.raises(PrefluxError, match="has format 3"):
        Queue.prepare(tmp_path, redis.url)
    with pytest.raises(PrefluxError, match="cannot use the queue at REDIS_URL") as raised:
        Queue.prepare(tmp_path, redis.url.replace(redis.PASSWORD, "mistaken"))
    assert "mistaken" not in str(raised.value)
