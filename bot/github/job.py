"""The one kind of work that the App does."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Job:
    """Bring this up to date. It says what to look at; GitHub says what state that is in."""

    installation_id: int
    repository_id: int
    repository: str
    """As `owner/name`."""
    subject: int | str
    """A pull request's number; or a commit's SHA, for the pull requests that were checked on it."""
    quiet: bool = False
    """It gets a check and no comments: nobody has touched it since the App was installed."""

    @property
    def key(self) -> str:
        """Jobs with one key do the same work. It is safe as a file name."""
        return f"{self.repository_id}-{self.subject}"

    def __str__(self) -> str:
        return f"{self.repository}{'#' if isinstance(self.subject, int) else '@'}{self.subject}"
