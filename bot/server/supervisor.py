"""gunicorn as the supervisor of one web process and the workers, so that an analysis never delays a webhook."""

from __future__ import annotations

import logging
import os
import socket
from collections.abc import Callable
from itertools import count
from typing import Any

from flask import Flask
from gunicorn.app.base import BaseApplication  # type: ignore[import-untyped]
from gunicorn.glogging import Logger  # type: ignore[import-untyped]
from gunicorn.workers.gthread import ThreadWorker  # type: ignore[import-untyped]

from bot.server.workers.worker import GRACE_SECONDS

_WEB_SLOT = 0

Work = Callable[[int, Callable[[], bool]], None]
"""Gets a slot, from 1. Runs jobs for as long as the function, which it calls several times a second, returns True."""


class Supervisor(BaseApplication):  # type: ignore[misc]
    """Replaces a process that dies or hangs, passes signals on, and takes its processes with it if it is killed."""

    def __init__(self, work: Work, workers: int, web: tuple[socket.socket, Callable[[], Flask]] | None = None) -> None:
        self.work, self.first_slot = work, _WEB_SLOT if web else _WEB_SLOT + 1
        self._workers = workers
        self._bind = [f"fd://{web[0].detach()}"] if web else []
        self._create_app = web[1] if web else None
        super().__init__()

    def load_config(self) -> None:
        options = {
            "bind": self._bind,
            "workers": 1 + self._workers - self.first_slot,
            "worker_class": Process,
            "threads": 8,
            "pre_fork": _assign_slot,
            "graceful_timeout": GRACE_SECONDS + 5,
            "logger_class": OwnLog,
            "control_socket_disable": True,
        }
        for name, value in options.items():
            if name in self.cfg.settings:  # older versions have no control socket
                self.cfg.set(name, value)

    def load(self) -> Flask | None:
        return self._create_app() if self._create_app else None


class OwnLog(Logger):  # type: ignore[misc]
    """gunicorn's lines go where ours go, in the same form."""

    def setup(self, _: object) -> None:
        self.loglevel = logging.WARNING
        self.error_log.propagate = True


class Process(ThreadWorker):  # type: ignore[misc]
    slot = _WEB_SLOT

    def load_wsgi(self) -> None:
        if self.slot == _WEB_SLOT:
            super().load_wsgi()

    def run(self) -> None:
        if self.slot == _WEB_SLOT:
            super().run()
            return
        for listener in self.sockets:
            listener.close()
        self.app.work(self.slot, self._keep_going)
        os._exit(0)  # an orderly exit would wait for the threads of a job that is stuck

    def handle_quit(self, *_: object) -> None:
        """Ctrl-C arrives twice, from the terminal and from the supervisor, and can deadlock gunicorn's own handler."""
        os._exit(0)

    def _keep_going(self) -> bool:
        self.notify()
        return bool(self.alive and self.ppid == os.getppid())


def _assign_slot(arbiter: Any, process: Process) -> None:
    """After SIGHUP, the processes of the old configuration are still there, but about to be stopped."""
    taken = {other.slot for other in arbiter.WORKERS.values() if other.cfg is process.cfg}
    process.slot = next(slot for slot in count(arbiter.app.first_slot) if slot not in taken)
