"""Stops a worker at a chosen request, for as long as a test needs."""

import threading
from contextlib import contextmanager

from flask import g

from standin.faults import Fault
from tests.app.fleet import FAULT


@contextmanager
def unanswered(github, author, pattern):
    """GitHub stores the next such request and, until the block ends, does not answer. Yields whether it has come."""
    reached, release = threading.Event(), threading.Event()

    def trickle(body):
        """Blanks keep the worker from timing out, however slow the machine makes the block."""
        reached.set()
        while not release.wait(1):
            yield b" "
        yield body

    def hold():
        return trickle(g.real_answer.get_data()), g.real_answer.status_code

    own = pattern.replace(".*", f"/api/v3/repos/{author.repository.full_name}.*")
    github.state.faults.append(Fault(own, hold, after=True))
    try:
        yield reached.is_set
    finally:
        release.set()


@contextmanager
def held(github, server, author, pattern="POST .*/reviews"):
    """A pull request whose review waits for the answer to that request."""
    with unanswered(github, author, pattern) as has_come:
        pull = author.open_pull(FAULT | {"NUMBER.md": str(len(author.repository.pulls))})
        server.wait_for(has_come, "the request")
        yield pull


def outcome(author, pull):
    return [run["conclusion"] for run in author.runs_on(pull.head)], len(pull.reviews), len(pull.comments)
