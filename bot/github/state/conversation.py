"""The App's reviews and comments on a pull request, which it recognises by a marker on their first line.

The marker is a stored format: open pull requests keep it.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from bot.github.state.diff import Lines

_MARKER = re.compile(r"<!-- preflux:v1((?: [0-9a-f]+)*) -->")


@dataclass(frozen=True)
class ReviewComment:
    id: int
    fingerprint: str
    body: str
    lines: Lines | None
    """None once a push has changed them."""
    has_replies: bool = False


@dataclass(frozen=True)
class Review:
    id: int
    fingerprints: tuple[str, ...]
    """Of all its findings, inline or not."""
    body: str
    commit: str


@dataclass(frozen=True)
class Conversation:
    reviews: tuple[Review, ...] = ()
    comments: tuple[ReviewComment, ...] = ()

    @classmethod
    def of(
        cls, reviews: Sequence[Mapping[str, Any]], comments: Sequence[Mapping[str, Any]], login: str
    ) -> Conversation:
        """From GitHub's lists. Anyone can paste a marker, so only those of the App's bot user count."""
        answered = {comment.get("in_reply_to_id") for comment in comments}
        return cls(
            tuple(
                Review(review["id"], fingerprints, review["body"], review["commit_id"])
                for review in reviews
                if (fingerprints := _own_fingerprints(review, login))
            ),
            tuple(
                ReviewComment(
                    comment["id"], fingerprints[0], comment["body"], _lines(comment), comment["id"] in answered
                )
                for comment in comments
                if (fingerprints := _own_fingerprints(comment, login))
            ),
        )

    @property
    def fingerprints(self) -> set[str]:
        """The findings that have been posted."""
        in_reviews = {fingerprint for review in self.reviews for fingerprint in review.fingerprints}
        return in_reviews | {comment.fingerprint for comment in self.comments}


def _own_fingerprints(item: Mapping[str, Any], login: str) -> tuple[str, ...]:
    user = item.get("user") or {}
    return fingerprints_in(item.get("body") or "") if (user.get("type"), user.get("login")) == ("Bot", login) else ()


def _lines(comment: Mapping[str, Any]) -> Lines | None:
    last = comment.get("line")
    return Lines(comment["path"], comment.get("start_line") or last, last) if last else None


def marked(fingerprints: Iterable[str], text: str) -> str:
    return " ".join(["<!-- preflux:v1", *fingerprints, "-->"]) + f"\n{text}"


def fingerprints_in(body: str) -> tuple[str, ...]:
    """Only the first line counts: further down, a marker could be an author's text in a code block."""
    marker = _MARKER.match(body)
    return tuple(marker[1].split()) if marker else ()


def unmarked(body: str) -> str:
    return _MARKER.sub("", body, count=1).lstrip()
