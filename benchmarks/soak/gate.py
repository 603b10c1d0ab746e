"""What a push costs among many open pull requests, and how long one waits behind another installation's jobs.

Run with `make gate`. It exits with 1 if a figure is past its limit.
"""

from __future__ import annotations

import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from itertools import count
from pathlib import Path
from statistics import median

import click

from benchmarks.soak.bases import MAIN
from benchmarks.soak.checks import Check, shown
from benchmarks.soak.machines import QUEUES, Redis
from bot.server.jobs.queue import Queue
from bot.server.manifest import manifest
from demo.server import Server
from standin.author import Author
from standin.git import Files
from standin.github import GitHub
from standin.protocol import API
from standin.state import Json, Pull

MOST_REQUESTS = 10
MOST_SLOWDOWN = 3
_SAMPLES = 7
_SPARE_PULLS = 20
"""The workers take jobs while more are added."""
_LONGEST_REPEATED_SECONDS = 140
"""After a sweep, a push that takes this long ends before the next one."""
_SWEEP_STARTS = f"GET {API}/app/installations"
_APP = """\
apiVersion: apps/v1
kind: Deployment
metadata: {{name: {name}, namespace: default}}
spec:
  selector: {{matchLabels: {{app: {name}}}}}
  template:
    metadata: {{labels: {{app: {name}}}}}
    spec:
      containers:
        - name: main
          image: example.com/{name}:{tag}
"""


@click.command(context_settings={"show_default": True})
@click.option("--pulls", type=click.IntRange(1), default=100, help="Those that are open, and the jobs that wait.")
@click.option("--queue", "queues", type=click.Choice(QUEUES), multiple=True, default=QUEUES)
def main(pulls: int, queues: tuple[str, ...]) -> None:
    """Measure the App on loopback, with a stand-in for GitHub."""
    holds = True
    for queue in queues:
        with ExitStack() as stack:
            directory = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="preflux-gate-")))
            github = stack.enter_context(GitHub(directory / "github"))
            github.register(manifest(github.url, github.url))
            server = Server(github, directory)
            url = server.environment["REDIS_URL"] = (
                stack.enter_context(Redis(directory)).url if queue == "redis" else ""
            )
            stack.enter_context(server)
            results = _Trial(github, server, Queue(server.data_dir, url), pulls).run()
        click.echo(f"{queue}: {pulls} open pull requests\n{shown(results)}")
        holds &= all(check.holds for check in results)
    sys.exit(0 if holds else 1)


def cost_of_push(what: str, requests: list[str], new_runs: list[Json], commit: str) -> Check:
    """The push's own check is the one run that it may make, and its requests count."""
    own = [run["conclusion"] for run in new_runs if run["head_sha"] == commit]
    others, methods = len(new_runs) - len(own), Counter(request.partition(" ")[0] for request in requests)
    holds = len(requests) <= MOST_REQUESTS and not others and own == ["success"]
    by_method = ", ".join(f"{number} {method}" for method, number in methods.items())
    return Check(holds, f"{what}: {len(requests)} API requests ({by_method}), {others} new runs beside its own {own}")


def slowdown(idle: list[float], loaded: list[float], waiting: int) -> Check:
    ratio = median(loaded) / median(idle)
    times = f"{median(idle):.2f} s idle, {median(loaded):.2f} s loaded; the slowest took {max(loaded):.2f} s"
    return Check(ratio <= MOST_SLOWDOWN, f"behind {waiting} jobs: {ratio:.1f} times the idle time (medians: {times})")


class _Trial:
    """Each pull request changes the image tag of its own app. One Flux Kustomization applies all the apps."""

    def __init__(self, github: GitHub, server: Server, queue: Queue, pulls: int) -> None:
        self._github, self._server, self._queue, self._size, self._tags = github, server, queue, pulls, count(1)
        self._busy = Author(github, github.create_repository())
        self._other = Author(github, github.create_repository(github.install().id))
        self._pulls: list[Pull] = []

    def run(self) -> list[Check]:
        apps = {path: text for app in range(self._size + _SPARE_PULLS + 1) for path, text in self._bump(app).items()}
        for author in (self._busy, self._other):
            author.commit_to_main(MAIN | apps)
        for _ in range(self._size):
            self._pulls.append(pull := self._busy.open_pull(self._bump(len(self._pulls) + 1)))
            self._expect_to_pass(self._busy, self._pulls[max(pull.number - _SPARE_PULLS, 0)])
        for pull in self._pulls:
            self._expect_to_pass(self._busy, pull)
        return [
            self._push("a push to the README", lambda: {"README.md": f"{next(self._tags)}\n"}),
            self._push("a push of another app's image tag", lambda: self._bump(0)),
            self._fairness(),
        ]

    def _push(self, what: str, files: Callable[[], Files]) -> Check:
        self._wait_until_idle()
        requests, runs = self._github.state.requests, self._busy.repository.check_runs
        requests.clear()
        runs_before, began = len(runs), time.monotonic()
        commit = self._busy.push_to("main", files())
        self._wait_until_idle()
        asked = [line for line, _ in requests if line.partition(" ")[2].startswith(API)]
        if _SWEEP_STARTS in asked and time.monotonic() - began < _LONGEST_REPEATED_SECONDS:
            return self._push(what, files)  # a sweep's requests look like a job's
        return cost_of_push(f"{what}, done in {time.monotonic() - began:.0f} s", asked, runs[runs_before:], commit)

    def _fairness(self) -> Check:
        """Each sample is a new pull request, timed from its webhook."""
        self._time_to_verdict()  # it fetches the repository, and fills the cache
        idle, loaded = [], []
        for _ in range(_SAMPLES):
            self._wait_until_idle()
            idle.append(self._time_to_verdict())
        self._pulls += [self._busy.open_pull(self._bump(self._size + 1 + more)) for more in range(_SPARE_PULLS)]
        for _ in range(_SAMPLES):
            self._server.wait_for(self._load, f"{self._size} jobs to be waiting")
            loaded.append(self._time_to_verdict())
        return slowdown(idle, loaded, self._size)

    def _load(self) -> bool:
        """Push to each pull request that has its verdict. Whether enough of them then wait for one."""
        for pull in self._pulls:
            if _conclusion(self._busy, pull):
                self._busy.push(pull, self._bump(pull.number))
        runs = [self._busy.latest_run(pull) for pull in self._pulls]
        return sum(run is None or run["status"] == "queued" for run in runs) >= self._size

    def _time_to_verdict(self) -> float:
        pull = self._other.open_pull(self._bump(0))
        announced_at = pull.updated_at
        self._expect_to_pass(self._other, pull)
        return time.time() - announced_at

    def _expect_to_pass(self, author: Author, pull: Pull) -> None:
        if (run := self._server.verdict(author, pull))["conclusion"] != "success":
            raise click.ClickException(f"a new image tag ended as {run['conclusion']}: {run['output']['title']}")

    def _wait_until_idle(self) -> None:
        self._server.wait_for(lambda: not self._queue.job_keys(), "the jobs to end")

    def _bump(self, app: int) -> dict[str, str]:
        return {f"clusters/edge/app-{app}.yaml": _APP.format(name=f"app-{app}", tag=next(self._tags))}


def _conclusion(author: Author, pull: Pull) -> str | None:
    return (author.latest_run(pull) or {}).get("conclusion")


if __name__ == "__main__":
    main()
