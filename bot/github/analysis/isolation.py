"""Runs an analysis in a process of its own, which can be ended.

multiprocessing's fork server would inherit the App's key with the environment, and share the server's signals.
"""

from __future__ import annotations

import atexit
import logging
import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar, cast

from bot.core.errors import PrefluxError
from bot.core.source.git import GitError
from bot.github.analysis.fork_server import Call, Crashed, Died, Returned, serve
from bot.github.client.api import PostponedError, UnavailableError
from bot.github.programs import waiting_for

T = TypeVar("T")

MOST_SECONDS = 900
MOST_BYTES = 4 << 30
_POLL_SECONDS = 0.2
_WITHHELD = ("GITHUB_", "REDIS_")

log = logging.getLogger(__name__)


class _ForkServer:
    """In a session of its own, so that a signal to the server's group lets the running review finish."""

    def __init__(self) -> None:
        self.connection, theirs = multiprocessing.Pipe()
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-c", f"from {serve.__module__} import serve; serve({theirs.fileno()})"],
                env=_environment() | {"PYTHONPATH": os.pathsep.join(sys.path)},
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )

    def ask(self, request: Call, is_wanted: Callable[[], bool]) -> object:
        """None once it is not wanted. The fork server keeps running, since the job that took over needs it."""
        deadline = time.monotonic() + MOST_SECONDS
        with suppress(ConnectionError):  # then it has died, which shows below
            self.connection.send(request)
        while not self.connection.poll(_POLL_SECONDS):
            if not is_wanted():
                with suppress(EOFError, OSError):
                    self.connection.send(None)
                    self.connection.recv_bytes()
                return None
            if time.monotonic() > deadline:
                raise PrefluxError(f"the analysis took longer than the limit of {MOST_SECONDS} seconds")
        try:
            return self.connection.recv()
        except (EOFError, OSError):
            return Died(self.process.wait())

    def stop(self) -> None:
        self.connection.close()
        self.process.wait()


_idle: list[_ForkServer] = []
os.register_at_fork(after_in_child=_idle.clear)


@atexit.register
def _stop_idle_servers() -> None:
    while _idle:
        _idle.pop().stop()


def start_fork_server(count: int = 1) -> None:
    """One for each analysis that may run at a time, ahead of the first, so that they have time to warm up."""
    _idle.extend([_free_server() for _ in range(count)])


def run_isolated(call: Callable[[], T], is_wanted: Callable[[], bool]) -> T:
    """`call` and its result must pickle. Raises PrefluxError past a limit, and PostponedError once it is not wanted."""
    request = Call(pickle.dumps(call), _environment(), MOST_BYTES)
    server = _free_server()
    try:
        with waiting_for(server.process.pid):
            answer = server.ask(request, is_wanted)
    except BaseException:
        server.stop()
        raise
    _idle.append(server)
    match answer:
        case Returned():
            return cast(T, answer.value)
        case GitError():  # the next try's fetch replaces a damaged repository
            raise UnavailableError(str(answer))
        case PrefluxError():
            raise answer
        case Crashed(kind="MemoryError"):
            raise PrefluxError(f"the analysis needed more than the limit of {MOST_BYTES / 2**30:g} GB of memory")
        case Crashed():
            log.error("the analysis crashed", exc_info=Exception(f"\n{answer.frames}{answer.kind}"))
            raise PrefluxError(f"preflux crashed with {answer.kind}")
        case Died(status) if -status in (signal.SIGTERM, signal.SIGKILL):
            # A service manager signals every process of a service, and the kernel picks any when memory is short.
            raise UnavailableError(f"the analysis was stopped by {signal.Signals(-status).name}")
        case Died(status):
            raise PrefluxError(f"the analysis ended without a result (status {status})")
    raise PostponedError("the analysis is no longer wanted", seconds=0)


def _free_server() -> _ForkServer:
    with suppress(IndexError):
        while (server := _idle.pop()).process.poll() is not None:
            server.stop()
        return server
    return _ForkServer()


def _environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if not name.startswith(_WITHHELD)}
