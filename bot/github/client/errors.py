"""How a request to GitHub can fail, sorted by what the caller should do next."""

from __future__ import annotations

from bot.core.errors import PrefluxError


class RefusedError(PrefluxError):
    """GitHub said no, and would say so again."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class TryAgainError(Exception):
    """Read GitHub and plan again later."""


class UnavailableError(TryAgainError):
    """No usable answer came. A write may or may not have happened."""


class UnauthorizedError(UnavailableError):
    """The token has expired, or is too new for GitHub to know."""


class PostponedError(TryAgainError):
    """Nothing is wrong, but the work must wait: for a rate limit to end, or to start on a newer head."""

    def __init__(self, message: str, seconds: float) -> None:
        super().__init__(message)
        self.seconds = seconds
