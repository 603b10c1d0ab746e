"""The program that each thread is waiting for. Its use of the CPU tells a job that takes long from one that hangs."""

from __future__ import annotations

import os
import signal
import subprocess
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE

import psutil

from bot.core.tools.confinement import lifeline, tie

_awaited: dict[threading.Thread, int] = {}


@contextmanager
def waiting_for(pid: int) -> Iterator[None]:
    _awaited[thread := threading.current_thread()] = pid
    try:
        yield
    finally:
        del _awaited[thread]


def cpu_seconds_for(thread: threading.Thread) -> float:
    """Of the program that it is waiting for, and of all that this has started."""
    seconds = 0.0
    with suppress(KeyError, psutil.Error):
        program = psutil.Process(_awaited[thread])
        for process in program, *program.children(recursive=True):
            with suppress(psutil.Error):  # it has just ended
                seconds += sum(process.cpu_times()[:4])  # its own, and that of its children that have ended
    return seconds


def run(
    command: Sequence[str], *, cwd: Path, env: Mapping[str, str], timeout: float, pass_fds: Sequence[int] = ()
) -> subprocess.CompletedProcess[bytes]:
    """As `subprocess.run`, but nothing of the program outlives the timeout or, on Linux, this process.

    A git that is stuck would otherwise keep its clone's lock from all later jobs.
    """
    with (
        lifeline() as line,
        subprocess.Popen(
            command,
            cwd=cwd,
            env=env,
            stdin=DEVNULL,
            stdout=PIPE,
            stderr=PIPE,
            pass_fds=[line, *pass_fds],
            process_group=0,
        ) as process,
        waiting_for(process.pid),
    ):
        try:
            tie(line, -process.pid)
            output, errors = process.communicate(timeout=timeout)
        except BaseException:
            os.killpg(process.pid, signal.SIGKILL)
            raise
    return subprocess.CompletedProcess(command, process.returncode, output, errors)
