import re
import socket
import subprocess
from urllib.parse import urlsplit

import pytest

from demo.server import Server
from standin.author import Author
from standin.github import GitHub, loopback_session
from tests.app.fleet import FAULT, MAIN
from tests.server.browser import registration_form


@pytest.fixture
def bare_github(tmp_path):
    with GitHub(tmp_path / "github") as github:
        yield github


def test_from_no_credentials_to_a_review_with_no_restart(bare_github, tmp_path):
    with Server(bare_github, tmp_path) as server, loopback_session() as browser:
        form = {"token": re.search(r"/setup\?token=(\S+)", server.log)[1], "public_url": "https://preflux.example.com"}
        assert "is registered" in browser.post(*registration_form(browser.post(f"{server.url}/setup", form).text)).text
        author = Author(bare_github, bare_github.create_repository())
        author.commit_to_main(MAIN)
        server.verdict(author, pull := author.open_pull(FAULT))
        assert len(author.suggestions(pull)) == 1


@pytest.mark.parametrize(
    ("setting", "complaint"),
    [
        ({}, "cannot listen on 127.0.0.1"),
        ({"PREFLUX_DATA_DIR": "/dev/null/data"}, "cannot write to /dev/null/data"),
        ({"GITHUB_APP_ID": "1"}, "lack GITHUB_PRIVATE_KEY"),
    ],
)
def test_a_server_that_cannot_start_says_why_in_one_line(bare_github, tmp_path, setting, complaint):
    server = Server(bare_github, tmp_path)
    with socket.create_server(("127.0.0.1", urlsplit(server.url).port)):
        run = subprocess.run(server.arguments, env=server.environment | setting, capture_output=True, text=True)
    assert (run.returncode, len(run.stderr.splitlines())) == (2, 1)
    assert complaint in run.stderr
