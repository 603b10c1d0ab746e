import pytest
from huey import SqliteHuey

from bot.core.errors import PrefluxError
from bot.github.job import Job
from bot.server.queue import Queue

JOB = Job(1, 2, "example/fleet", 3)


def test_a_job_and_its_progress_outlive_the_process(tmp_path):
    Queue(tmp_path).add(JOB)
    Queue(tmp_path).ledger.entry(JOB.key).remember_head("abc")
    Queue.prepare(tmp_path)
    entry = Queue(tmp_path).ledger.entry(JOB.key)
    assert (entry.job, entry.heads) == (JOB, ("abc",))


def test_requests_that_wait_are_one_job_and_a_later_one_stays(tmp_path):
    ledger = Queue(tmp_path).ledger
    ledger.add(JOB)
    ledger.add(JOB)
    first = ledger.entry(JOB.key)
    ledger.add(JOB)
    first.end()
    second = ledger.entry(JOB.key)
    assert second.request_id > first.request_id
    second.end()
    assert ledger.job_keys() == []


def test_a_queue_of_another_format_is_left_alone(tmp_path):
    storage = SqliteHuey("preflux", filename=str(tmp_path / "queue.sqlite3")).storage
    storage.put_data("format", b"2")
    storage.enqueue(b"task")
    with pytest.raises(PrefluxError, match="has format 2"):
        Queue.prepare(tmp_path)
    assert storage.queue_size() == 1


def test_a_damaged_queue_gets_one_sentence(tmp_path):
    (tmp_path / "queue.sqlite3").write_text("not a database, " * 100)
    with pytest.raises(PrefluxError, match="cannot use the queue"):
        Queue.prepare(tmp_path)
