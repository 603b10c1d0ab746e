"""Runs the stand-in, and delivers its webhooks."""

from __future__ import annotations

import hmac
import json
import logging
import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self

import requests
from werkzeug.serving import make_server

from standin import shapes
from standin.git import Git
from standin.state import INSTALLATION_ID, PERSON, App, Installation, Json, Repository, State
from standin.web import create_app


class GitHub:
    def __init__(self, directory: Path) -> None:
        self.state = State(echo=self._echo)
        self._directory = directory
        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        self._server = make_server("127.0.0.1", 0, create_app(self.state), threaded=True)
        self.url = f"http://127.0.0.1:{self._server.port}"
        self.api_url = f"{self.url}/api/v3"
        self.deliver_to = ""
        """Where webhooks go; while it is empty, they are lost. An App's own hook URL is never contacted."""
        self._held: list[tuple[str, bytes]] | None = None

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, kwargs={"poll_interval": 0.02}, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()

    @property
    def app(self) -> App:
        assert self.state.app, "no App is registered"
        return self.state.app

    def register(self, manifest: Json) -> App:
        """Register an App with the manifest's permissions and events, as its owner could by hand."""
        permissions, events = dict(manifest["default_permissions"]), list(manifest.get("default_events", []))
        hook_url = manifest.get("hook_attributes", {}).get("url")
        self.state.app = App(next(self.state.ids), "preflux-example", permissions, events, hook_url)
        return self.state.app

    def install(self) -> Installation:
        """On one more account."""
        number = next(self.state.ids)
        installation = self.state.installations[number] = Installation(number, f"example-{number}")
        return installation

    def create_repository(self, installation_id: int = INSTALLATION_ID, *, private: bool = True) -> Repository:
        """An empty repository on which the App is installed."""
        number = next(self.state.ids)
        self._directory.mkdir(parents=True, exist_ok=True)
        name = f"{self.state.installations[installation_id].account}/fleet-{number}"
        git = Git(self._directory / f"{number}.git")
        repository = Repository(number, name, self.url, git, installation_id, private)
        self.state.repositories[repository.full_name] = repository
        return repository

    def rename(self, repository: Repository, full_name: str) -> None:
        repository.former_names.append(repository.full_name)
        self.state.repositories[full_name] = self.state.repositories.pop(repository.full_name)
        repository.full_name = full_name

    @contextmanager
    def disordered(self) -> Iterator[None]:
        """The webhooks of the block come after it, newest first, and each twice."""
        held: list[tuple[str, bytes]] = []
        self._held = held
        try:
            yield
        finally:
            self._held = None
        for event, body in held[::-1] * 2:
            self.send(event, body, self.app.webhook_secret or "")

    def deliver(self, event: str, repository: Repository, payload: Json) -> int | None:
        """The App's answer; None if nothing was sent. Like GitHub, this never tries twice."""
        installation = self.state.installations.get(repository.installation_id)
        is_listening = self.deliver_to and self.app.hook_url and event in self.app.events
        if not is_listening or not installation or installation.suspended_at:
            return None
        common = {"repository": repository.as_json(), "installation": {"id": installation.id, "node_id": "node"}}
        body = json.dumps(common | payload | {"sender": shapes.user(payload.get("sender", PERSON))}).encode()
        if self._held is not None:
            self._held.append((event, body))
            return None
        return self.send(event, body, self.app.webhook_secret or "").status_code

    def _echo(self, event: str, repository: Repository, payload: Json) -> None:
        def deliver() -> None:
            with suppress(OSError):
                self.deliver(event, repository, payload | {"sender": self.app.user})

        threading.Thread(target=deliver, daemon=True).start()

    def send(self, event: str, body: bytes, secret: str) -> requests.Response:
        headers = {
            "Content-Type": "application/json",
            "X-GitHub-Event": event,
            "X-GitHub-Delivery": str(uuid.uuid4()),
            "X-Hub-Signature-256": "sha256=" + hmac.new(secret.encode(), body, "sha256").hexdigest(),
        }
        entry = {"event": event, "delivered_at": self.state.now(), "status_code": 0, "status": "failed to connect"}
        entry |= shapes.DELIVERY | {"id": next(self.state.ids), "guid": headers["X-GitHub-Delivery"]}
        try:
            with loopback_session() as session:
                reply = session.post(self.deliver_to, body, headers=headers, timeout=10)
            status = "OK" if reply.ok else f"Invalid HTTP Response: {reply.status_code}"
            entry.update(status_code=reply.status_code, status=status)
            return reply
        finally:
            self.state.deliveries.append(entry)


def loopback_session() -> requests.Session:
    session = requests.Session()
    session.trust_env = False  # a proxy cannot reach loopback
    return session
