"""Paces the sweep's reads of one installation, and stops them while its hourly budget is low."""

from __future__ import annotations

import time
from collections.abc import Callable

from bot.github.client.api import PostponedError, Reply

RESERVE = 0.2
"""The share of an installation's hourly budget that is left to reviews."""
RESERVE_WITHOUT_WEBHOOK = 0.02
"""Only the sweep then finds an emergency label or a merge group, so it leaves no more than the jobs in hand need."""
PACE_SECONDS = 0.1
"""GitHub allows 900 reads a minute on one route, 304s too."""


class Budget:
    def __init__(self) -> None:
        self.reserve = RESERVE
        self._spent_until = 0.0

    def pace(self, read: Callable[[], Reply]) -> Reply:
        self.check()
        time.sleep(PACE_SECONDS)
        try:
            _, headers, _ = reply = read()
        except PostponedError as limit:
            self._spent_until = time.time() + limit.seconds
            raise
        # Enterprise Server has no budget by default, and then sends none of these.
        if int(headers.get("x-ratelimit-remaining", 0)) < self.reserve * int(headers.get("x-ratelimit-limit", 0)):
            self._spent_until = int(headers["x-ratelimit-reset"])
        return reply

    def check(self) -> None:
        if (seconds := self._spent_until - time.time()) > 0:
            raise PostponedError("what remains of GitHub's budget is left to reviews", seconds)
