"""A real `preflux serve` process and the stand-in, shared by a module's tests. Each test has its own repository."""

import pytest

from bot.server.manifest import manifest
from demo.server import Server
from standin.author import Author
from standin.github import GitHub
from tests.app.fleet import MAIN


@pytest.fixture(scope="module")
def github(tmp_path_factory):
    with GitHub(tmp_path_factory.mktemp("github")) as github:
        github.register(manifest(github.url, github.url))
        yield github


@pytest.fixture(scope="module")
def server(github, tmp_path_factory):
    with Server(github, tmp_path_factory.mktemp("server")) as server:
        yield server


@pytest.fixture
def author(github, server):
    author = Author(github, github.create_repository())
    author.commit_to_main(MAIN)
    github.state.refusals.clear()
    yield author
    assert github.state.refusals == []
    said = server.log.encode() + b"".join(body for _, body in github.state.requests)
    assert not [token for token in list(github.state.tokens) if token.encode() in said]  # a sweep may add one
