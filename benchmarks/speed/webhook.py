"""Times reviews by a real `preflux serve`, from the webhook to the finished check, against the stand-in.

The requests that it counts are those to the API, without git's and the sweep's.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from benchmarks.speed.fleet import Files
from benchmarks.speed.measure import Sample, WrongResultError, measured
from bot.server.manifest import manifest
from demo.server import Server
from standin.author import Author
from standin.github import GitHub, loopback_session
from standin.protocol import API
from standin.state import Json, Pull

_SWEEP_STARTS = f"GET {API}/app/installations"
_WARMING_PULLS = 2
"""At once, so that each worker has had one."""


class Reviews:
    """The server starts with the first review, and ends with `stack`."""

    def __init__(self, files: Mapping[str, bytes], changes: Iterator[Files], directory: Path, stack: ExitStack) -> None:
        self._files, self._changes, self._directory, self._stack = files, changes, directory, stack

    def review(self) -> Sample:
        github, server, author = self._warm
        # The stand-in's own work on the commit is not the App's, so the webhook is held until that is done.
        address, github.deliver_to = github.deliver_to, ""
        pull = author.open_pull(next(self._changes))
        github.deliver_to, earlier = address, len(github.state.requests)

        def deliver_and_wait() -> Json:
            author.announce(pull, "opened")
            return server.verdict(author, pull)

        run, sample = measured(deliver_and_wait)
        _expect_to_pass(run, pull)
        _wait_until_idle(server)
        asked = [line for line, _ in github.state.requests[earlier:] if line.partition(" ")[2].startswith(API)]
        if _SWEEP_STARTS in asked:  # its requests look like a review's, so this sample is no good
            _wait_until_idle(server, sweeps=sum(line == _SWEEP_STARTS for line, _ in github.state.requests))
            return self.review()
        return replace(sample, requests=len(asked))

    @cached_property
    def _warm(self) -> tuple[GitHub, Server, Author]:
        github = self._stack.enter_context(GitHub(self._directory / "github"))
        github.register(manifest(github.url, github.url))
        (home := self._directory / "server").mkdir()
        server = self._stack.enter_context(Server(github, home))
        _wait_until_idle(server, sweeps=1)
        author = Author(github, github.create_repository())
        author.commit_to_main(self._files)
        for pull in [author.open_pull(next(self._changes)) for _ in range(_WARMING_PULLS)]:
            _expect_to_pass(server.verdict(author, pull), pull)
        _wait_until_idle(server)
        return github, server, author


def _expect_to_pass(run: Json, pull: Pull) -> None:
    """It is neutral when the change is to a HelmRelease whose chart cannot be fetched offline."""
    title = run["output"]["title"]
    if run["conclusion"] not in ("success", "neutral") or pull.comments or "changed object" not in title:
        raise WrongResultError(f"a harmless change to an object ended as {run['conclusion']}: {title}")


def _wait_until_idle(server: Server, sweeps: int = 0) -> None:
    def is_idle() -> bool:
        with loopback_session() as session:
            families = text_string_to_metric_families(session.get(f"{server.url}/metrics", timeout=60).text)
        values = {(each.name, *each.labels.values()): each.value for family in families for each in family.samples}
        return values.get(("preflux_jobs", "due")) == 0 and values[("preflux_sweeps_total",)] >= sweeps

    server.wait_for(is_idle, "the server to have nothing to do")
