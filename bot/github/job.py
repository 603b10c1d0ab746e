"""The App's unit of work, and the commits that it analyses."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass
from typing import Literal, Protocol

from bot.core.source.git import Repository
from bot.core.source.tree import Tree

Kind = Literal["review", "push", "group", "fixes", "moved", "branches"]
"""`moved` finds the pull requests whose verdict a push to their base branch can change.

`branches` finds the followed branches whose tip has no check.
"""
QUEUE_PREFIX = "gh-readonly-queue/"
"""Of the branches that GitHub makes for merge groups."""
QUIET_SECONDS = 20
"""Between the first reviews of old pull requests, of which there may be hundreds. GitHub takes 500 writes an hour."""


@dataclass(frozen=True)
class Job:
    """A request to bring a check up to date. It only names its subject, whose state is read from GitHub.

    It is a stored format: a new field has a default, and is a JSON scalar.
    """

    installation_id: int
    repository_id: int
    repository: str
    """As `owner/name`, when the job was made."""
    subject: int | str
    """A pull request's number, or a commit's SHA. The review of a commit repeats all that was checked on it."""
    quiet: bool = False
    """It gets a check and no comments: nobody has touched it since the App was installed."""
    kind: Kind = "review"
    branch: str = ""
    """Of a push or a merge group, or the one that moved."""
    base: str = ""
    """The commit before a push or a merge group. A new branch has none."""
    withdrawn: bool = False
    """The merge group is gone."""
    head: str = ""
    """The pull request's head when someone set the emergency label or asked for the fixes."""
    sender: str = ""
    """Who asked for the fixes."""
    run_id: int = 0
    """The check run on which they asked."""
    pushed: str = ""
    """The pull request's new head, if the webhook was for a push to it."""
    recheck: bool = False
    """Only the pull request's base has moved, so nobody is waiting for this review."""
    relabelled: bool = False
    """The emergency label was set or removed."""

    @property
    def supersedes(self) -> bool:
        """Whether it stops a running try at an older request. A recheck does not, or a busy base would stop all."""
        return not self.recheck and self.kind != "moved"

    @property
    def is_urgent(self) -> bool:
        """Its analysis must wait behind no other: it is a merge group's, or the emergency label was removed."""
        return self.kind == "group" or (self.relabelled and not self.head)

    @property
    def key(self) -> str:
        """Jobs with one key do the same work, so the newest replaces the others. It is safe as a file name."""
        if self.kind == "review":
            return f"{self.repository_id}-{self.subject}"
        if self.kind == "moved":
            return f"{self.repository_id}-moved-{digest(self.branch)}"
        particulars = digest(self.branch, self.base, self.sender, self.run_id)
        return f"{self.repository_id}-{self.kind}-{self.subject}-{particulars}"

    def __str__(self) -> str:
        place = f"{self.repository}{'#' if isinstance(self.subject, int) else '@'}{self.subject}"
        return place if self.kind == "review" else f"{place} ({self.kind})"


@dataclass(frozen=True)
class Commits:
    head: str
    base: str | None = None
    """What the head is compared with: for a pull request, the tip of its base branch."""
    merge_base: str | None = None
    """The merge base, if the head is yet to be merged."""
    is_compared: bool = True
    """False if GitHub would not compare the two, so that git has to find the merge base."""

    def trees(self, repository: Repository) -> tuple[Tree, Tree | None, Tree | None]:
        """Of the head, the base and the merge base."""
        trees = {commit: repository.tree(commit) for commit in {self.head, self.base, self.merge_base} if commit}
        return trees[self.head], trees.get(self.base or ""), trees.get(self.merge_base or "")


@dataclass(frozen=True)
class Progress:
    """What must be remembered from one try at a job to the next. It is a stored format too."""

    heads: tuple[str, ...] = ()
    """The commits on which a check may be running. A newer request inherits nothing else."""
    failures: int = 0
    """Tries that GitHub did not answer."""
    trouble: str = ""
    """A digest of the last failure."""
    repeats: int = 0
    """How many tries in a row have failed like that."""
    interruptions: int = 0
    """Tries in a row that began and never ended."""
    not_before: float = 0


class Attempt(Protocol):
    """One try at a job."""

    job: Job
    request_id: str
    """The same for each try, and new when the job is asked for again."""
    progress: Progress

    def remember_head(self, head: str) -> None: ...

    def is_superseded(self) -> bool:
        """Whether the job has been asked for again since this try began."""

    def note_progress(self) -> None:
        """A try that goes long without it, and whose programs use no CPU, is taken to hang."""

    def add_job(self, job: Job, delay: float = 0) -> None:
        """A job that is waiting already keeps its time, if that is earlier."""

    def keep(self, name: str, text: str, seconds: float) -> None:
        """Store a text for later jobs on any machine. It may be lost before its time, so it can only save work."""

    def recall(self, name: str) -> str | None: ...


def digest(*parts: str | int) -> str:
    """Stands for an author's text in the name of a file or a ref."""
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:12]
