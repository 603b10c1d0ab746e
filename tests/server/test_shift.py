import threading

import pytest

from bot.github.job import Job
from bot.server.credential_store import CredentialStore
from bot.server.queue import Queue
from bot.server.settings import Settings
from bot.server.shift import Shift

JOB = Job(1, 2, "example/fleet", 3)


@pytest.mark.parametrize(("limit", "interruptions"), [("STUCK_SECONDS", 1), ("GRACE_SECONDS", 0)])
def test_a_job_that_hangs_is_left_and_blamed_only_if_the_server_was_not_stopping(
    world, tmp_path, monkeypatch, limit, interruptions
):
    reached, release = threading.Event(), threading.Event()
    monkeypatch.setattr("bot.server.shift.Reviewer.bring_up_to_date", lambda *_: reached.set() or release.wait())
    settings, queue = Settings("", 0, tmp_path, world.github.api_url, world.credentials), Queue(tmp_path)
    queue.ledger.add(JOB)

    def keep_going():
        if reached.is_set():
            monkeypatch.setattr(f"bot.server.shift.{limit}", 0)
        return not reached.is_set() or limit == "STUCK_SECONDS"

    try:
        Shift(settings, CredentialStore(settings), queue).run("own", 1, keep_going)
        assert queue.ledger.entry(JOB.key).progress.interruptions == interruptions
    finally:
        release.set()
