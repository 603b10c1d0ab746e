"""The App's side of GitHub in one thread: webhooks become jobs, and a test says when they run."""

import pickle
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from types import SimpleNamespace

import pytest

from bot.core.errors import PrefluxError
from bot.github.analysis.runner import Policy
from bot.github.job import Job, Progress
from bot.github.reviewer import Reviewer
from bot.github.webhooks import job_for
from bot.server.manifest import manifest
from tests.app.fleet import MAIN


@dataclass
class Request:
    job: Job
    progress: Progress = field(default_factory=Progress)
    request_id: str = field(default_factory=lambda: uuid.uuid4().hex)
    superseded: bool = False
    add_job: Callable = lambda job, delay=0: None
    kept: dict = field(default_factory=dict)

    def keep(self, name, text, seconds):
        self.kept[name] = text

    def recall(self, name):
        return self.kept.get(name)

    def remember_head(self, head):
        self.progress = replace(self.progress, heads=(*self.progress.heads, head))

    def note_progress(self):
        pass

    def is_superseded(self):
        return self.superseded


class Bench:
    """The analysis is real, and runs in this process."""

    def __init__(self, world, directory, cache):
        self.world, self.directory, self.policy = world, directory, Policy(cache)
        self.waiting, self.calls, self.before_analysis, self.kept = {}, [], [], {}
        github = world.github
        github.app.events, github.deliver_to = manifest(github.url, github.url)["default_events"], "the bench"
        github.send, world.state.echo = self._receive, github.deliver
        world.author.commit_to_main(MAIN)

    def _receive(self, event, body, _):
        if job := job_for(event, body):
            self.add(job)
        return SimpleNamespace(status_code=202)

    def add(self, job, delay=0):
        """It leaves out the jobs of a moved base, which test_rechecks.py runs on the real queue."""
        if job.kind != "moved":
            older = self.waiting.get(job.key, Request(job))
            older.superseded = True
            self.waiting[job.key] = Request(job, Progress(older.progress.heads), add_job=self.add, kept=self.kept)

    def run_isolated(self, call, is_wanted):
        pickle.dumps((call.args, call.keywords))  # as for a process of its own
        self.calls.append(call)
        if self.before_analysis:
            self.before_analysis.pop(0)(is_wanted)
        return call()

    def run_one(self, key=None):
        """A job that raises stays."""
        request = self.waiting[key or next(iter(self.waiting))]
        reviewer = Reviewer(self.world.app, self.directory / "repositories", self.policy)
        try:
            reviewer.bring_up_to_date(request)
        except PrefluxError as error:
            reviewer.give_up(request, str(error))
        if not request.superseded:
            del self.waiting[request.job.key]

    def run(self):
        while self.waiting:
            self.run_one()

    def verdict(self, pull):
        self.run()
        return self.world.author.latest_run(pull)

    def checks(self, commit):
        self.run()
        return [(run["name"], run["conclusion"]) for run in self.world.author.runs_on(commit)]

    def break_analysis(self, times=1):
        def fail(_):
            raise PrefluxError("past a limit")

        self.before_analysis += [fail] * times

    def let_time_pass(self):
        self.world.state.clock_offset += 5


@pytest.fixture
def bench(world, tmp_path, tmp_path_factory, monkeypatch):
    bench = Bench(world, tmp_path, cache=tmp_path_factory.getbasetemp() / "bench-cache")  # tests share their builds
    monkeypatch.setattr("bot.github.analysis.runner.run_isolated", bench.run_isolated)
    return bench


@pytest.fixture
def author(world, bench):
    return world.author
