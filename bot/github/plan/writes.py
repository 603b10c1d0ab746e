"""The writes that a plan is made of."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from bot.github.state.diff import Lines

Conclusion = Literal["success", "neutral", "failure", "cancelled"]


@dataclass(frozen=True)
class NewComment:
    lines: Lines
    body: str


@dataclass(frozen=True)
class PostReview:
    commit: str
    body: str
    comments: tuple[NewComment, ...]


@dataclass(frozen=True)
class EditReview:
    id: int
    body: str


@dataclass(frozen=True)
class EditComment:
    id: int
    body: str


@dataclass(frozen=True)
class DeleteComment:
    id: int


@dataclass(frozen=True)
class Annotation:
    """The fields have GitHub's names, and hold plain text."""

    path: str
    start_line: int
    end_line: int
    annotation_level: Literal["failure", "warning"]
    title: str
    message: str


@dataclass(frozen=True)
class Button:
    """The fields have GitHub's names, and at most 20, 40 and 20 characters."""

    label: str
    description: str
    identifier: str


@dataclass(frozen=True)
class UpdateCheck:
    id: int
    title: str
    summary: str
    annotations: tuple[Annotation, ...] = ()
    """GitHub adds them to those that the run has."""
    conclusion: Conclusion | None = None
    """It completes the run, for good."""
    buttons: tuple[Button, ...] | None = None
    """They replace those that the run has."""


Write = PostReview | EditReview | EditComment | DeleteComment
"""To a pull request's conversation."""
