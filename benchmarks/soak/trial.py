"""One run of the soak, on one kind of queue."""

from __future__ import annotations

import random
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil
import requests

from benchmarks.soak.bases import Base
from benchmarks.soak.machines import Machine, Redis, resident_bytes, workers_of
from benchmarks.soak.stories import Story, draw_story
from bot.server.jobs.queue import Queue
from bot.server.manifest import manifest
from demo.server import Server
from standin.author import Author
from standin.faults import Fault, Flakiness
from standin.github import GitHub

_MOST_WAITING = 20
_PATIENCE_SECONDS = 600
_IDLE_DELIVERIES = 300
_MOST_SECONDS_BETWEEN_PUSHES = 3


@dataclass(frozen=True)
class Size:
    pulls: int
    repositories: int
    pushes: int
    kills: int
    failing: float
    seed: int


@dataclass
class Observed:
    stories: list[Story] = field(default_factory=list)
    bases: list[Base] = field(default_factory=list)
    running: list[str] = field(default_factory=list)
    kills: int = 0
    failed_replies: int = 0
    replies: int = 0
    seconds: float = 0
    jobs_left: int = 0
    memory: list[int] = field(default_factory=list)
    """From when the workers have settled after the last kill."""
    loaded_webhooks: list[float] = field(default_factory=list)
    idle_webhooks: list[float] = field(default_factory=list)


class _TimedGitHub(GitHub):
    timings: list[float]

    def send(self, event: str, body: bytes, secret: str) -> requests.Response:
        began = time.perf_counter()
        answer = super().send(event, body, secret)
        self.timings.append(time.perf_counter() - began)
        answer.raise_for_status()
        return answer


def run(size: Size, directory: Path, *, on_redis: bool) -> Observed:
    with ExitStack() as stack:
        github = stack.enter_context(_TimedGitHub(directory / "github"))
        github.register(manifest(github.url, github.url))
        server, machine = Server(github, directory), None
        redis_url = server.environment["REDIS_URL"] = stack.enter_context(Redis(directory)).url if on_redis else ""
        stack.enter_context(server)
        if on_redis:
            machine = stack.enter_context(Machine(server, directory / "machine"))
        return _Trial(size, github, server, machine, Queue(server.data_dir, redis_url)).run()


class _Trial:
    def __init__(self, size: Size, github: _TimedGitHub, server: Server, machine: Machine | None, queue: Queue) -> None:
        self._size, self._github, self._server, self._machine, self._queue = size, github, server, machine, queue
        self._chance, self._seen = random.Random(size.seed), Observed()

    def run(self) -> Observed:
        seen, state, began = self._seen, self._github.state, time.monotonic()
        self._github.timings = seen.loaded_webhooks
        authors = [Author(self._github, self._github.create_repository()) for _ in range(self._size.repositories)]
        seen.bases = [Base(author) for author in authors]
        for base in seen.bases:
            base.start()
        flakiness = state.flakiness = Flakiness(self._size.failing, self._size.seed)
        state.requests.clear()
        with suppress(TimeoutError):  # what is unfinished then fails the checks
            self._play(seen.bases)
            self._wait_until(lambda: not self._queue.job_keys())
        state.flakiness = None
        seen.seconds, seen.jobs_left = time.monotonic() - began, len(self._queue.job_keys())
        seen.failed_replies, seen.replies = flakiness.count, len(state.requests)
        seen.running = [
            f"run {run['id']} of {author.repository.full_name}"
            for author in authors
            for run in author.repository.check_runs
            if run["status"] != "completed"
        ]
        self._time_idle_webhooks()
        return seen

    def _play(self, bases: list[Base]) -> None:
        """Kills come in the first half: a new process would hide a leak."""
        chance, stories, half = self._chance, self._seen.stories, self._size.pulls // 2
        kills = [chance.randrange(half + 1) for _ in range(self._size.kills)]
        # Some come after the last pull request, so that there are rechecks with nothing else going on.
        pushes = [
            min(chance.randrange(self._size.pulls * 5 // 4), self._size.pulls - 1) for _ in range(self._size.pushes)
        ]
        second_pushes: dict[int, list[Story]] = {}
        most_waiting = max(2, min(_MOST_WAITING, self._size.pulls // 8))
        for number in range(self._size.pulls):
            self._wait_until(lambda: sum(not story.has_verdict() for story in stories) < most_waiting)
            story = draw_story(chance.choice(bases), f"job-{number}", chance)
            story.act()
            stories.append(story)
            if story.plot[1:]:  # some while the first head waits or is in hand, some after its verdict
                when = min(number + chance.randrange(2 * most_waiting), self._size.pulls - 1)
                second_pushes.setdefault(when, []).append(story)
            for earlier in second_pushes.pop(number, []):
                earlier.act()
            for _ in range(pushes.count(number)):
                time.sleep(chance.uniform(0, _MOST_SECONDS_BETWEEN_PUSHES))
                chance.choice(bases).push(chance)
            for _ in range(kills.count(number)):
                self._kill_a_worker()
            if number == half and self._machine:
                self._machine.kill()  # and it never returns
            if number >= self._size.pulls * 0.6:
                self._seen.memory.append(resident_bytes(self._server.process.pid))
        for base in bases:
            base.finish()

    def _kill_a_worker(self) -> None:
        time.sleep(self._chance.uniform(0.5, 2))
        pick = self._chance.random()
        commands = [self._server.process, *([self._machine.process] if self._machine else [])]
        if workers := [worker for command in commands for worker in workers_of(command.pid)]:
            with suppress(psutil.NoSuchProcess):
                workers[int(pick * len(workers))].kill()
                self._seen.kills += 1

    def _time_idle_webhooks(self) -> None:
        """Each stores a job. A long rate limit keeps the workers from doing them."""
        self._github.timings = self._seen.idle_webhooks
        self._github.state.faults += [Fault("", lambda: ("", 429, {"Retry-After": "3600"}))] * _IDLE_DELIVERIES
        for number in range(_IDLE_DELIVERIES):
            story = self._seen.stories[number % len(self._seen.stories)]
            story.author.announce(story.pull, "synchronize")
            time.sleep(0.02)

    def _wait_until(self, probe: Callable[[], bool]) -> None:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not probe():
            if time.monotonic() > deadline or self._server.process.poll() is not None:
                raise TimeoutError
            time.sleep(0.1)
