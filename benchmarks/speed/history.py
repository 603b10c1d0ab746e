"""Times two builds of preflux on a repository's last commits. They take turns, so that noise hits both."""

from __future__ import annotations

import compileall
import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import click

from benchmarks.builds import PROJECT, Build, NoVerdictError, Report
from benchmarks.checkout import Checkout, CloneError, git
from benchmarks.speed.measure import ENOUGH_SECONDS, Row, Sample, WrongResultError, measured


@dataclass(frozen=True)
class Comparison:
    name: str
    ours: Row
    theirs: Row


def compare_builds(repository: Path, against: str, last: int, repeats: int, scratch: Path) -> list[Comparison]:
    """The runs with no base are at the parent of the oldest commit, so no cache has seen a commit before its turn."""
    start, *commits = _last_commits(repository, last)
    builds = [Build.named(str(PROJECT), scratch / "this"), Build.named(against, scratch / "other")]
    for build in builds:
        compileall.compile_dir(build.source / "bot", quiet=2)
    (path := scratch / "checkout").mkdir(parents=True)
    checkout = Checkout.copy_of(repository, path)
    checkout.switch(start)
    first_reports: dict[Build, Report] = {}

    def unchanged(build: Build) -> Sample:
        report, sample = measured(lambda: build.check(path))
        if report != first_reports.setdefault(build, report):
            raise WrongResultError("it gave another verdict than in its first run")
        return sample

    def cold(build: Build) -> Sample:
        shutil.rmtree(build.cache, ignore_errors=True)
        return unchanged(build)

    def with_base(build: Build) -> Sample:
        return measured(lambda: build.check(path, "--base", "HEAD~1"))[1]

    return [
        _in_turn("Empty cache", builds, cold, range(repeats), ENOUGH_SECONDS),
        _in_turn("Nothing changed", builds, unchanged, range(repeats), ENOUGH_SECONDS),
        _in_turn("Each commit, with `--base` its parent", builds, with_base, _replay(checkout, start, commits)),
    ]


def _last_commits(repository: Path, last: int) -> list[str]:
    """Oldest first, after the parent of the oldest."""
    commits = git(repository, "rev-list", "--first-parent", "--reverse", f"--max-count={last + 1}", "HEAD").split()
    if len(commits) <= last:
        raise CloneError(f"{repository} has only {len(commits) - 1} commits with a parent, and --last is {last}")
    return commits


def _replay(checkout: Checkout, start: str, commits: Sequence[str]) -> Iterator[str]:
    """Checks out each commit. One that restores earlier files is not yielded, since the caches have seen those."""
    seen = {checkout.tree_of(start)}
    for commit in commits:
        checkout.switch(commit)
        if (tree := checkout.tree_of(commit)) not in seen:
            seen.add(tree)
            yield commit


def _in_turn(
    name: str,
    builds: Sequence[Build],
    run: Callable[[Build], Sample],
    rounds: Iterator[str] | range,
    enough_seconds: float = float("inf"),
) -> Comparison:
    samples: dict[Build, list[Sample]] = {build: [] for build in builds}
    failures: dict[Build, str] = {}
    for number, _ in enumerate(rounds):
        # Whichever goes second finds the files in memory, so the order alternates too.
        for build in reversed(builds) if number % 2 else builds:
            try:
                samples[build].append(run(build))
            except (NoVerdictError, WrongResultError) as error:
                failures[build] = str(error)
        if failures:
            break
        click.echo(f"  {name}: {', '.join(f'{each[-1].seconds:.2f}' for each in samples.values())} s", err=True)
        if sum(sample.seconds for each in samples.values() for sample in each) >= enough_seconds:
            break
    rows = (Row(name, () if build in failures else (*samples[build],), failures.get(build, "")) for build in builds)
    return Comparison(name, *rows)
