"""The calls that run in an isolated process. They take commits of a fetched repository, and never call the API."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

from msgspec.structs import replace

from bot.core.analysis.analyse import analyse
from bot.core.analysis.branches import followed_branches
from bot.core.analysis.context import Context
from bot.core.analysis.report import Report
from bot.core.analysis.unread import differ_in_unread_files, differing_files
from bot.core.commands.fix import fixed_files
from bot.core.errors import PrefluxError
from bot.core.settings.organisation import organisation_in, refusal
from bot.core.source.git import GitError, Repository
from bot.core.source.merge import merge_trees
from bot.core.source.tree import Tree, parent
from bot.github.job import Commits
from bot.github.state.repo import Repo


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


def analyse_commits(
    repository: Repository, commits: Commits, context: Context, shared: OrganisationCommit | None = None
) -> Report:
    head, base, merge_base = commits.trees(repository)
    return analyse(head, base, _under(shared, context), merge_base=merge_base)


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


class Reach(Enum):
    """What the move of its base can do to a pull request's verdict."""

    UNREAD = auto()
    """Nothing, since no analysis reads what has moved."""
    NO_CHANGE = auto()
    """No analysis reads what the pull request changes, so it has the verdict of a change of nothing."""
    NEAR = auto()
    """Anything, and it is likely: both change files in one directory."""
    FAR = auto()


def reach(head: Tree, merge_base: Tree, earlier: Tree, tip: Tree) -> Reach:
    after = merge_trees(head, tip, merge_base)
    if differ_in_unread_files(earlier, tip):
        before = merge_trees(head, earlier, merge_base)
        if before.conflict == after.conflict and differ_in_unread_files(before.result, after.result):
            return Reach.UNREAD
    if after.conflict is None and differ_in_unread_files(tip, after.result):
        return Reach.NO_CHANGE
    pushed, own = ({*map(parent, differing_files(*pair))} for pair in ((earlier, tip), (merge_base, head)))
    return Reach.FAR if pushed.isdisjoint(own) else Reach.NEAR


def find_reaches(repository: Repository, moves: Mapping[int, tuple[Commits, Commits]]) -> dict[int, Reach]:
    """Each pull request has its commits before and after the move, which differ only in the base."""
    tree = lru_cache(maxsize=8)(repository.tree)  # most have the same bases
    return {
        number: reach(*map(tree, (old.head, old.merge_base, old.base, new.base)))
        for number, (old, new) in moves.items()
    }


def find_followed(repository: Repository, commits: Sequence[str], urls: Sequence[str]) -> set[str]:
    trees = [repository.tree(commit) for commit in set(commits)]  # while all are alive, they share blobs
    return {branch for tree in trees for branch in followed_branches(tree, urls)}
