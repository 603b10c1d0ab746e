"""A program that is stuck must not keep a clone's lock."""

import subprocess
import sys
import threading
from pathlib import Path

import pytest

from bot.github import programs
from bot.github.analysis.isolation import run_isolated
from bot.github.client.api import PostponedError
from tests.github.test_isolation import ends, wait_for

STUCK = "sleep 600 & echo $$ $! > new; mv new pids; kill -STOP $$"


def run_stuck(directory, timeout=600):
    programs.run(["/bin/sh", "-c", STUCK], cwd=Path(directory), env={"PATH": "/usr/bin:/bin"}, timeout=timeout)


def have_ended(directory):
    return [ends(int(pid)) for pid in (directory / "pids").read_text().split()]


def test_past_the_timeout_all_of_it_is_ended(tmp_path, monkeypatch):
    def communicate(*_, timeout):
        wait_for((tmp_path / "pids").exists)
        raise subprocess.TimeoutExpired("sh", timeout)

    monkeypatch.setattr(subprocess.Popen, "communicate", communicate)
    with pytest.raises(subprocess.TimeoutExpired):
        run_stuck(tmp_path)
    assert have_ended(tmp_path) == [True, True]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux ends it")
def test_all_of_it_ends_with_the_worker(tmp_path):
    script = "import sys; from tests.github.test_programs import run_stuck; run_stuck(sys.argv[1])"
    with subprocess.Popen([sys.executable, "-c", script, tmp_path], cwd=Path(__file__).parents[2]) as worker:
        wait_for((tmp_path / "pids").exists)
        worker.kill()
    assert have_ended(tmp_path) == [True, True]


def compute_for_ever():
    while True:
        pass


def test_an_analysis_counts_only_for_the_thread_that_waits_for_it():
    seen = []

    def is_wanted():
        seen.append([programs.cpu_seconds_for(each) for each in (threading.current_thread(), threading.Thread())])
        return not seen[-1][0] > seen[0][0]

    with pytest.raises(PostponedError):
        run_isolated(compute_for_ever, is_wanted)
    assert (seen[-1][1], programs.cpu_seconds_for(threading.current_thread())) == (0, 0)
