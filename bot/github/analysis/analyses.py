"""What runs apart from the worker: commits of a fetched repository in, plain results out. It never calls the API."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from bot.core.analysis.analyse import analyse
from bot.core.analysis.branches import followed_branches
from bot.core.analysis.context import Context
from bot.core.analysis.report import Report
from bot.core.commands.fix import fixed_files
from bot.core.source.git import Repository
from bot.core.source.tree import Tree
from bot.github.job import Commits


@dataclass(frozen=True)
class Outcome:
    report: Report
    is_advisory: bool = False


@dataclass(frozen=True)
class FixedFile:
    path: str
    mode: str
    content: bytes


def judge(repository: Repository, commits: Commits, context: Context) -> Outcome:
    head, base, fork = _trees(repository, commits)
    report = analyse(head, base, context, fork=fork)
    return Outcome(report, report.is_advisory)


def fix(repository: Repository, commits: Commits, context: Context) -> list[FixedFile]:
    head, base, fork = _trees(repository, commits)
    assert base is not None
    return [
        FixedFile(path, _mode(repository, commits.head, path), content)
        for path, content in sorted(fixed_files(head, base, context, fork=fork).items())
    ]


def find_followed(repository: Repository, commits: Sequence[str], urls: Sequence[str]) -> set[str]:
    trees = [repository.tree(commit) for commit in set(commits)]  # held together, they share what they parse
    return {branch for tree in trees for branch in followed_branches(tree, urls)}


def _trees(repository: Repository, commits: Commits) -> tuple[Tree, Tree | None, Tree | None]:
    trees = {commit: repository.tree(commit) for commit in {commits.head, commits.base, commits.fork} if commit}
    return trees[commits.head], trees.get(commits.base or ""), trees.get(commits.fork or "")


def _mode(repository: Repository, commit: str, path: str) -> str:
    rows = repository.lines("--literal-pathspecs", "ls-tree", commit, "--", path)
    return "100755" if rows and rows[0].startswith("100755") else "100644"
