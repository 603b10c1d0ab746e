"""The processes of a deployment, beside `demo.server.Server`. The tests use them too."""

from __future__ import annotations

import subprocess
import time
from contextlib import suppress
from pathlib import Path
from typing import Self

import psutil
import redis

from demo.command import Command, free_port
from demo.server import Server
from scripts.servers import redis_server

QUEUES = ("sqlite", "redis")


class Redis:
    """A real redis-server on loopback, which keeps its data over a restart."""

    PASSWORD = "hush-of-redis"

    def __init__(self, directory: Path) -> None:
        self._directory, self._port = directory, free_port()
        self.url = f"redis://:{self.PASSWORD}@127.0.0.1:{self._port}/0"
        self.client = redis.Redis.from_url(self.url, decode_responses=True)

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    def start(self) -> None:
        self._directory.mkdir(parents=True, exist_ok=True)
        options = f"--bind 127.0.0.1 --port {self._port} --requirepass {self.PASSWORD} --appendonly yes"
        command = [str(redis_server()), *options.split(), "--appendfsync", "always"]
        self._process = subprocess.Popen(command, cwd=self._directory, stdout=subprocess.DEVNULL)
        while self._process.poll() is None:
            with suppress(redis.ConnectionError):
                self.client.ping()
                return
            time.sleep(0.02)
        raise RuntimeError("redis-server did not start")

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()


class Machine(Command):
    """`preflux worker`, which shares nothing with the server but its settings."""

    def __init__(self, server: Server, directory: Path) -> None:
        super().__init__("worker", directory, server.environment)


def workers_of(supervisor: int) -> list[psutil.Process]:
    """Its children, but for the one that listens."""
    workers = []
    for child in psutil.Process(supervisor).children():
        with suppress(psutil.NoSuchProcess):
            listens = any(each.status == psutil.CONN_LISTEN for each in child.net_connections())
            if not listens and child.status() != psutil.STATUS_ZOMBIE:
                workers.append(child)
    return workers


def resident_bytes(supervisor: int) -> int:
    """Of the processes that last: the supervisor, its children, and the helper that each worker keeps."""
    family = [root := psutil.Process(supervisor)]
    total = 0
    for child in root.children():
        with suppress(psutil.NoSuchProcess):
            family += [child, *(each for each in child.children() if each.name() != "git")]
    for process in family:
        with suppress(psutil.NoSuchProcess):
            total += process.memory_info().rss
    return total
