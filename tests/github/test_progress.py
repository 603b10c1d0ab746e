"""What a job waits for without hanging, so that /healthz does not have a sound server restarted."""

from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from bot.github.client.api import UnavailableError
from bot.github.clones.kept import locked
from standin.state import INSTALLATION_ID
from tests.app.fleet import FAULT


def only_review(bench, author):
    bench.run()
    pull = author.open_pull(FAULT)
    bench.waiting = {key: each for key, each in bench.waiting.items() if each.job.subject == pull.number}
    [request] = bench.waiting.values()
    return pull, request


def test_each_request_during_an_outage_is_progress(world, bench, author):
    (_, request), notes = only_review(bench, author), []
    request.note_progress = lambda: notes.append(len(world.state.faults))
    for _ in range(3):
        world.fail("/pulls/", "<html>", 502)
    with pytest.raises(UnavailableError):
        bench.run()
    assert notes == [3, 2, 1]


def test_waiting_for_the_fetch_of_another_job_is_progress(world, bench, author, monkeypatch):
    (pull, request), notes = only_review(bench, author), []
    request.note_progress = lambda: notes.append("progress")
    with ExitStack() as other_fetch:
        other_fetch.enter_context(
            locked(bench.directory / f"repositories/{INSTALLATION_ID}/{world.repository.id}.lock")
        )

        def sleep(_):
            notes.append("wait")
            if notes.count("wait") == 3:
                other_fetch.close()

        monkeypatch.setattr("bot.github.clones.kept.time", SimpleNamespace(sleep=sleep))
        assert bench.verdict(pull)["conclusion"] == "failure"
    assert notes[notes.index("wait") :][:5] == ["wait", "progress", "wait", "progress", "wait"]
