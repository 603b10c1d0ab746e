"""Answers questions about ancestry from a clone that has commits and no files."""

from __future__ import annotations

from typing import NamedTuple

from bot.core.source.git import GitError, Repository
from bot.github.job import Commits

_MOST_COMMITS = 1000


class History(NamedTuple):
    """Ask only about commits that were fetched, and their ancestors."""

    repository: Repository

    def merging(self, head: str, base: str) -> Commits:
        """It has no merge base if the two share no history."""
        try:
            return Commits(head, base, self.repository.merge_base(base, head))
        except GitError:
            return Commits(head, base)

    def line_to(self, tip: str) -> list[str]:
        """The branch's own recent commits, oldest first. What a merge brought counts as that merge."""
        return self.repository.lines("rev-list", "--first-parent", f"--max-count={_MOST_COMMITS}", tip)[::-1]
