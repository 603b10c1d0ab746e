"""A stand-in with an App and a repository, for tests that talk to it without a server of preflux's."""

import pytest

from bot.github.client.auth import App, Credentials
from bot.server.manifest import manifest
from standin.author import Author
from standin.faults import Fault
from standin.github import GitHub


class World:
    """Its App subscribes to no event, so no webhook is sent."""

    def __init__(self, github: GitHub):
        self.github, self.state = github, github.state
        github.register(manifest(github.url, github.url) | {"default_events": []})
        self.credentials = Credentials(github.app.id, github.app.pem, github.app.webhook_secret)
        self.app = App(github.api_url, self.credentials)
        self.repository = github.create_repository()
        self.author = Author(github, self.repository)
        self.author.commit_to_main({"README.md": "Fleet\n"})

    def fail(self, pattern, *answer, after=False):
        self.state.faults.append(Fault(pattern, lambda: answer, after))

    def count(self, method, ending):
        return sum(asked.startswith(method) and asked.endswith(ending) for asked, _ in self.state.requests)


@pytest.fixture
def world(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with GitHub(tmp_path / "github") as github:
        yield World(github)
