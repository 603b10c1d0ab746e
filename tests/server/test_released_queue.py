"""queue_format_2.sql has rows of the file that the build at 526a00c left when it was killed. Never regenerate it."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from bot.github.job import Job, Progress
from bot.server.jobs.dispatch import Dispatcher
from bot.server.jobs.queue import Queue

DUMP = Path(__file__).with_name("queue_format_2.sql").read_text()


@pytest.mark.parametrize("place", ["sqlite", "redis", "moved to redis"])
def test_each_job_of_the_released_queue_is_run_as_it_was_stored(redis, tmp_path, place):
    with closing(sqlite3.connect(":memory:" if place == "redis" else tmp_path / "queue.sqlite3")) as database:
        database.executescript(DUMP)
        with database:
            database.execute("update jobs set due = 1")  # whatever this machine's clock says
        rows = database.execute("select key, text, due from jobs").fetchall()
    if place == "redis":  # that build stored the same text there
        redis.client.set("preflux:format", 2)
        for key, text, due in rows:
            redis.client.hset(f"preflux:job:{key}", mapping={"text": text, "due": due})
            redis.client.zadd("preflux:due", {key: due})
    url = None if place == "sqlite" else redis.url
    Queue.prepare(tmp_path, url)
    queue, run = Queue(tmp_path, url), {}

    def work(entry):
        run[entry.job.key] = entry.job, entry.request_id, entry.progress
        entry.end()

    while Dispatcher(queue).run_next(work):
        pass

    stored = {key: json.loads(text) for key, text, _ in rows}
    assert (run.keys(), queue.job_keys()) == (stored.keys(), [])
    assert {job.kind for job, _, _ in run.values()} == {"review", "push", "group", "fixes"}
    for key, each in stored.items():
        progress = Progress(**each["progress"] | {"heads": tuple(each["progress"]["heads"])})
        assert run[key] == (Job(**each["job"]), each["request_id"], progress)  # the id finds a half-done run again
