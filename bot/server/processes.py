"""gunicorn as the supervisor of one web process and the workers, so that an analysis never delays a webhook."""

from __future__ import annotations

import os
import socket
from collections.abc import Callable
from typing import Any

from flask import Flask
from gunicorn.app.base import BaseApplication  # type: ignore[import-untyped]
from gunicorn.workers.gthread import ThreadWorker  # type: ignore[import-untyped]

from bot.server.queue import GRACE_SECONDS

_WORKERS = 2

Work = Callable[[Callable[[], bool]], None]
"""Runs jobs for as long as its argument, which it calls several times a second, returns True."""


class Supervisor(BaseApplication):  # type: ignore[misc]
    """Replaces a process that dies, passes signals on, and takes its processes with it if it is killed."""

    def __init__(self, listener: socket.socket, create_app: Callable[[], Flask], work: Work) -> None:
        self._descriptor, self._create_app, self.work = listener.detach(), create_app, work
        super().__init__()

    def load_config(self) -> None:
        options = {
            "bind": f"fd://{self._descriptor}",
            "workers": 1 + _WORKERS,
            "worker_class": Process,
            "threads": 8,
            "pre_fork": _assign_role,
            "graceful_timeout": GRACE_SECONDS + 5,
            "loglevel": "warning",
            "control_socket_disable": True,
        }
        for name, value in options.items():
            if name in self.cfg.settings:  # older versions have no control socket
                self.cfg.set(name, value)

    def load(self) -> Flask:
        return self._create_app()


class Process(ThreadWorker):  # type: ignore[misc]
    serves_web = False

    def run(self) -> None:
        if self.serves_web:
            super().run()
            return
        for listener in self.sockets:
            listener.close()
        self.app.work(self._keep_going)

    def handle_quit(self, *_: object) -> None:
        """Ctrl-C arrives twice, from the terminal and from the supervisor, and can deadlock gunicorn's own handler."""
        os._exit(0)

    def _keep_going(self) -> bool:
        self.notify()
        return bool(self.alive and self.ppid == os.getppid())


def _assign_role(arbiter: Any, process: Process) -> None:
    """After SIGHUP, the processes of the old configuration are still there, but about to be stopped."""
    process.serves_web = not any(other.serves_web and other.cfg is process.cfg for other in arbiter.WORKERS.values())
