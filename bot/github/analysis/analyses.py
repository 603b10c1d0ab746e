"""The calls that run in an isolated process. They take commits of a fetched repository, and never call the API."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from bot.core.analysis.analyse import analyse
from bot.core.analysis.branches import followed_branches
from bot.core.analysis.context import Context
from bot.core.analysis.report import Report
from bot.core.commands.fix import fixed_files
from bot.core.source.git import Repository
from bot.github.job import Commits


class FixedFile(NamedTuple):
    path: str
    mode: str
    content: bytes


def analyse_commits(repository: Repository, commits: Commits, context: Context) -> Report:
    head, base, merge_base = commits.trees(repository)
    return analyse(head, base, context, merge_base=merge_base)


def fix(repository: Repository, commits: Commits, context: Context) -> list[FixedFile]:
    head, base, merge_base = commits.trees(repository)
    assert base is not None
    fixed = []
    for path, content in sorted(fixed_files(head, base, context, merge_base=merge_base).items()):
        rows = repository.lines("--literal-pathspecs", "ls-tree", commits.head, "--", path)
        fixed.append(FixedFile(path, "100755" if rows and rows[0].startswith("100755") else "100644", content))
    return fixed


def find_followed(repository: Repository, commits: Sequence[str], urls: Sequence[str]) -> set[str]:
    trees = [repository.tree(commit) for commit in set(commits)]  # while all are alive, they share blobs
    return {branch for tree in trees for branch in followed_branches(tree, urls)}
