"""What the App has said on a pull request and has not taken back."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from bot.github.state.diff import Lines
from bot.github.state.markers import fingerprints_in


@dataclass(frozen=True)
class Comment:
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
    comments: tuple[Comment, ...] = ()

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
                Comment(comment["id"], fingerprints[0], comment["body"], _lines(comment), comment["id"] in answered)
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
