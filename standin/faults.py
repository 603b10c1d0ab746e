"""The ways in which a test can make the stand-in fail."""

from __future__ import annotations

import random
from collections.abc import Callable
from dataclasses import dataclass

from flask.typing import ResponseReturnValue

_BAD_GATEWAY = "<html><body><h1>502 Bad Gateway</h1></body></html>"
_SECONDARY_LIMIT = {"message": "You have exceeded a secondary rate limit."}


@dataclass(frozen=True)
class Fault:
    """Used once, on the next request whose "METHOD path" matches `pattern`."""

    pattern: str
    answer: Callable[[], ResponseReturnValue | None]
    """None lets the real answer through."""
    after: bool = False
    """The request takes effect first. What it would have got is then `flask.g.real_answer`."""


_EVERYDAY_FAULTS = (
    Fault("", lambda: (_BAD_GATEWAY, 502)),
    Fault("", lambda: (_BAD_GATEWAY, 502), after=True),
    Fault("", lambda: ({"message": "Server Error"}, 500), after=True),
    Fault("", lambda: (_SECONDARY_LIMIT, 403, {"Retry-After": "1"})),
    Fault("", lambda: (_SECONDARY_LIMIT, 429, {"Retry-After": "1"})),
)


class Flakiness:
    """Fails a share of all replies, git's too. Some fail after the request has taken effect."""

    def __init__(self, share: float, seed: int) -> None:
        self._share, self._random = share, random.Random(seed)
        self.count = 0

    def draw(self) -> Fault | None:
        if self._random.random() >= self._share:
            return None
        self.count += 1
        return self._random.choice(_EVERYDAY_FAULTS)
