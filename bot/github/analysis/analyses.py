"""The calls that run in an isolated process. They take commits of a fetched repository, and never call the API."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from msgspec.structs import replace

from bot.core.analysis.branches import followed_branches
from bot.core.analysis.context import Context
from bot.core.analysis.footprint import Footprint, analyse_with_footprint
from bot.core.analysis.reach import Reach, reach
from bot.core.analysis.report import Report
from bot.core.commands.fix import fixed_files
from bot.core.errors import PrefluxError
from bot.core.settings.organisation import organisation_in, refusal
from bot.core.source.git import GitError, Repository
from bot.github.job import Commits
from bot.github.state.repo import Repo
from bot.github.state.verdicts import Result, Verdict


class FixedFile(NamedTuple):
    path: str
    mode: str
    content: bytes


class OrganisationCommit(NamedTuple):
    """Of the owner's repository `.github`."""

    repository: Repository
    commit: str
    is_hidden: bool
    home: Repo


class Analysed(NamedTuple):
    report: Report
    result: Result


def analyse_commits(
    repository: Repository,
    commits: Commits,
    context: Context,
    shared: OrganisationCommit | None = None,
    *,
    with_fixes: bool = True,
) -> Analysed:
    outages: set[str] = set()
    context = replace(_under(shared, context), on_outage=outages.add)
    report, footprint = analyse_with_footprint(*commits.trees(repository), context, with_fixes=with_fixes)
    return Analysed(report, Result.of(report, outages, footprint))


def _under(shared: OrganisationCommit | None, context: Context) -> Context:
    if shared is None:
        return context
    try:
        tree = shared.repository.tree(shared.commit)
    except GitError:  # the next try fetches it again
        raise
    except PrefluxError as error:  # it may name a private file
        raise refusal(str(error), shared.is_hidden) from None
    return replace(context, organisation=organisation_in(tree, is_hidden=shared.is_hidden))


def fix(
    repository: Repository, commits: Commits, context: Context, shared: OrganisationCommit | None = None
) -> list[FixedFile]:
    head, base, merge_base = commits.trees(repository)
    context = _under(shared, context)
    assert base is not None
    fixed = []
    for path, content in sorted(fixed_files(head, base, context, merge_base=merge_base).items()):
        rows = repository.lines("--literal-pathspecs", "ls-tree", commits.head, "--", path)
        fixed.append(FixedFile(path, "100755" if rows and rows[0].startswith("100755") else "100644", content))
    return fixed


def find_reaches(repository: Repository, verdicts: Mapping[int, Verdict], tip: str) -> dict[int, Reach]:
    """For pull requests whose merge base with the tip is still that of their verdict."""
    tree = lru_cache(maxsize=8)(repository.tree)  # most have the same bases

    def reach_of(old: Commits, footprint: Footprint | None) -> Reach:
        return reach(tree(old.head), tree(old.merge_base), tree(old.base), tree(tip), footprint)

    return {number: reach_of(each.commits, each.result.footprint) for number, each in verdicts.items()}


def find_followed(repository: Repository, commits: Sequence[str], urls: Sequence[str]) -> set[str]:
    trees = [repository.tree(commit) for commit in set(commits)]  # while all are alive, they share blobs
    return {branch for tree in trees for branch in followed_branches(tree, urls)}
