"""The commits that a branch's tip went through: its first parents, which are what Flux saw."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from bot.core.source.git import GitError, Repository
from bot.core.source.tree import Tree

_MOST_THAT_GIT_COUNTS = 2**31 - 2


class Commit(Struct, frozen=True):
    sha: str
    time: int
    """When it was committed, in seconds since 1970."""
    subject: str
    """A stranger's text."""


class History(Struct, frozen=True):
    repository: Repository
    commits: Sequence[Commit]
    """Oldest first."""
    parent: Commit | None
    """Of the oldest. None if that is the repository's first commit."""
    is_cut_short: bool
    """A shallow clone holds fewer commits than were asked for."""

    def author_of(self, path: str, line: int, seen_in: Commit) -> Commit | None:
        """The commit that wrote a line of `seen_in`. None if it came before these."""
        commits = f"{self.parent.sha}..{seen_in.sha}" if self.parent else seen_in.sha
        options = "--first-parent", "--porcelain", "--no-textconv", "--ignore-revs-file=", f"-L{line},{line}"
        try:
            sha = self.repository.lines("blame", *options, commits, "--", path)[0].split()[0]
        except (GitError, IndexError):  # an empty file has no line
            return None
        return next((commit for commit in self.commits if commit.sha == sha), None)


def read_history(path: Path, last: int | None = None) -> History:
    """The last commits up to HEAD, or all of them."""
    repository = Repository(path)
    if not path.is_dir():
        raise GitError(f"{path} is not a directory" if path.exists() else f"{path} does not exist")
    try:
        repository.lines("rev-parse", "--git-dir")
    except GitError as error:
        if "not a git repository" in str(error):
            raise GitError(f"{path} is not a Git checkout, so it has no history") from None
        raise
    try:
        head = repository.commit("HEAD")
    except GitError:
        raise GitError(f"{path} has no commits yet") from None
    most = min(last or _MOST_THAT_GIT_COUNTS, _MOST_THAT_GIT_COUNTS)
    options = "--first-parent", f"--max-count={most + 1}", "--encoding=UTF-8", "--format=%H %ct %s"
    rows = repository.lines("rev-list", *options, head, "--")
    fields = (row.split(" ", 2) for row in reversed(rows) if not row.startswith("commit "))
    commits = [Commit(sha, int(time) if time.isdecimal() else 0, subject) for sha, time, subject in fields]
    # At the edge of a shallow clone, Git shows a commit as having no parent, but its own text still names one.
    if repository.lines("cat-file", "commit", commits[0].sha)[1].startswith("parent ") or len(commits) > most:
        return History(repository, commits[1:], commits[0], is_cut_short=len(commits) <= most)
    return History(repository, commits, None, is_cut_short=False)


def last_tree_with(repository: Repository, path: str, head: str = "HEAD") -> Tree | None:
    """That of the newest commit up to `head` that has the file or directory. None if there is none."""
    try:
        tree = repository.tree(head)
        if path in tree.files or tree.is_directory(path):
            return tree
        removal = repository.lines("--literal-pathspecs", "rev-list", "--first-parent", "-1", head, "--", path)
        return repository.tree(f"{removal[0]}^") if removal else None
    except GitError:  # there is no commit yet
        return None
