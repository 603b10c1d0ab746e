"""How a worker tells a job that hangs from one that takes long."""

import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from bot.github.job import Job
from bot.github.programs import waiting_for
from bot.server.jobs.fairness import Role
from bot.server.jobs.metrics import hung_workers
from bot.server.jobs.queue import Queue
from bot.server.settings import HANG_SECONDS, CredentialStore, ServerSettings
from bot.server.workers.worker import Worker, roles_of

JOB = Job(1, 2, "example/fleet", 3, quiet=True)


@pytest.fixture
def run(world, tmp_path, monkeypatch):
    """Runs a worker on one job. Before each look at that job the next of `steps` passes, in seconds."""
    clock, queue = SimpleNamespace(now=0, sleep=time.sleep, time_ns=time.time_ns), Queue(tmp_path)
    clock.monotonic = lambda: clock.now
    for module in ("workers.worker", "jobs.queue"):
        monkeypatch.setattr(f"bot.server.{module}.time", clock)
    monkeypatch.setattr("bot.server.workers.worker.GRACE_SECONDS", 0)
    monkeypatch.setattr("bot.server.jobs.metrics.BEAT_SECONDS", 300)
    entries, release = [], threading.Event()

    def run(steps, meanwhile, awaited=None):
        def review(_, entry):
            with waiting_for(awaited.pid) if awaited else nullcontext():
                entries.append(entry)
                release.wait()

        def keep_going():
            if entries and steps:
                meanwhile(entries[0])
                clock.now += steps.pop(0)
                return True
            return not entries

        monkeypatch.setattr("bot.github.reviewer.Reviewer.bring_up_to_date", review)
        queue.add(JOB)
        settings = ServerSettings("", 0, tmp_path, world.github.api_url, world.credentials)
        Worker(settings, CredentialStore(settings), queue).run("own", 1, keep_going)
        is_reported = bool(hung_workers(queue.storage.marks()))
        return SimpleNamespace(is_reported=is_reported, blame=queue.entry(JOB.key).progress.interruptions, left=steps)

    yield run
    release.set()


def test_a_job_that_only_waits_is_reported_and_then_its_worker_is_replaced(run):
    result = run([HANG_SECONDS + 1] * 3, lambda entry: entry.is_superseded())
    assert (result.is_reported, result.blame, len(result.left)) == (True, 1, 1)


def test_a_job_that_gets_answers_is_no_hang_nor_to_blame_when_the_server_stops(run):
    result = run([HANG_SECONDS - 1] * 4, lambda entry: entry.note_progress())
    assert (result.is_reported, result.blame, result.left) == (False, 0, [])


@pytest.mark.parametrize("is_its_own", [True, False])
def test_a_long_analysis_is_no_hang_and_hides_none_of_another_job(run, is_its_own):
    command = [sys.executable, "-c", "import sys\nfor _ in sys.stdin: print(sum(range(5_000_000)), flush=True)"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as analysis:

        def compute(_):
            analysis.stdin.write(b"\n")
            analysis.stdout.readline()

        result = run([HANG_SECONDS + 1] * 3, compute, analysis if is_its_own else None)
    assert (result.is_reported, result.blame, len(result.left)) == ((False, 0, 0) if is_its_own else (True, 1, 1))


@pytest.mark.parametrize("workers", [1, 2, 5])
def test_a_server_has_three_reserves_however_many_workers(workers):
    roles = Counter(role for slot in range(1, workers + 1) for role in roles_of(slot, workers))
    assert [roles[role] for role in Role] == [workers, 2, 1, min(workers, 2)]
