"""A real `preflux serve` process that knows no GitHub but the stand-in. The end-to-end tests use it too."""

from __future__ import annotations

import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from bot.core.errors import PrefluxError
from demo.command import Command, free_port
from standin.author import Author
from standin.github import GitHub, loopback_session
from standin.state import Json, Pull

T = TypeVar("T")

_PATIENCE_SECONDS = 300


class Server(Command):
    def __init__(self, github: GitHub, directory: Path) -> None:
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(("GITHUB_", "REDIS_"))}
        super().__init__("serve", directory, inherited)
        port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        github.deliver_to = f"{self.url}/webhook"
        self.environment |= {
            "GITHUB_API_URL": github.api_url,
            "HOST": "127.0.0.1",
            "PORT": str(port),
            "PREFLUX_OFFLINE": "1",
            "no_proxy": "127.0.0.1",
        }
        if app := github.state.app:
            self.environment["GITHUB_APP_ID"] = str(app.id)
            self.environment["GITHUB_PRIVATE_KEY"] = app.pem
            self.environment["GITHUB_WEBHOOK_SECRET"] = app.webhook_secret or ""

    def start(self) -> None:
        super().start()
        try:
            self.wait_for(self._is_healthy, "the server to start")
        except BaseException:
            self.kill()
            raise

    def wait_for(self, probe: Callable[[], T | None], what: str) -> T:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not (result := probe()):
            if self.process.poll() is not None or time.monotonic() > deadline:
                last_words = self.log.strip().rpartition("\n")[2]
                raise PrefluxError(f"gave up waiting for {what}; the server's log ends: {last_words}")
            time.sleep(0.03)
        return result

    def verdict(self, author: Author, pull: Pull) -> Json:
        """Wait for the check on the pull request's head to end."""

        def finished() -> Json | None:
            run = author.latest_run(pull)
            return run if run and run["conclusion"] not in (None, "cancelled") else None

        return self.wait_for(finished, "the check to finish")

    def _is_healthy(self) -> bool:
        with suppress(OSError), loopback_session() as session:
            return session.get(f"{self.url}/healthz", timeout=10).ok
        return False
