"""The App's reviews and comments on a pull request, which it recognises by a marker on their first line.

The marker, `<!-- preflux:v1 FINGERPRINT... -->`, lists its findings that remain. It is a stored format: open pull
requests keep it.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct

from bot.core.source.values import Data, text_at
from bot.github.state.diff import Lines

_MARKER = re.compile(r"<!-- preflux:v1((?: [0-9a-f]+)*) -->")


class ReviewComment(Struct, frozen=True):
    id: int
    fingerprint: str
    body: str
    lines: Lines | None
    """None once a push has changed them."""
    has_replies: bool = False


class Review(Struct, frozen=True):
    id: int
    fingerprints: tuple[str, ...]
    """Of all its findings, inline or not."""
    body: str
    commit: str


class Conversation(Struct, frozen=True):
    reviews: tuple[Review, ...] = ()
    comments: tuple[ReviewComment, ...] = ()

    @classmethod
    def of(cls, reviews: Sequence[Data], comments: Sequence[Data], login: str) -> Conversation:
        """From GitHub's lists. Anyone can paste a marker, so only those of the App's bot user count."""
        answered = {comment.get("in_reply_to_id") for comment in comments}
        own_reviews = (Review(it["id"], marks, it["body"], it["commit_id"] or "") for it, marks in _own(reviews, login))
        own_comments = (
            ReviewComment(it["id"], marks[0], it["body"], _lines(it), it["id"] in answered)
            for it, marks in _own(comments, login)
        )
        return cls(tuple(own_reviews), tuple(own_comments))

    @property
    def fingerprints(self) -> set[str]:
        """The findings that have been posted."""
        in_reviews = {fingerprint for review in self.reviews for fingerprint in review.fingerprints}
        return in_reviews | {comment.fingerprint for comment in self.comments}


def _own(items: Iterable[Data], login: str) -> Iterator[tuple[Data, tuple[str, ...]]]:
    for item in items:
        is_own = (text_at(item, "user", "type"), text_at(item, "user", "login")) == ("Bot", login)
        if is_own and (fingerprints := fingerprints_in(text_at(item, "body"))):
            yield item, fingerprints


def _lines(comment: Data) -> Lines | None:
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
